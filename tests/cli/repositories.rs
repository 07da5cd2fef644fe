//! A whole search in each kind of repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{BINARY, Ran, STEADY, Sandbox, have, have_git, left_out};

/// Commits 0 to 5, of which 3 adds `bug`. `change` writes the rest of each.
fn history(sandbox: &Sandbox, change: impl Fn(usize)) -> Vec<String> {
    let commit = |n: usize| {
        sandbox.write("n", format!("{n}\n"));
        if n == 3 {
            sandbox.write("bug", "");
        }
        change(n);
        sandbox.commit(&format!("commit {n}"))
    };
    (0..=5).map(commit).collect()
}

/// Searches in a worktree and then in place, and checks that the user's tree is as it was.
#[track_caller]
fn finds(sandbox: &Sandbox, ids: &[String], probe: &str) {
    let before = sandbox.git(&["status", "--porcelain", "--branch"]);
    for place in [&[][..], &["--in-place"]] {
        let arguments = [place, &["--deterministic", "--", probe]].concat();
        let result = sandbox.search(&ids[0], &arguments).blames(&ids[3]);
        assert_eq!(result["culprit"]["subject"], "commit 3");
        assert_eq!(sandbox.git(&["status", "--porcelain", "--branch"]), before);
    }
}

/// Moves into a clone that is made as if over a network.
fn enter_clone(sandbox: &mut Sandbox, options: &[&str]) {
    let url = format!("file://{}", sandbox.dir.display());
    sandbox.git(&["config", "uploadpack.allowFilter", "true"]);
    sandbox.git(&[&["clone", "-q"], options, &[&url, "../clone"]].concat());
    sandbox.dir = sandbox.outside("clone");
}

#[test]
fn reftable_and_sha256() {
    for format in ["--ref-format=reftable", "--object-format=sha256"] {
        let sandbox = Sandbox::folder();
        if Ran::of(sandbox.command("git").args(["init", format])).status != Some(0) {
            left_out(&format!("a git with {format}"));
            continue;
        }
        let ids = history(&sandbox, |_| ());
        finds(&sandbox, &ids, STEADY);

        sandbox.git(&["bisect", "start", "--no-checkout", "HEAD", &ids[0]]);
        let probe = "! git cat-file -e BISECT_HEAD:bug";
        sandbox.culprit(&["run", "--json", probe]).blames(&ids[3]);
        assert_eq!(sandbox.git(&["rev-parse", "refs/bisect/bad"]), ids[3]);
    }
}

#[test]
fn partial_clones() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let (mut sandbox, ids) = Sandbox::line(5, 3);
        enter_clone(&mut sandbox, &[filter]);
        finds(&sandbox, &ids, "test $(cat n) -lt 3");
        sandbox.culprit(&["status"]).says("2 files changed");
    }
}

#[test]
fn a_shallow_clone_and_its_linked_worktree() {
    let (mut sandbox, ids) = Sandbox::line(8, 6);
    enter_clone(&mut sandbox, &["--depth=5"]);
    sandbox.search(&ids[4], &[STEADY]).blames(&ids[6]);
    let beyond = sandbox.search(&ids[0], &[STEADY]);
    beyond.expect(1).says("git fetch --unshallow");

    sandbox.git(&["worktree", "add", "-q", "../linked"]);
    sandbox.dir = sandbox.outside("linked");
    sandbox.search(&ids[4], &[STEADY]).blames(&ids[6]);
}

#[test]
fn the_boundary_of_a_shallow_clone_is_never_blamed() {
    let (mut sandbox, ids) = Sandbox::line(8, 2);
    sandbox.git(&["tag", "old", &ids[0]]);
    enter_clone(&mut sandbox, &["--depth=4"]);
    sandbox.git(&["fetch", "-q", "--depth=1", "origin", "tag", "old"]);
    let result = sandbox.search("old", &[STEADY]).expect(6);
    assert!(result.says("git fetch --unshallow").json()["culprit"].is_null());
    sandbox.git(&["fetch", "-q", "--unshallow"]);
    sandbox.search("old", &[STEADY]).blames(&ids[2]);
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let sandbox = Sandbox::new();
        let ids = history(&sandbox, |n| {
            sandbox.write("in/f", n.to_string());
            sandbox.write("out/f", n.to_string());
        });
        sandbox.git(&["sparse-checkout", "set", index, "in"]);
        finds(
            &sandbox,
            &ids,
            "test ! -e out || exit 255; test $(cat in/f) -lt 3",
        );
    }
}

