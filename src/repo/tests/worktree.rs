use super::{Scratch, assert_fails, files, pinning};
use crate::repo::{Checkout, Overlay};

fn two_commits() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .sh("echo '*.o' > .gitignore; echo 0 > same; echo 1 > f; commit a; echo 2 > f; commit b");
    scratch
}

#[test]
fn the_user_sees_nothing_of_it() {
    let scratch = two_commits();
    scratch.sh(
        r#"echo staged > f; git add f; echo edited > same; touch new x.o; mkdir -p .git/hooks
        for hook in post-checkout reference-transaction post-index-change; do
            printf '#!/bin/sh\ntouch "%s/hook-ran"\n' "$PWD" > .git/hooks/$hook
            chmod +x .git/hooks/$hook
        done"#,
    );
    let mut checkout = scratch.worktree(Overlay::default());
    scratch.switch(&mut checkout, "a");
    assert_eq!(files(checkout.root()), "f=1 same=0");
    assert_eq!(files(&scratch.top), "f=staged new= same=edited x.o=");

    scratch.sh("rm -r .git/hooks");
    let before = scratch.state();
    scratch.switch(&mut checkout, "b");
    assert_eq!(scratch.state(), before);
    assert_eq!(
        scratch.sh("git for-each-ref --format='%(refname)' refs/heads"),
        "refs/heads/main"
    );
}

#[test]
fn only_ignored_files_outlive_a_commit() {
    let scratch = two_commits();
    let mess = "echo x > same; touch left x.o; git add left; mkdir -p d/e; touch d/e/f
        chmod a-w d/e; git init -q nested";
    for (clean, expected) in [(false, "f=2 same=0 x.o="), (true, "f=2 same=0")] {
        let mut checkout = scratch.worktree(Overlay {
            clean,
            ..Overlay::default()
        });
        scratch.switch(&mut checkout, "a");
        scratch.sh_in(&checkout, mess);
        scratch.switch(&mut checkout, "b");
        assert_eq!(files(checkout.root()), expected);
        assert!(!checkout.root().join("nested").exists());
    }
}

#[test]
fn unchanged_files_keep_their_times_from_search_to_search() {
    let scratch = two_commits();
    scratch.sh("echo 1 > fixed; commit fix");
    let overlay = Overlay {
        cherry_picks: vec!["fix".into()],
        ..pinning(&[("t/[pin] ", "p")])
    };
    let mut checkout = scratch.worktree(overlay.clone());
    scratch.switch(&mut checkout, "a");
    let root = checkout.root().to_owned();
    let times = || {
        ["same", "fixed", "t/[pin] ", "f"]
            .map(|name| root.join(name).metadata().unwrap().modified().unwrap())
    };
    let before = times();
    release(checkout);
    let mut checkout = scratch.worktree(overlay);
    scratch.switch(&mut checkout, "b");
    assert_eq!(times()[..3], before[..3]);
    assert!(times()[3] > before[3]);
}

/// Drops a checkout, and waits until a child that another test is just starting lets go of the lock.
fn release(checkout: Checkout) {
    let lock = checkout.root().parent().unwrap().with_extension("lock");
    drop(checkout);
    std::fs::File::open(lock).unwrap().lock().unwrap();
}

