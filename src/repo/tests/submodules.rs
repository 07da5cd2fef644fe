use super::{Scratch, files};
use crate::repo::{Checkout, Overlay};

/// `a` has a plain folder `lib`; `b` and `c` have a submodule there, which has one of its own.
fn nested() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(
        r#"add() { git -c protocol.file.allow=always submodule -q add "$@"; }
        top=$PWD
        git init -q ../inner; cd ../inner; echo 1 > i; commit i1; echo 2 > i; commit i2
        git init -q ../outer; cd ../outer; add ../inner inner
        git -C inner checkout -q i1; echo 1 > o; commit o1
        git -C inner checkout -q i2; echo 2 > o; commit o2
        cd "$top"; mkdir lib; echo 0 > lib/o; commit a; git rm -qr lib; add ../outer lib
        git -C lib checkout -q o1; commit b; git -C lib checkout -q -b work o2; commit c
        git -C lib -c protocol.file.allow=always submodule -q update --init
        rm -rf ../inner ../outer"#,
    );
    scratch
}

const AT_B: &str = "lib/inner/i=1 lib/o=1";
const AT_C: &str = "lib/inner/i=2 lib/o=2";

#[test]
fn they_follow_a_worktree_from_the_users_copies() {
    let scratch = nested();
    scratch.sh("echo mine > lib/o");
    let before = scratch.state();
    let mut checkout = scratch.worktree(Overlay::default());
    for (commit, expected) in [("b", AT_B), ("c", AT_C), ("a", "lib/o=0"), ("c", AT_C)] {
        scratch.switch(&mut checkout, commit);
        assert_eq!(files(checkout.root()), expected);
        scratch.sh_in(
            &checkout,
            "git diff --quiet HEAD; echo x | tee lib/o > lib/left",
        );
    }
    assert_eq!(scratch.state(), before);
    assert_eq!(scratch.sh("git -C lib branch --show-current"), "work");
}

#[test]
fn one_that_the_user_has_removed_is_still_found() {
    let scratch = nested();
    scratch.sh("git rm -qf lib; commit d");
    let mut checkout = scratch.worktree(Overlay::default());
    scratch.switch(&mut checkout, "b");
    assert_eq!(files(checkout.root()), AT_B);
}

#[test]
fn a_commit_that_nobody_has_is_untestable() {
    let scratch = nested();
    scratch.sh("git update-index --cacheinfo 160000,$(git rev-parse a),lib; git commit -qm lost");
    let mut checkout = scratch.worktree(Overlay::default());
    assert!(
        scratch
            .refusal(&mut checkout, "HEAD")
            .contains("submodule lib")
    );
}

#[test]
fn they_follow_in_place_and_return_to_their_branches() {
    let scratch = nested();
    let before = scratch.state();
    let mut checkout = Checkout::in_place(&scratch.repo(), Overlay::default()).unwrap();
    scratch.switch(&mut checkout, "b");
    assert_eq!(files(&scratch.top), AT_B);
    scratch.switch(&mut checkout, "a");
    assert_eq!(files(&scratch.top), "lib/o=0");
    drop(checkout);
    assert_eq!(scratch.state(), before);
    assert_eq!(scratch.sh("git -C lib branch --show-current"), "work");

    scratch.repo().switch_by_hand(&scratch.id("b")).unwrap();
    assert_eq!(files(&scratch.top), AT_B);
    scratch.repo().return_home().unwrap();
    assert_eq!(scratch.state(), before);
}