#[test]
fn a_split_index() {
    let (sandbox, ids) = Sandbox::line(5, 3);
    sandbox.git(&["config", "core.splitIndex", "true"]);
    sandbox.git(&["update-index", "--split-index"]);
    finds(&sandbox, &ids, STEADY);
}

#[test]
fn a_bare_repository() {
    let (mut sandbox, ids) = Sandbox::line(5, 3);
    enter_clone(&mut sandbox, &["--bare"]);
    sandbox.search(&ids[0], &[STEADY]).blames(&ids[3]);
    let in_place = sandbox.search(&ids[0], &["--in-place", STEADY]);
    in_place.expect(1).says("bare");
}

#[test]
fn a_linked_worktree_has_its_own_head() {
    let (mut sandbox, ids) = Sandbox::line(5, 3);
    sandbox.git(&["worktree", "add", "-q", "../linked"]);
    sandbox.git(&["checkout", "-q", &ids[1]]);
    sandbox.dir = sandbox.outside("linked");
    finds(&sandbox, &ids, STEADY);
    sandbox.culprit(&["reset"]).expect(0);
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 2);
}

#[test]
fn a_submodule_bump() {
    let (mut sandbox, library) = Sandbox::line(1, 1);
    sandbox.git(&["init", "-q", "../app"]);
    sandbox.dir = sandbox.outside("app");
    sandbox.git(&["config", "--global", "protocol.file.allow", "always"]);
    sandbox.git(&["submodule", "-q", "add", "../project", "the lib"]);
    let ids = history(&sandbox, |n| {
        sandbox.git(&[
            "-C",
            "the lib",
            "checkout",
            "-q",
            &library[usize::from(n >= 3)],
        ]);
    });
    let probe = "test -e 'the lib/n' || exit 255; test ! -e 'the lib/bug'";
    finds(&sandbox, &ids, probe);

    // A clone that has not set it up gets it from its address.
    enter_clone(&mut sandbox, &[]);
    let config = sandbox.read(".git/config");
    sandbox.search(&ids[0], &[probe]).blames(&ids[3]);
    assert_eq!(sandbox.read(".git/config"), config);

    sandbox.culprit(&["reset"]).expect(0);
    std::fs::remove_dir_all(sandbox.outside("project")).unwrap();
    let without = sandbox.search(&ids[0], &[STEADY]);
    without.says("is left empty").blames(&ids[3]);
    let needs_it = sandbox.search(&ids[0], &["test ! -e bug || cat 'the lib/n'"]);
    let result = needs_it
        .expect(6)
        .says("names the submodule the lib")
        .json();
    assert_eq!(result["runs"], 1);
    let in_other_words = "test ! -e bug || ! echo \"$PWD/the lib has no CMakeLists.txt\"";
    sandbox.search(&ids[0], &[in_other_words]).expect(6);
    let beside = "cat 'the lib/n'; echo 1..1; test ! -e bug || ! echo 'not ok 1 - fare'";
    sandbox.search(&ids[0], &[beside]).blames(&ids[3]);
}

#[test]
fn large_file_storage() {
    if !have("git-lfs") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.git(&["lfs", "install", "--local"]);
    sandbox.git(&["lfs", "track", "n"]);
    let ids = history(&sandbox, |_| ());
    assert!(sandbox.git(&["show", "HEAD:n"]).starts_with("version "));
    finds(&sandbox, &ids, "grep -qx '[0-2]' n");
}

#[test]
fn filters_and_encodings() {
    let sandbox = Sandbox::new();
    sandbox.git(&["config", "filter.case.smudge", "tr a-z A-Z"]);
    sandbox.git(&["config", "filter.case.clean", "tr A-Z a-z"]);
    sandbox.write(
        ".gitattributes",
        "f filter=case\nwide working-tree-encoding=UTF-16LE\n",
    );
    let ids = history(&sandbox, |n| {
        sandbox.write("f", if n < 3 { "FINE" } else { "BROKEN" });
        sandbox.write("wide", format!("{n}\0"));
    });
    finds(
        &sandbox,
        &ids,
        "test $(wc -c < wide) = 2 || exit 255; grep -q FINE f",
    );
}

