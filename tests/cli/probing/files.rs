//! Which file each word of a command stands for.

use super::total;
use crate::support::{Ran, STEADY, Sandbox};

/// Commits 0 to 5, with the bug from 3 on. `edit` changes the tree for each.
fn history(edit: impl Fn(&Sandbox, usize)) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let commit = |n: usize| {
        sandbox.write("n", n.to_string());
        if n == 3 {
            sandbox.write("bug", "");
        }
        edit(&sandbox, n);
        sandbox.commit(&format!("commit {n}"))
    };
    let ids = (0..6).map(commit).collect();
    (sandbox, ids)
}

#[test]
fn the_command_that_shows_the_failure_does_so_with_pins_and_hot_fixes() {
    let check = "test -e ../mended -a -e ../patched || exit 125; test ! -e ../bug || exit 42";
    for is_committed in [true, false] {
        let (mut sandbox, ids) = history(|sandbox, n| {
            sandbox.script("sub/the check", &format!("exit 0 # {n}"));
            if n == 5 {
                sandbox.write("mended", "yes\n");
            }
        });
        sandbox.git(&["checkout", "-qb", "side", &ids[0]]);
        sandbox.write("mended", "yes\n");
        let fix = sandbox.commit("mends");
        sandbox.git(&["checkout", "-q", "main"]);
        sandbox.write(
            "../fix.patch",
            "--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+yes\n",
        );
        sandbox.script("sub/the check", check);
        if is_committed {
            sandbox.commit("checks");
        }
        sandbox.dir = sandbox.dir.join("sub");
        let fixes = ["--cherry-pick", &fix, "--patch", "../../fix.patch"];
        let options = [&fixes[..], &["--pin", "the check", "./the check"]].concat();
        let result = sandbox.steady(&ids[0], &options).blames(&ids[3]);
        let command = result["reproduce"].as_str().unwrap();
        Ran::of(sandbox.command("sh").args(["-c", command])).expect(42);
        assert_eq!(sandbox.git(&["rev-parse", "HEAD"]), ids[3]);
        assert!(sandbox.read("the check").contains(check));
    }
}

#[test]
fn outside_and_untracked_scripts_run_at_every_commit() {
    let (sandbox, ids) = Sandbox::line(5, 3);
    for script in ["../out side.sh", "../check.sh", "repro.sh"] {
        sandbox.script(script, STEADY);
    }
    sandbox.write("../bare", STEADY);
    sandbox.write("name", "bug");
    let absolute = sandbox.dir.join("repro.sh").display().to_string();
    let commands: [&[&str]; 10] = [
        &["../check.sh"],
        &["../out side.sh"],
        &["sh", "../bare"],
        &["true && '../out side.sh'"],
        &["sh", "-c", "exec ../check.sh"],
        &["./repro.sh"],
        &["sh repro.sh"],
        &[&absolute],
        &["read -r name <name; test ! -e $name"],
        &["--build", "../check.sh || touch failed", "test ! -e failed"],
    ];
    for command in commands {
        let result = sandbox.steady(&ids[0], command).blames(&ids[3]);
        assert_eq!(result["warnings"], serde_json::json!([]), "{command:?}");
    }
}

#[test]
fn a_script_without_a_first_line_runs_and_one_with_crlf_is_explained() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    sandbox.script("check", "");
    sandbox.write("check", STEADY);
    sandbox.steady(&ids[0], &["./check"]).blames(&ids[1]);
    sandbox
        .steady(&ids[0], &["check"])
        .says("./check is run")
        .blames(&ids[1]);
    sandbox.write("check", "#!/bin/sh\r\ntrue\r\n");
    sandbox.steady(&ids[0], &["./check"]).expect(7).says("CRLF");
}

#[test]
fn a_tracked_script_runs_as_each_commit_has_it() {
    let (sandbox, ids) =
        history(|sandbox, n| sandbox.script("t.sh", if n < 2 { "true" } else { "false" }));
    let absolute = sandbox.dir.join("t.sh").display().to_string();
    for script in ["./t.sh", &absolute] {
        let result = sandbox.steady(&ids[0], &[script]).blames(&ids[2]);
        assert!(result["warnings"][0].as_str().unwrap().contains("--pin"));
    }
}

#[test]
fn a_script_that_old_commits_lack_is_laid_over_them() {
    let (sandbox, ids) = history(|sandbox, n| {
        if n == 4 {
            sandbox.script("tests/t.sh", STEADY);
        }
    });
    for command in ["tests/t.sh", "sh tests/t.sh"] {
        sandbox
            .steady(&ids[0], &[command])
            .says("Commits that lack tests/t.sh get it from your tree")
            .blames(&ids[3]);
    }
    for pin in ["tests/t.sh", "tests"] {
        let result = sandbox
            .steady(&ids[0], &["--pin", pin, "tests/t.sh"])
            .blames(&ids[3]);
        assert_eq!(result["warnings"], serde_json::json!([]));
    }
    sandbox
        .steady(&ids[0], &["--pin", "absent", "true"])
        .expect(1)
        .says("no such file");
}

