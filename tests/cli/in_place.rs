//! `--in-place`: the user's own tree is borrowed, and always given back.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::support::{BINARY, Ran, STEADY, Sandbox, have_git, wait_until};

fn status(sandbox: &Sandbox) -> String {
    sandbox.git(&["status", "--short", "--branch"])
}

/// Sends a signal to a search while its probe waits at a commit in the middle of the range.
fn signal_in_the_middle(sandbox: &Sandbox, good: &str, signal: &str) -> Ran {
    let probe = format!(
        "if test -e ../hold && test $(cat n) -gt 0 -a $(cat n) -lt 8; then touch ../waiting
        while test -e ../hold; do sleep 0.05; done; fi; {STEADY}"
    );
    sandbox.write("../hold", "");
    let mut command = sandbox.command(BINARY);
    command.args(["run", "--in-place", "--good", good, &probe]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let child = command.process_group(0).spawn().unwrap();
    wait_until(|| sandbox.outside("waiting").exists());
    let kill = format!("kill -s {signal} -- -{}", child.id());
    Ran::of(sandbox.command("sh").args(["-c", &kill])).expect(0);
    let ended = child.wait_with_output().unwrap();
    std::fs::remove_file(sandbox.outside("hold")).unwrap();
    ended.into()
}

#[test]
fn the_probe_runs_among_the_users_files() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    sandbox.write("data", "mine");
    let probe = format!("test -e data || exit 255; echo edit >> n; {STEADY}");
    let ran = sandbox.search(&ids[0], &["--in-place", &probe]);
    ran.says("were edited during the search").blames(&ids[5]);
    assert_eq!(status(&sandbox), "## main\n?? data");
}

#[test]
fn no_edit_is_lost_between_repeats() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    let edit = "echo run $CULPRIT_RUN >> n";
    let arguments = ["--in-place", "--max-runs", "6", edit];
    sandbox.search(&ids[0], &arguments).expect(6);
    let copies = "cat .git/culprit/rescued/*/n | grep -c run";
    Ran::of(sandbox.command("sh").args(["-c", copies]))
        .expect(0)
        .says("6");

    // A file that was edited before the search is the user's alone.
    let sandbox = Sandbox::new();
    sandbox.write("n", "committed\n");
    let good = sandbox.commit("good");
    sandbox.write("bug", "");
    sandbox.commit("bad");
    sandbox.git(&["bisect", "start", "HEAD", &good]);
    sandbox.write("n", "mine\n");
    sandbox.culprit(&["run", "--max-runs", "6", edit]).expect(6);
    let kept = sandbox.read("n");
    assert!(
        kept.starts_with("mine\n") && kept.lines().count() == 7,
        "{kept}"
    );
}

#[test]
fn the_folder_that_the_user_stands_in_outlives_commits_that_lack_it() {
    if !have_git(35) {
        return;
    }
    let (mut sandbox, ids) = Sandbox::line(3, 9);
    sandbox.write("sub/f", "");
    sandbox.commit("adds the folder");
    sandbox.dir = sandbox.dir.join("sub");
    let shell = format!(
        "'{BINARY}' run --in-place --deterministic --good {} false; ls",
        ids[0]
    );
    let ran = Ran::of(sandbox.command("sh").args(["-c", &shell]));
    let ran = ran.expect(0).says("is not in this commit");
    assert!(ran.stdout.ends_with("\nf\n"), "{ran:#?}");
}

#[test]
fn uncommitted_changes_are_refused() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    sandbox.write("n", "mine");
    for is_staged in [false, true] {
        if is_staged {
            sandbox.git(&["add", "n"]);
        }
        let ran = sandbox.search(&ids[0], &["--in-place", STEADY]);
        ran.expect(1).says("uncommitted changes");
        assert_eq!(sandbox.read("n"), "mine");
    }
}

#[test]
fn head_returns_however_the_search_ends() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    sandbox.git(&["checkout", "-q", &ids[7]]);
    for (arguments, expected) in [
        (&["test $(cat n) = 7 || exit 255; false"][..], 7),
        (&["--max-runs", "3", STEADY], 6),
        (&["exit 125"], 4),
    ] {
        let arguments = [&["--in-place"], arguments].concat();
        sandbox.search(&ids[0], &arguments).expect(expected);
        assert_eq!(sandbox.git(&["rev-parse", "HEAD"]), ids[7]);
        assert_eq!(status(&sandbox), "## HEAD (no branch)");
    }
}

#[test]
fn head_returns_at_an_interrupt() {
    for (signal, expected) in [("INT", 130), ("TERM", 143)] {
        let (sandbox, ids) = Sandbox::line(8, 5);
        signal_in_the_middle(&sandbox, &ids[0], signal).expect(expected);
        assert_eq!(status(&sandbox), "## main");
    }
}

#[test]
fn head_returns_on_the_next_command_after_a_kill() {
    for next in ["status", "resume", "reset"] {
        let (sandbox, ids) = Sandbox::line(8, 5);
        signal_in_the_middle(&sandbox, &ids[0], "KILL");
        assert_eq!(status(&sandbox), "## HEAD (no branch)");
        sandbox.write("notes", "written since");
        sandbox.culprit(&[next]).expect(0).says("back at main");
        assert_eq!(status(&sandbox), "## main\n?? notes");
    }
}
