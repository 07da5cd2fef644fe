use std::collections::BTreeSet;

use super::{Scratch, assert_fails};
use crate::engine::bisect::{Commits, Role};
use crate::repo::{FileStatus, Repo};

/// The repository as libgit2 reads it, and as git does.
fn both_readers(scratch: &Scratch) -> [Repo; 2] {
    let repo = scratch.repo();
    assert!(repo.libgit2_for_walking().is_some());
    let by_git = Repo {
        libgit2_reads: false,
        ..repo.clone()
    };
    [repo, by_git]
}

fn with_role(commits: &Commits, role: Role) -> BTreeSet<String> {
    let chosen = commits.indices().filter(|&at| commits.role(at) == role);
    chosen.map(|at| commits.id(at)).collect()
}

#[test]
fn both_readers_give_the_graph_that_git_lists() {
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut stream = String::new();
    for n in 1..=120_usize {
        // Several commits share a date, some have three parents, and a few are roots.
        stream += &format!("commit refs/tags/c{n}\nmark :{n}\n");
        stream += &format!(
            "committer T <t@example.com> {} +0000\ndata 0\n",
            9000 + n / 4
        );
        let count = if n % 50 == 1 { 0 } else { random.usize(1..=3) };
        let parents = (0..count).map(|_| random.usize(n.saturating_sub(9).max(1)..n));
        for (place, parent) in parents.collect::<BTreeSet<_>>().into_iter().enumerate() {
            stream += &format!("{} :{parent}\n", if place == 0 { "from" } else { "merge" });
        }
        stream += &format!("M 644 inline n\ndata 1\n{}\n", n % 7);
    }
    scratch.sh(&format!("git fast-import --quiet <<E\n{stream}E"));
    let [by_libgit2, by_git] = both_readers(&scratch);
    let names: Vec<String> = (1..=120).map(|n| format!("c{n}")).collect();
    let ids: Vec<String> = by_git
        .resolve_all(&names)
        .unwrap()
        .into_iter()
        .flatten()
        .collect();

    let mut merge_bases = 0;
    for _ in 0..25 {
        let new = random.usize(60..120);
        let old = (0..random.usize(1..=3)).map(|_| ids[random.usize(new - 30..new)].clone());
        let (old, new): (Vec<String>, _) = (old.collect(), &ids[new]);
        let commits = by_libgit2.range(&old, new).unwrap();
        assert_eq!(commits, by_git.range(&old, new).unwrap());
        assert_eq!(commits.id(commits.tip()), *new);
        assert_eq!(
            by_libgit2.first_parents(new).unwrap(),
            by_git.first_parents(new).unwrap()
        );

        let in_range = commits.indices().filter(|&at| commits.role(at).in_range());
        let lines = in_range.map(|at| {
            let parents = commits.parents(at).iter().map(|&parent| commits.id(parent));
            let ids: Vec<String> = [commits.id(at)].into_iter().chain(parents).collect();
            ids.join(" ")
        });
        let git = |command: &str| -> BTreeSet<String> {
            let output = scratch.sh(&format!("git {command} {} || true", old.join(" ")));
            output.lines().map(str::to_owned).collect()
        };
        assert_eq!(
            git(&format!("rev-list --parents {new} --not")),
            lines.collect()
        );
        let mut bases = git(&format!("merge-base --all {new}"));
        bases.retain(|base| !old.contains(base));
        assert_eq!(with_role(&commits, Role::MergeBase), bases);
        assert_eq!(with_role(&commits, Role::Old), old.into_iter().collect());
        merge_bases += bases.len();
    }
    assert!(merge_bases > 5);
}

#[test]
fn a_wrong_clock_does_not_make_good_commits_suspects() {
    // The old end is 20 commits, all dated before the fork that they descend from.
    let scratch = Scratch::new();
    let commit = |branch: &str, date: usize| {
        format!("commit refs/heads/{branch}\ncommitter T <t@example.com> {date} +0000\ndata 0\n")
    };
    let mut stream: String = (1..3000).map(|n| commit("main", n)).collect();
    stream += &(commit("main", 9000) + "reset refs/heads/old\nfrom refs/heads/main\n");
    stream.extend((0..20).map(|_| commit("old", 2990)));
    stream += &commit("main", 9001);
    std::fs::write(scratch.top.join("stream"), stream).unwrap();
    scratch.sh("git fast-import --quiet < stream");
    for repo in both_readers(&scratch) {
        let commits = repo
            .range(&[scratch.id("old")], &scratch.id("main"))
            .unwrap();
        assert_eq!(
            with_role(&commits, Role::InRange),
            [scratch.id("main")].into()
        );
        assert_eq!(
            with_role(&commits, Role::MergeBase),
            [scratch.id("main~")].into()
        );
    }
}