#[test]
fn a_script_that_middle_commits_lack_is_not_taken_for_the_bug() {
    let (sandbox, ids) = history(|sandbox, n| match n {
        2 => std::fs::remove_file(sandbox.dir.join("t.sh")).unwrap(),
        _ => sandbox.script("t.sh", STEADY),
    });
    for command in ["./t.sh", "sh t.sh"] {
        let result = sandbox
            .steady(&ids[0], &[command])
            .expect(2)
            .says("--pin")
            .json();
        assert!(total(&result, "skips") > 0);
    }
}

#[test]
fn an_ignored_program_comes_from_the_build() {
    let (sandbox, ids) = history(|sandbox, _| sandbox.write(".gitignore", "out/"));
    sandbox.script("out/app", "exit 255");
    let build = format!("mkdir -p out; printf '#!/bin/sh\\n{STEADY}' >out/app; chmod +x out/app");
    sandbox
        .steady(&ids[0], &["--build", &build, "./out/app"])
        .blames(&ids[3]);
}

#[test]
fn the_probe_runs_in_the_users_subfolder_where_a_commit_has_it() {
    let (mut sandbox, ids) = history(|sandbox, n| match n {
        1 => std::fs::remove_dir_all(sandbox.dir.join("a b")).unwrap(),
        _ => sandbox.write("a b/file", ""),
    });
    sandbox.script("check.sh", "test -e file || exit 255; test ! -e ../bug");
    sandbox.dir.push("a b");
    sandbox.steady(&ids[0], &["../check.sh"]).blames(&ids[3]);
    sandbox
        .steady(&ids[0], &["test $(cat ../n) = 0"])
        .expect(2)
        .says("a b, where the probe runs");
}

#[test]
fn a_changed_script_starts_a_new_search_and_changed_data_does_not() {
    let (sandbox, ids) = Sandbox::line(20, 9);
    let runs = |script: &str| {
        let result = sandbox
            .search(&ids[0], &["--max-runs", "2", script, "../tally"])
            .expect(6)
            .json();
        result["runs"].as_u64().unwrap()
    };
    for script in ["../check.sh", "./check.sh"] {
        sandbox.script(script, &format!("echo >>\"$1\"; {STEADY}"));
        assert_eq!([runs(script), runs(script)], [2, 4]);
        sandbox.script(script, STEADY);
        assert_eq!(runs(script), 2);
    }
    assert_eq!(sandbox.notes("tally").len(), 8);
}

#[test]
fn resuming_with_a_changed_script_says_which_copy_runs() {
    for (script, effect) in [
        ("../t.sh", "earlier runs still count"),
        ("t.sh", "the copy from then"),
    ] {
        let (sandbox, ids) = Sandbox::line(20, 9);
        sandbox.script(script, STEADY);
        sandbox
            .search(&ids[0], &["--max-runs", "2", "xargs", "sh", script])
            .expect(6);
        sandbox.script(script, &format!("true; {STEADY}"));
        sandbox
            .culprit(&["resume", "--json", "--max-runs", "1"])
            .expect(6)
            .says(effect);
    }
}

#[test]
fn a_stored_search_brings_its_scripts_to_another_clone() {
    let (mut sandbox, ids) = Sandbox::line(20, 9);
    sandbox.script("../check.sh", "exec sh \"$1\"");
    sandbox.write("pinned.sh", STEADY);
    let state = sandbox.outside("state").display().to_string();
    sandbox
        .search(
            &ids[0],
            &[
                "--state-dir",
                &state,
                "--max-runs",
                "3",
                "../check.sh",
                "pinned.sh",
            ],
        )
        .expect(6);
    sandbox.git(&["clone", "-q", ".", "../other/clone"]);
    std::fs::remove_file(sandbox.outside("check.sh")).unwrap();
    sandbox.dir = sandbox.outside("other/clone");
    sandbox
        .culprit(&["resume", "--json", "--state-dir", &state])
        .blames(&ids[9]);
}

#[test]
fn the_command_that_shows_a_rare_failure_runs_until_it_does() {
    let (sandbox, ids) = Sandbox::line(2, 2);
    let probe = "echo >>$NOTES/runs; test ! -e bug || test $(($(wc -l <$NOTES/runs) % 3)) != 0";
    let result = sandbox.begin(&ids[0], &[probe]).finish().blames(&ids[2]);
    sandbox.write("../runs", "");
    let mut shell = sandbox.command("sh");
    shell.args(["-c", result["reproduce"].as_str().unwrap()]);
    Ran::of(shell.env("NOTES", sandbox.outside(""))).expect(1);
    assert_eq!(sandbox.notes("runs").len(), 3);
}

#[test]
fn pins_keep_their_links_and_repositories_and_come_back_after_git_clean() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    sandbox.write("deps/code", "");
    sandbox.git(&["init", "-q", "deps"]);
    std::os::unix::fs::symlink("code", sandbox.dir.join("deps/link")).unwrap();
    let probe = "test -L deps/link && git --git-dir deps/.git rev-parse || exit 255
        git clean -ffdxq; test ! -e bug";
    let result = sandbox
        .search(&ids[0], &["--pin", "deps", probe])
        .blames(&ids[2]);
    assert!(result["runs"].as_u64().unwrap() > 4, "no commit ran twice");
}
