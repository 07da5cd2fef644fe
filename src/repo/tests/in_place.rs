use super::{Scratch, assert_fails, files, pinning};
use crate::repo::{Checkout, Overlay};

/// `main` is at `c`. Its ignored `secret` and untracked `notes` are tracked in `a`.
fn history() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("echo 0 | tee same secret notes > f; commit a
        git rm -q secret notes; echo secret > .gitignore; echo 1 | tee f > gone; commit b
        git rm -q gone; echo 2 | tee f > added; commit c; echo mine | tee secret > notes");
    scratch
}

fn borrow(scratch: &Scratch, overlay: Overlay) -> Checkout {
    Checkout::in_place(&scratch.repo(), overlay).unwrap()
}

/// Leaves the tree as a kill would: nothing is undone, and the lock is free.
fn kill(scratch: &Scratch, checkout: Checkout) {
    std::mem::forget(checkout);
    scratch.sh("rm .git/culprit/tree/lock");
}

fn fixing(scratch: &Scratch) -> Overlay {
    let patch = scratch.sh("echo fixed > same; git diff; git checkout -q same");
    Overlay {
        patches: vec![format!("{patch}\n").into()],
        ..Overlay::default()
    }
}

#[test]
fn everything_is_put_back() {
    let scratch = history();
    let before = scratch.state();
    let overlay = Overlay {
        pins: pinning(&[("added", "2"), ("absent", "p"), ("notes", "mine")]).pins,
        ..fixing(&scratch)
    };
    let mut checkout = borrow(&scratch, overlay);
    scratch.switch(&mut checkout, "b");
    let at_b = "absent=p added=2 f=1 gone=1 notes=mine same=fixed secret=mine";
    assert_eq!(files(&scratch.top), at_b);
    assert!(
        scratch
            .refusal(&mut checkout, "a")
            .contains("your untracked secret")
    );
    assert_fails(
        Checkout::in_place(&scratch.repo(), Overlay::default()),
        "another search",
    );
    assert_eq!(scratch.repo().recover_in_place().unwrap(), None);
    assert_eq!(files(&scratch.top), at_b);
    drop(checkout);
    assert_eq!(scratch.state(), before);
}

#[test]
fn edits_during_the_search_are_undone_but_not_lost() {
    let scratch = history();
    let before = scratch.state();
    let mut checkout = borrow(&scratch, Overlay::default());
    scratch.switch(&mut checkout, "b");
    scratch.sh("echo edit > same; rm f; echo built > added");
    scratch.switch(&mut checkout, "c");
    assert!(checkout.take_warnings()[0].contains("rescued"));
    drop(checkout);
    assert_eq!(scratch.state(), before);
    assert_eq!(
        scratch.sh("cat .git/culprit/rescued/*/* | sort"),
        "built\nedit"
    );
}

#[test]
fn edits_during_the_last_run_are_told_of_afterwards() {
    let scratch = history();
    let mut checkout = borrow(&scratch, Overlay::default());
    scratch.switch(&mut checkout, "b");
    scratch.sh("echo edit > same");
    drop(checkout);
    let next_command = || scratch.repo().recover_in_place().unwrap();
    assert!(next_command().unwrap().contains("such as same were edited"));
    assert_eq!(next_command(), None);
}

#[test]
fn uncommitted_changes_are_refused_unless_git_is_bisecting() {
    let scratch = history();
    let refused = |overlay, why| assert_fails(Checkout::in_place(&scratch.repo(), overlay), why);
    let cleaning = Overlay {
        clean: true,
        ..Overlay::default()
    };
    refused(cleaning, "--clean");
    scratch.sh("echo edit > same");
    refused(Overlay::default(), "uncommitted changes, such as in same");

    scratch.sh("rm .git/culprit/tree/lock; git bisect start");
    let before = scratch.state();
    let mut checkout = borrow(&scratch, Overlay::default());
    scratch.switch(&mut checkout, "b");
    assert_eq!(scratch.sh("cat f same"), "1\nedit");
    drop(checkout);
    assert_eq!(scratch.state(), before);

    scratch.sh("rm .git/culprit/tree/lock; echo edit > f");
    let before = scratch.state();
    let mut checkout = borrow(&scratch, Overlay::default());
    assert_fails(
        checkout.switch(&scratch.id("b"), None),
        "uncommitted changes to f",
    );
    drop(checkout);
    assert_eq!(scratch.state(), before);
}

#[test]
fn after_a_kill_head_returns_with_the_users_edits() {
    let scratch = history();
    let mut checkout = borrow(&scratch, Overlay::default());
    scratch.switch(&mut checkout, "b");
    kill(&scratch, checkout);
    scratch.sh("echo carried > same; echo clashing > f");
    let note = scratch.repo().recover_in_place().unwrap().unwrap();
    assert!(
        note.contains("back at main") && note.contains("such as f"),
        "{note}"
    );
    assert_eq!(scratch.sh("git status -sb"), "## main\n M same\n?? notes");
    assert_eq!(
        scratch.sh("cat same .git/culprit/rescued/*/f"),
        "carried\nclashing"
    );
    assert_eq!(scratch.repo().recover_in_place().unwrap(), None);
}