#[test]
fn history_that_is_joined_by_a_replace_ref() {
    let (sandbox, old) = Sandbox::line(4, 3);
    sandbox.git(&["checkout", "-q", "--orphan", "imported"]);
    let import = sandbox.commit("import");
    sandbox.commit("later");
    sandbox.git(&["replace", "--graft", &import, &old[4]]);
    finds(&sandbox, &old, STEADY);
}

#[test]
fn another_owner_as_in_a_ci_container() {
    // Before this, git reads no safe.directory from the environment.
    if !have_git(38) {
        return;
    }
    let (sandbox, ids) = Sandbox::line(5, 3);
    let is_given_away =
        Ran::of(sandbox.command("chown").args(["-R", "54321", "."])).status == Some(0);
    let search = |trusted: &str| {
        let mut command = sandbox.command(BINARY);
        if !is_given_away {
            // Only root can give files away. git can pretend, but then distrusts our worktree too.
            command.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
        }
        command.env("GIT_CONFIG_COUNT", "1");
        command.env("GIT_CONFIG_KEY_0", "safe.directory");
        command.env("GIT_CONFIG_VALUE_0", trusted);
        Ran::of(command.args(["run", "--json", "--good", &ids[0], STEADY]))
    };
    search("/elsewhere").expect(1).says("safe.directory");
    search(sandbox.dir.to_str().unwrap()).blames(&ids[3]);
}

#[test]
fn git_dir_is_obeyed_but_does_not_reach_the_probe() {
    let (sandbox, ids) = Sandbox::line(5, 3);
    let git_dir = sandbox.outside("elsewhere.git");
    std::fs::rename(sandbox.dir.join(".git"), &git_dir).unwrap();
    let index = std::fs::read(git_dir.join("index")).unwrap();
    let mut command = sandbox.command(BINARY);
    command.env("GIT_DIR", &git_dir).env("GIT_WORK_TREE", ".");
    command.env("GIT_INDEX_FILE", git_dir.join("index"));
    let probe = "test -z \"$(git ls-files bug)\"";
    Ran::of(command.args(["run", "--json", "--good", &ids[0], probe])).blames(&ids[3]);
    assert_eq!(std::fs::read(git_dir.join("index")).unwrap(), index);
}

#[test]
fn text_that_is_not_utf8() {
    let sandbox = Sandbox::new();
    let good = sandbox.commit("good");
    sandbox.write("bug", b"\xFF\xFE\xFD");
    // Some file systems take only UTF-8 names.
    let _ = std::fs::write(sandbox.dir.join(OsStr::from_bytes(b"caf\xE9")), "");
    sandbox.git(&["add", "-A"]);
    let tree = sandbox.git(&["write-tree"]);
    let mut commit = format!("tree {tree}\nparent {good}\n").into_bytes();
    commit.extend(
        b"author Ren\xE9 <r@example.com> 1 +0000\ncommitter R <r@example.com> 1 +0000\n\ncaf\xE9\n",
    );
    sandbox.write("../commit", commit);
    let culprit = sandbox.git(&["hash-object", "-w", "-t", "commit", "../commit"]);
    sandbox.git(&["reset", "-q", &culprit]);
    for place in [&[STEADY][..], &["--in-place", STEADY]] {
        let result = sandbox.search(&good, place).blames(&culprit);
        assert_eq!(result["culprit"]["subject"], "café");
        assert_eq!(result["culprit"]["author"], "René <r@example.com>");
    }
}

#[test]
fn a_start_from_a_subfolder_with_spaces_everywhere() {
    let mut sandbox = Sandbox::new();
    let ids = history(&sandbox, |n| sandbox.write("a sub/the file", n.to_string()));
    let moved = sandbox.outside("it's a project");
    std::fs::rename(&sandbox.dir, &moved).unwrap();
    sandbox.dir = moved.join("a sub");
    let probe = "test $(cat 'the file') -lt 3";
    finds(&sandbox, &ids, probe);
    let elsewhere = ["--work-dir", "../../work dir", "--path", "the file", probe];
    sandbox.search(&ids[0], &elsewhere).blames(&ids[3]);
    assert!(sandbox.outside("work dir").is_dir());
}

#[test]
fn a_folder_that_is_no_repository() {
    let sandbox = Sandbox::folder();
    let mut command = sandbox.command(BINARY);
    command.env("GIT_CEILING_DIRECTORIES", sandbox.outside(""));
    let ran = Ran::of(command.args(["run", "true"]));
    ran.expect(1).says("not in a git repository");
}
