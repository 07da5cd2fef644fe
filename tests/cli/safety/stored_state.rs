//! What is written, where, for whom, and what `reset` takes away again.

use std::os::unix::fs::PermissionsExt;

use crate::support::{STEADY, Sandbox};

#[test]
fn no_output_replaces_an_input() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    sandbox.write("data/mine.json", "[]");
    std::os::unix::fs::symlink("data", sandbox.dir.join("link")).unwrap();
    let inputs: [&[&str]; 4] = [
        &["--history", "data/mine.json", STEADY],
        &["--patch", "link/mine.json", STEADY],
        &["--pin", "data", STEADY],
        &["--", "cat", "data/mine.json"],
    ];
    for input in inputs {
        for output in ["--report", "--events", "--otlp-file"] {
            let arguments = [&[output, "./data/mine.json"], input].concat();
            let ran = sandbox.search(&ids[0], &arguments);
            ran.expect(1).says("would change the input");
            assert_eq!(sandbox.read("data/mine.json"), "[]");
        }
    }
}

#[test]
fn a_state_folder_keeps_the_users_files_and_hides_ours() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    let search = || sandbox.search(&ids[0], &["--deterministic", "--state-dir=../mine", STEADY]);
    for name in ["lock", "current", "searches/1/notes"] {
        let file = format!("../mine/{name}");
        sandbox.write(&file, "7");
        search().expect(1).says("was not written by git-culprit");
        assert_eq!(sandbox.read(&file), "7");
        std::fs::remove_dir_all(sandbox.outside("mine")).unwrap();
    }
    sandbox.write("../mine/notes", "mine");
    search().blames(&ids[1]);
    let searches = sandbox.outside("mine/searches").metadata().unwrap();
    assert_eq!(searches.permissions().mode() & 0o077, 0);
    sandbox
        .culprit(&["reset", "--all", "--state-dir=../mine"])
        .expect(0);
    assert_eq!(sandbox.read("../mine/notes"), "mine");
}

#[test]
fn reset_drops_finished_reductions_and_with_all_the_others() {
    for (sandbox, state) in [
        (Sandbox::line(1, 1).0, ".git/culprit"),
        (Sandbox::folder(), "../home/.cache/git-culprit"),
    ] {
        sandbox.write("input", "a\nb\nc\nd\n");
        for (probe, runs, status) in [("! grep a {}", "99", 0), ("! grep b {}", "1", 6)] {
            let reduce = [
                "reduce",
                "file",
                "input",
                "--deterministic",
                "--out=../small",
            ];
            let reduce = [&reduce[..], &["--max-runs", runs, "--", probe]].concat();
            sandbox.culprit(&reduce).expect(status);
        }
        let stored = || {
            sandbox
                .dir
                .join(state)
                .join("reductions")
                .read_dir()
                .unwrap()
                .count()
        };
        sandbox.culprit(&["reset"]).expect(0).says("1 unfinished");
        assert_eq!(stored(), 1);
        sandbox.culprit(&["reset", "--all"]).expect(0);
        assert_eq!(stored(), 0);
    }
}

#[test]
fn reset_reaches_the_copies_behind_a_launcher_or_says_that_they_stay() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    let cache = sandbox.outside("far");
    let launcher = format!("XDG_CACHE_HOME='{}' exec \"$@\"", cache.display());
    let copies = || {
        cache
            .join("git-culprit/workers")
            .read_dir()
            .unwrap()
            .count()
    };
    for (at_reset, left) in [(&*launcher, 0), ("exit 1", 1)] {
        sandbox.script("../launch", &launcher);
        let search = ["--deterministic", "--launcher=../launch", STEADY];
        sandbox.search(&ids[0], &search).blames(&ids[1]);
        assert_eq!(copies(), 1);
        sandbox.script("../launch", at_reset);
        let reset = sandbox.culprit(&["reset"]).expect(0);
        assert_eq!(copies(), left);
        assert_eq!(reset.stderr.contains("warning:"), left > 0, "{reset:?}");
    }
}