#[test]
fn both_readers_describe_a_commit_alike() {
    let scratch = Scratch::new();
    scratch.sh(r"echo a > a; commit root; echo b >> a; echo c > 'b c'; git add -A
        printf 'Two\nlines\n\nThe body\n\nends.\n' | git commit -q -F - --date '1700000000 -0330'
        printf 'caf\351 \244\n' | git -c i18n.commitEncoding=ISO-8859-15 commit -q --allow-empty -F -
        git commit -q --allow-empty --allow-empty-message -m ''");
    let ids = ["HEAD~3", "HEAD~2", "HEAD~", "HEAD", "HEAD~3"].map(|name| scratch.id(name));
    let [by_libgit2, by_git] = both_readers(&scratch);
    for id in &ids {
        assert_eq!(by_libgit2.details(id).unwrap(), by_git.details(id).unwrap());
    }
    for repo in [by_libgit2, by_git] {
        assert_eq!(
            repo.subjects(&ids).unwrap(),
            ["root", "Two lines", "café €", "", "root"]
        );
        let details = repo.details(&ids[1]).unwrap();
        assert_eq!(details.body, "The body\n\nends.");
        assert_eq!(details.author, "Test <test@example.com>");
        assert_eq!(details.date, "2023-11-14T18:43:20-03:30");
        assert_eq!(
            details.diffstat,
            scratch.sh("git show --stat --format= HEAD~2")
        );
        assert_eq!(repo.file_at(&ids[1], "./b c").unwrap().unwrap(), b"c\n");
        for absent in ["b c", ".", "../a"] {
            assert_eq!(repo.file_at(&ids[0], absent).unwrap(), None);
        }
    }
}

#[test]
fn revisions_resolve_or_say_what_to_do() {
    let scratch = Scratch::new();
    assert_fails(scratch.repo().resolve("HEAD"), "no commits yet");
    scratch.sh("commit one; git tag -a -m note v1.0; commit two; commit three");
    let [one, two, three] = ["one", "two", "three"].map(|name| scratch.id(name));
    for repo in both_readers(&scratch) {
        for name in ["v1.0", "main~2", ":/one", &one[..7].to_uppercase()] {
            assert_eq!(repo.resolve(name).unwrap(), one);
        }
        assert_fails(repo.resolve("mian"), "Did you mean 'main'?");
        assert_fails(repo.resolve("one^{tree}"), "does not name a commit");
        assert_fails(repo.resolve("one..two"), "Name one commit");
        for name in ["--all", "^one", "", &"1".repeat(40)] {
            assert!(repo.resolve(name).is_err(), "{name}");
        }
        for odd in ["none", "a\nb", "@{upstream}", ""] {
            let found = repo.resolve_all(&[odd.into(), "v1.0".into()]).unwrap();
            assert_eq!(found, [None, Some(one.clone())]);
        }
        assert_eq!(repo.list("one..").unwrap(), [three.clone(), two.clone()]);
        assert!(repo.is_ancestor(&one, &one).unwrap() && !repo.is_ancestor(&two, &one).unwrap());
        assert_fails(repo.range(std::slice::from_ref(&two), &one), "look swapped");
        assert_fails(
            repo.range(std::slice::from_ref(&one), &one),
            "both the good and the bad",
        );
    }
}

#[test]
fn replace_refs_and_grafts_change_the_range() {
    for cut in [
        "git replace --graft c a",
        "echo $(git rev-parse c a) > .git/info/grafts",
    ] {
        let scratch = Scratch::new();
        scratch.sh(&format!(
            "commit a; commit b; commit c; mkdir -p .git/info; {cut}"
        ));
        let commits = scratch.repo().range(&[scratch.id("a")], &scratch.id("c"));
        assert_eq!(
            with_role(&commits.unwrap(), Role::InRange),
            [scratch.id("c")].into()
        );
    }
}

#[test]
fn a_shallow_boundary_is_marked_until_the_clone_is_deepened() {
    let scratch = Scratch::new();
    scratch.sh(r#"commit a; commit b; commit c
        git clone -q --depth 2 -o source "file://$PWD" ../two
        git clone -q --depth 3 "file://$PWD" ../three"#);
    let [a, b, c] = ["a", "b", "c"].map(|name| scratch.id(name));
    let whole = Repo::open(&scratch.top.with_file_name("three")).unwrap();
    assert!(!whole.is_shallow_boundary(&a));

    let repo = Repo::open(&scratch.top.with_file_name("two")).unwrap();
    assert_eq!(
        with_role(&repo.range(&[], &c).unwrap(), Role::Shallow),
        [b.clone()].into()
    );
    assert_fails(repo.resolve(&a), "`git fetch --unshallow source`");
    repo.deepen().unwrap();
    assert_eq!(repo.first_parents(&c).unwrap(), [c, b, a]);
}

#[test]
fn paths_are_relative_to_where_the_user_stands() {
    let scratch = Scratch::new();
    scratch.sh(
        "mkdir sub; echo '*.o' > .gitignore; commit a; touch f; commit b; touch sub/f
        commit c; touch sub/x.o 'sub/*' sub/:new",
    );
    let repo = Repo::open(&scratch.top.join("sub")).unwrap();
    for (path, status) in [
        ("f", FileStatus::Tracked),
        ("../sub/./f", FileStatus::Tracked),
        ("x.o", FileStatus::Ignored),
        ("*", FileStatus::Untracked),
        (":new", FileStatus::Untracked),
        ("no/such", FileStatus::Absent),
        ("../../f", FileStatus::Outside),
        ("../.git/config", FileStatus::Outside),
        ("/bin/sh", FileStatus::Outside),
    ] {
        assert_eq!(repo.file_status(path).unwrap(), status, "{path}");
    }
    for (pathspec, commit) in [("f".to_owned(), "c"), (repo.pathspec_from_top("f"), "b")] {
        let found = repo.touching(&[scratch.id("a")], &scratch.id("c"), &[pathspec], false);
        assert_eq!(
            found.unwrap(),
            [hex::decode(scratch.id(commit)).unwrap()].into()
        );
    }
}

#[test]
fn a_diff_applies_whatever_the_user_has_configured() {
    let scratch = Scratch::new();
    scratch.sh(r"seq 20 > old; echo '* diff=odd' > .gitattributes; commit a
        mv old new; printf '\0\1' > binary; commit b
        git config diff.noprefix true; git config diff.odd.textconv false
        git config diff.external false; git config color.ui always");
    let repo = scratch.repo();
    let (a, b) = (scratch.id("a"), scratch.id("b"));
    let patch = repo.diff(Some(&a), &b, 0).unwrap();
    assert!(String::from_utf8_lossy(&patch).contains("rename from old"));
    let mut checkout = scratch.worktree(Default::default());
    checkout.switch(&a, Some(&patch)).unwrap();
    assert_eq!(super::files(checkout.root()), super::files(&scratch.top));
    assert!(
        repo.diff(None, &a, 3)
            .unwrap()
            .starts_with(b"diff --git a/")
    );
}

#[test]
fn a_change_is_followed_to_the_last_commit_that_takes_it_back() {
    let scratch = Scratch::new();
    scratch.sh("seq 9 > f; commit a; echo bug >> f; touch g; commit b
        (echo 0; cat f) > h; mv h f; commit c
        git revert --no-edit b; git tag named; git cherry-pick b
        git revert -n b; commit silent; echo 1 > f; commit d");
    let (repo, id) = (scratch.repo(), |name| scratch.id(name));
    let undoing = |line: &[&str]| {
        let line = Vec::from_iter(line.iter().map(|name| scratch.id(name)));
        repo.undoing(&line, |_| true).unwrap()
    };
    assert_eq!(undoing(&["b", "c", "named"]), [id("named")]);
    assert_eq!(
        undoing(&["b", "c", "named", "silent^", "silent"]),
        [id("silent")]
    );
    assert_eq!(undoing(&["c", "named", "silent^", "silent"]), [""; 0]);
}

#[test]
fn a_hook_is_found_wherever_git_would_find_it() {
    let scratch = Scratch::new();
    for (step, is_found) in [
        ("mkdir -p .git/hooks; : > .git/hooks/post-checkout", false),
        ("chmod +x .git/hooks/post-checkout", true),
        ("git config core.hooksPath mine", false),
        ("cp -pr .git/hooks mine", true),
        ("rm -r mine; git config hook.a.event pre-push", false),
        ("git config --add hook.a.event post-checkout", true),
    ] {
        scratch.sh(step);
        assert_eq!(scratch.repo().has_hook("post-checkout"), is_found, "{step}");
    }
}