#[test]
fn a_kill_in_the_middle_of_a_checkout_is_undone() {
    for progress in [
        "rm gone; : > f; echo 2 > added; touch .git/index.lock",
        "git read-tree --reset -u c",
    ] {
        let scratch = history();
        let before = scratch.state();
        let mut checkout = borrow(&scratch, fixing(&scratch));
        scratch.switch(&mut checkout, "b");
        kill(&scratch, checkout);
        let record = scratch.top.join(".git/culprit/tree/in-place.json");
        let next = format!(r#""next":["{0}","{0}"]"#, scratch.id("c"));
        let text = std::fs::read_to_string(&record).unwrap();
        let text = text.replace(r#""is_busy":false"#, r#""is_busy":true"#);
        std::fs::write(&record, text.replace(r#""next":null"#, &next)).unwrap();
        scratch.sh(progress);
        let note = scratch.repo().recover_in_place().unwrap().unwrap();
        assert_eq!(
            note.contains("such as f,"),
            progress.contains("> f"),
            "{note}"
        );
        assert_eq!(scratch.state(), before, "{progress}");
    }
}

#[test]
fn a_folder_goes_with_the_last_file_that_is_set_aside() {
    let scratch = Scratch::new();
    scratch.sh("mkdir -p old/er; touch old/er/f; commit a; git rm -qr old; commit b");
    let mut checkout = borrow(&scratch, Overlay::default());
    scratch.switch(&mut checkout, "a");
    scratch.sh("mkdir -p new/er; touch new/er/f; git add new");
    drop(checkout);
    assert_eq!(scratch.sh("ls"), "");
}

#[test]
fn a_user_who_has_moved_on_is_left_alone() {
    for moved in ["git checkout -q -b topic", "git commit -qm x --allow-empty"] {
        for is_killed in [true, false] {
            let scratch = history();
            let mut checkout = borrow(&scratch, Overlay::default());
            scratch.switch(&mut checkout, "b");
            scratch.sh(&format!("{moved}; echo edit > f"));
            let before = scratch.state();
            if is_killed {
                kill(&scratch, checkout);
            } else {
                assert_fails(checkout.switch(&scratch.id("c"), None), "HEAD was moved");
                drop(checkout);
            }
            scratch.repo().recover_in_place().unwrap();
            assert_eq!(scratch.state(), before);
        }
    }
}

#[test]
fn a_hot_fix_does_not_stay_with_a_user_who_went_home_alone() {
    let scratch = history();
    let before = scratch.state();
    let mut checkout = borrow(&scratch, fixing(&scratch));
    scratch.switch(&mut checkout, "b");
    kill(&scratch, checkout);
    scratch.sh("git checkout -q main");
    scratch.repo().recover_in_place().unwrap();
    assert_eq!(scratch.state(), before);
}

#[test]
fn by_hand_carries_edits_and_spares_ignored_files() {
    let scratch = history();
    scratch.sh("echo edit > same; rm notes");
    let before = scratch.state();
    let repo = scratch.repo();
    for commit in ["c", "b"] {
        repo.switch_by_hand(&scratch.id(commit)).unwrap();
    }
    assert_eq!(scratch.sh("cat f same"), "1\nedit");
    assert_fails(repo.switch_by_hand(&scratch.id("a")), "secret");
    assert_eq!(repo.return_home().unwrap().unwrap(), "main");
    assert_eq!(scratch.state(), before);
    assert_eq!(repo.return_home().unwrap(), None);
}

#[test]
fn edits_that_git_hides_are_kept() {
    for mark in ["skip-worktree", "assume-unchanged"] {
        let scratch = history();
        scratch.sh(&format!("git update-index --{mark} f added; echo mine > f"));
        let state = || scratch.state() + &scratch.sh("git ls-files -v");
        let before = state();
        let mut tree = borrow(&scratch, Overlay::default());
        assert_fails(tree.switch(&scratch.id("b"), None), "--pin f");
        drop(tree);
        assert_eq!(state(), before);

        for is_killed in [false, true] {
            let mut tree = borrow(&scratch, pinning(&[("f", "mine")]));
            scratch.switch(&mut tree, "b");
            assert_eq!(scratch.sh("cat f gone; test ! -e added"), "mine\n1");
            if is_killed {
                kill(&scratch, tree);
            } else {
                drop(tree);
            }
            scratch.repo().recover_in_place().unwrap();
            assert_eq!(state(), before);
        }
    }
}

#[test]
fn a_file_that_is_as_git_wrote_it_is_no_edit() {
    let scratch = Scratch::new();
    scratch.sh(r"printf 'a\r\n' > win; commit a
        echo 'win text' > .gitattributes; git add .gitattributes; git commit -qm b; git tag b
        git add --renormalize .; git commit -qm c");
    let mut tree = borrow(&scratch, Overlay::default());
    scratch.switch(&mut tree, "b");
    scratch.sh("touch -t 200001010000 win .gitattributes; test -n \"$(git diff --name-only)\"");
    tree.restore(&[".gitattributes".into()]).unwrap();
    scratch.switch(&mut tree, "main");
    assert_eq!(tree.take_warnings(), [""; 0]);
    drop(tree);
    assert_eq!(
        scratch.sh("git status -sb; test ! -e .git/culprit/rescued"),
        "## main"
    );
}

#[test]
fn a_submodule_makes_way_for_the_folder_that_it_once_was() {
    let scratch = Scratch::new();
    scratch.sh("mkdir lib; echo old > lib/f; commit a; git rm -qr lib
        git init -q lib; (cd lib; echo new > f; commit l)
        git submodule -q add ./lib lib; commit b; echo mine > lib/notes");
    let before = scratch.state();
    for is_killed in [false, true] {
        let mut tree = borrow(&scratch, Overlay::default());
        for (commit, expected) in [
            ("a", "lib/f=old"),
            ("b", "lib/f=new lib/notes=mine"),
            ("a", "lib/f=old"),
        ] {
            scratch.switch(&mut tree, commit);
            assert_eq!(files(&scratch.top), expected);
            if commit == "a" {
                scratch.sh("echo built > lib/f.o");
            }
        }
        if is_killed {
            kill(&scratch, tree);
        } else {
            drop(tree);
        }
        scratch.repo().recover_in_place().unwrap();
        assert_eq!(scratch.state(), before);
    }
}
