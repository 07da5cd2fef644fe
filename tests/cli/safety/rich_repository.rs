//! Every command, in every checkout mode, leaves a repository that has everything as it found it.

use crate::support::{Ran, STEADY, Sandbox, have};

/// Commits `c0` to `c4`, of which `c3` brings the bug, under all that a user may have around them.
const SET_UP: &str = r#"
git config --global protocol.file.allow always
git init -q -b main ../library; git -C ../library commit -q --allow-empty -m library
git submodule -q add ../library library
echo ignored > .gitignore; echo shared | tee skipped > assumed
for n in 0 1 2 3 4; do
    seq $((n * 9)) > asset.bin; echo $n > marked
    test $n = 3 && touch bug
    git -C library commit -q --allow-empty -m $n
    git add -A; git commit -qm c$n; git tag c$n
done
echo stashed > marked; git stash -q
git update-index --skip-worktree skipped marked; git update-index --assume-unchanged assumed
echo mine | tee skipped assumed ignored untracked > library/untracked
git init -q nested; echo mine > nested/file; seq 4 > input
git worktree add -q -b topic ../other c2; echo mine > ../other/marked
git update-ref refs/private/kept c1; git notes add -m note c1; git config user.taste mine
for hook in post-checkout post-index-change reference-transaction; do
    printf '#!/bin/sh\ntest -z "$WATCHED" || touch "%s/hooked"\n' "$PWD" > .git/hooks/$hook
    chmod +x .git/hooks/$hook
    git config hook.a=b.command "$PWD/.git/hooks/$hook"; git config --add hook.a=b.event $hook
done
"#;

const SNAPSHOT: &str = r#"
for tree in . library ../other; do (
    cd $tree
    git rev-parse --symbolic-full-name HEAD; git show-ref --head; git config --local --list
    git ls-files --stage -v; git stash list
) done
find . ../other -name .git -prune -o -type f -exec cksum {} + | sort
find .git/hooks .git/info .git/lfs/objects -type f -exec cksum {} + 2>/dev/null | sort
"#;

fn sh(sandbox: &Sandbox, script: &str) -> String {
    let ran = Ran::of(sandbox.command("sh").args(["-ec", script]));
    ran.expect(0).stdout
}

/// Runs each command, which must succeed and leave the snapshot as it was.
fn changes_nothing(commands: &[&str]) {
    let sandbox = Sandbox::new();
    if have("git-lfs") {
        sh(
            &sandbox,
            "git lfs install --local --skip-repo; git lfs track '*.bin'",
        );
    }
    sh(&sandbox, SET_UP);
    let worktrees = "git worktree list; git -C library worktree list";
    let before = (sh(&sandbox, SNAPSHOT), sh(&sandbox, worktrees));
    for command in commands.iter().chain(&["culprit reset --all"]) {
        let script = format!(r#"culprit() {{ WATCHED=1 "$BINARY" "$@"; }}; {command}"#);
        let mut shell = sandbox.command("sh");
        shell
            .env("BINARY", crate::support::BINARY)
            .env("STEADY", STEADY);
        Ran::of(shell.args(["-ec", &script])).expect(0);
        assert_eq!(sh(&sandbox, SNAPSHOT), before.0, "after {command}");
    }
    assert_eq!(sh(&sandbox, worktrees), before.1);
}

#[test]
fn searching_in_worktrees_or_nowhere() {
    changes_nothing(&[
        r#"culprit run --good c0 --deterministic --clean --jobs 2 --pin untracked "$STEADY""#,
        "culprit status; culprit log; culprit resume; culprit report --report ../report.html",
        "culprit run --good c0 --deterministic --no-checkout '! git cat-file -e $CULPRIT_COMMIT:bug'",
    ]);
}

#[test]
fn searching_in_place_or_by_hand() {
    changes_nothing(&[
        r#"culprit run --good c0 --deterministic --in-place --pin untracked "$STEADY""#,
        "culprit log > ../log; culprit replay --no-checkout ../log",
        "culprit start c4 c0; culprit pass; culprit undo; culprit skip; culprit reset",
    ]);
}

#[test]
fn bringing_the_users_files_to_the_checkout() {
    changes_nothing(&[
        r#"culprit run --good c2 --deterministic --clean --link ignored --setup 'touch made' \
            --setup-key assumed --build 'git clean -ffdxq' "$STEADY""#,
        "culprit list; culprit reset --search 1",
        "culprit run --good c3 --confirm builds --in-place --build true --metric size:asset.bin true",
    ]);
}

#[test]
fn reducing_and_explaining() {
    changes_nothing(&[
        "culprit reduce commit c3 --deterministic --out ../patch -- '! grep -qx 27 asset.bin'",
        r#"culprit run --good c2 --bad c3 --deterministic --explain --in-place "$STEADY""#,
        "culprit reduce file input --deterministic --out ../small -- '! grep -q 3 {}'",
    ]);
}