#[test]
fn any_damage_heals() {
    let scratch = two_commits();
    let mut checkout = scratch.worktree(Overlay::default());
    for (damage, keeps_the_build) in [
        (
            r#"cd "$(git rev-parse --git-dir)"; touch index.lock HEAD.lock"#,
            true,
        ),
        (r#"echo junk > "$(git rev-parse --git-dir)/index""#, true),
        (
            "git checkout -q -b probe; git commit -q --allow-empty -m x",
            true,
        ),
        (r#": > "$(git rev-parse --git-dir)/HEAD""#, false),
        (r#"rm -r "$(git rev-parse --git-dir)""#, false),
        ("rm .git", false),
        ("rm .git; git init -q", false),
        (r#"rm -r "$PWD""#, false),
        (r#"rm -r "${PWD%/*/*/*}""#, false),
    ] {
        scratch.switch(&mut checkout, "a");
        scratch.sh_in(&checkout, &format!("touch x.o; {damage}"));
        scratch.switch(&mut checkout, "b");
        let build = if keeps_the_build { " x.o=" } else { "" };
        assert_eq!(
            files(checkout.root()),
            format!("f=2 same=0{build}"),
            "{damage}"
        );
        assert_eq!(
            scratch.sh("ls .git/worktrees | wc -l").trim(),
            "1",
            "{damage}"
        );
    }
}

#[test]
fn a_worktree_in_use_is_neither_shared_nor_removed() {
    let scratch = two_commits();
    scratch.sh("git worktree add -q --detach ../unmounted; rm -r ../unmounted");
    let [mut first, mut second] = [(); 2].map(|()| scratch.worktree(Overlay::default()));
    scratch.switch(&mut first, "a");
    scratch.switch(&mut second, "b");
    let remove = || scratch.repo().remove_worktrees(Some(&scratch.work_dir()));
    release(second);
    assert_eq!(remove().unwrap(), 1);
    assert_eq!(files(first.root()), "f=1 same=0");
    release(first);
    assert_eq!(remove().unwrap(), 1);
    assert_eq!(scratch.sh("ls .git/worktrees; ls ../work"), "unmounted");
}

#[test]
fn a_pin_replaces_what_a_commit_has_in_its_place() {
    let scratch = Scratch::new();
    scratch.sh("mkdir ../outside; ln -s \"$PWD/../outside\" d; mkdir p; touch p/f; commit a");
    let mut checkout = scratch.worktree(pinning(&[("d/pin", "1"), ("p", "2")]));
    for _ in 0..2 {
        scratch.switch(&mut checkout, "a");
        assert_eq!(files(checkout.root()), "d/pin=1 p=2");
    }
    assert_eq!(scratch.sh("ls ../outside"), "");
}

#[test]
fn a_hot_fix_is_applied_where_it_is_missing_and_only_there() {
    let scratch = Scratch::new();
    scratch.sh(
        r"echo other > f; commit conflict; printf '%s\n' 1 2 3 4 5 6 > f; commit missing
        printf '%s\n' 0 2 3 4 5 6 > f; commit moved
        printf '%s\n' 0 2 3 fix 4 5 6 > f; commit fix
        printf '%s\n' 0 2 3 fix 4 5 7 > f; commit after",
    );
    let patch = format!("{}\n", scratch.sh("git diff moved fix"));
    let without_ids = patch.lines().filter(|line| !line.starts_with("index"));
    let without_ids: String = without_ids.map(|line| format!("{line}\r\n")).collect();
    let utf16 = format!("\u{feff}{without_ids}");
    let utf16 = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let patching = |patch| Overlay {
        patches: vec![patch],
        ..Overlay::default()
    };
    let picking = Overlay {
        cherry_picks: vec!["fix".into()],
        ..Overlay::default()
    };
    for overlay in [picking, patching(patch.into()), patching(utf16)] {
        let mut checkout = scratch.worktree(overlay);
        for (commit, expected) in [
            ("missing", "f=1,2,3,fix,4,5,6"),
            ("moved", "f=0,2,3,fix,4,5,6"),
            ("fix", "f=0,2,3,fix,4,5,6"),
            ("after", "f=0,2,3,fix,4,5,7"),
        ] {
            scratch.switch(&mut checkout, commit);
            assert_eq!(files(checkout.root()), expected);
            assert_eq!(
                scratch.sh_in(&checkout, "git rev-parse HEAD"),
                scratch.id(commit)
            );
            assert!(
                scratch
                    .refusal(&mut checkout, "conflict")
                    .contains("conflicts")
            );
        }
    }
    let garbage = Checkout::worktree(&scratch.repo(), None, patching(b"hello".into()));
    assert_fails(garbage, "not a patch");
}

#[test]
fn a_hot_fix_follows_a_rename_and_waits_for_its_file() {
    let scratch = Scratch::new();
    scratch.sh(
        "commit before; seq 4 > old; commit named; git mv old f; commit renamed
        seq 3 > f; commit fix; seq 3 > f; echo other >> f; commit differs",
    );
    let mut checkout = scratch.worktree(Overlay {
        cherry_picks: vec!["fix".into()],
        ..Overlay::default()
    });
    scratch.switch(&mut checkout, "before");
    assert!(checkout.take_warnings()[0].contains("is left out"));
    // Only a git that can merge without a tree follows the rename.
    if scratch
        .sh("git merge-tree -h 2>&1 || true")
        .contains("merge-base")
    {
        scratch.switch(&mut checkout, "named");
        assert_eq!(files(checkout.root()), "old=1,2,3");
    }

    let patch = scratch.sh("git diff renamed fix") + "\n";
    let mut checkout = scratch.worktree(Overlay {
        patches: vec![patch.into()],
        ..Overlay::default()
    });
    scratch.switch(&mut checkout, "before");
    for commit in ["named", "differs"] {
        assert!(scratch.refusal(&mut checkout, commit).contains("conflicts"));
    }
}

#[test]
fn files_follow_the_attributes_of_their_commit() {
    let scratch = Scratch::new();
    scratch.sh(
        "git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'
        echo text > f; commit a; echo 'f filter=up' > .gitattributes; commit b
        echo 'g filter=lost' >> .gitattributes; echo g > g; commit c
        git config filter.lost.smudge false; git config filter.lost.clean cat
        git config filter.lost.required true",
    );
    let mut checkout = scratch.worktree(Overlay::default());
    for (commit, expected) in [("a", "f=text"), ("b", "f=TEXT"), ("a", "f=text")] {
        scratch.switch(&mut checkout, commit);
        assert_eq!(files(checkout.root()), expected);
    }
    assert!(
        scratch
            .refusal(&mut checkout, "c")
            .contains("smudge filter")
    );
    scratch.switch(&mut checkout, "a");
    assert_eq!(files(checkout.root()), "f=text");
}

#[test]
fn a_warm_worktree_follows_the_users_sparse_patterns() {
    let scratch = Scratch::new();
    scratch.sh("mkdir x y; touch x/f y/f; commit a");
    for (change, expected) in [
        ("set --sparse-index x", "x/f="),
        ("set y", "y/f="),
        ("disable", "x/f= y/f="),
    ] {
        scratch.sh(&format!("git sparse-checkout {change}"));
        let mut checkout = scratch.worktree(Overlay::default());
        scratch.switch(&mut checkout, "a");
        assert_eq!(files(checkout.root()), expected);
        release(checkout);
    }
}

#[test]
fn each_version_of_a_python_file_has_a_second_of_its_own() {
    let scratch = Scratch::new();
    scratch.sh("echo 1 > m.py; commit a; echo 2 > m.py; commit b");
    let mut checkout = scratch.worktree(Overlay::default());
    let mut seconds = Vec::new();
    for commit in ["a", "b", "a", "b"] {
        scratch.switch(&mut checkout, commit);
        let written = checkout.root().join("m.py").metadata().unwrap().modified();
        seconds.push(
            written
                .unwrap()
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap()
                .as_secs(),
        );
    }
    assert!(seconds.is_sorted_by(|a, b| a < b), "{seconds:?}");
}
