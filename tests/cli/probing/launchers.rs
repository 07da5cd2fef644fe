//! Launched workers, through prefixes that stay on this machine.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{can_mount, is_alive, total};
use crate::support::{BINARY, STEADY, Sandbox, VERY_SURE, flaky, wait_until};

/// Has a shell read its arguments again, as ssh does, after a banner without a last newline.
const LIKE_SSH: &str = "printf 'Welcome!\\n{\"motd\": 1} Last login'; cd /; exec sh -c \"$*\"";

/// A launcher whose workers see neither the repository nor the scripts beside it.
pub fn far_away(sandbox: &Sandbox) -> String {
    let root = sandbox.outside("");
    let body = format!(
        "cd /; mount -t tmpfs none '{}' && exec \"$@\"",
        root.display()
    );
    sandbox.script("../hide", &body);
    "unshare -rm ../hide".into()
}

#[test]
fn workers_are_dealt_among_launchers_and_their_logs_come_back() {
    let (sandbox, ids) = Sandbox::line(20, 13);
    sandbox.script("../ssh", LIKE_SSH);
    // No run ends before each worker has one.
    let probe = format!(
        "echo $CULPRIT_WORKER $SITE; touch $NOTES/$CULPRIT_WORKER
         until test -e $NOTES/0 -a -e $NOTES/1 -a -e $NOTES/2; do sleep 0.01; done; {}",
        flaky(0, 60)
    );
    let launchers = [
        "--launcher",
        "env SITE=a",
        "--launcher",
        "SITE=b ../ssh",
        "-j3",
        VERY_SURE,
        &probe,
    ];
    let result = sandbox.begin(&ids[0], &launchers).finish().blames(&ids[13]);
    let mut logs = sandbox.logs(".log");
    assert_eq!(result["runs"], logs.len());
    logs.sort();
    logs.dedup();
    assert_eq!(logs, ["0 a\n", "1 b\n", "2 a\n"]);
}

#[test]
fn a_program_path_with_spaces_suits_both_kinds_of_launcher() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    sandbox.script("../ssh", LIKE_SSH);
    let program = sandbox.outside("it's a $program");
    std::os::unix::fs::symlink(BINARY, &program).unwrap();
    for launcher in ["env", "../ssh"] {
        let options = [
            "--launcher",
            launcher,
            "--worker-program",
            program.to_str().unwrap(),
            STEADY,
        ];
        sandbox.steady(&ids[0], &options).blames(&ids[1]);
    }
}

#[test]
fn commits_tags_pins_scripts_and_fixes_reach_a_worker_that_shares_no_files() {
    if !can_mount() {
        return;
    }
    let (sandbox, ids) = Sandbox::line(8, 5);
    sandbox.git(&["tag", "-a", "-m", "first", "v1", &ids[0]]);
    sandbox.write("picked", "");
    let fix = sandbox.commit("a fix");
    sandbox.write(
        "../fix.patch",
        "--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+yes\n",
    );
    sandbox.write("pinned", "");
    sandbox.write("../data", "bug");
    sandbox.script(
        "../check.sh",
        "ls picked patched pinned && git describe && ! test -e \"$CULPRIT_REPO\" || exit 255\ntest ! -e $(cat \"$1\")",
    );
    let overlay = [
        "--pin",
        "pinned",
        "--patch",
        "../fix.patch",
        "--cherry-pick",
        &fix,
    ];
    let probe = ["--launcher", &far_away(&sandbox), "../check.sh", "../data"];
    sandbox
        .steady(&ids[0], &[&overlay[..], &probe].concat())
        .blames(&ids[5]);
}

#[test]
fn a_history_of_unknown_size_goes_as_snapshots_unless_the_probe_reads_it() {
    let (mut sandbox, ids) = Sandbox::line(12, 5);
    sandbox.git(&["clone", "-q", "--shared", ".", "../borrower"]);
    sandbox.dir = sandbox.outside("borrower");
    let counting =
        |expected| format!("test $(git rev-list --count HEAD) = {expected} || exit 255; {STEADY}");
    sandbox
        .steady(&ids[0], &["--launcher", "env", &counting("1")])
        .blames(&ids[5]);
    let whole = [
        "--launcher",
        "env",
        "--reads-history",
        &counting("$(($(cat n) + 1))"),
    ];
    sandbox.steady(&ids[0], &whole).blames(&ids[5]);
    let bare = [
        "--launcher",
        "env",
        "--no-checkout",
        "! git cat-file -e $CULPRIT_COMMIT:bug",
    ];
    sandbox.steady(&ids[0], &bare).blames(&ids[5]);
}

#[test]
fn shallow_and_sha256_repositories_are_sent() {
    let mut sandbox = Sandbox::folder();
    sandbox.git(&["init", "-q", "-b", "main", "--object-format=sha256"]);
    let parents: Vec<Vec<usize>> = (0..9usize)
        .map(|n| n.checked_sub(1).into_iter().collect())
        .collect();
    let ids = sandbox.import(&parents, 6);
    sandbox.git(&["clone", "-q", "--no-local", "--depth=6", ".", "../shallow"]);
    sandbox.dir = sandbox.outside("shallow");
    let probe = format!("git log || exit 255; {STEADY}");
    sandbox
        .steady(&ids[3], &["--launcher", "env", &probe])
        .blames(&ids[6]);
}

#[test]
fn submodules_are_sent() {
    let (library, versions) = Sandbox::line(4, 3);
    let sandbox = Sandbox::new();
    let source = library.dir.to_str().unwrap();
    sandbox.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        source,
        "deps/lib",
    ]);
    let bump = |version: &String| {
        sandbox.git(&["-C", "deps/lib", "checkout", "-q", version]);
        sandbox.commit("bump")
    };
    let ids: Vec<String> = versions.iter().map(bump).collect();
    drop(library);
    let probe = format!("cd deps/lib && test -e n || exit 255; {STEADY}");
    sandbox
        .steady(&ids[0], &["--launcher", "env", &probe])
        .blames(&ids[3]);
}

#[test]
fn files_that_a_filter_writes_are_refused() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    sandbox.git(&["config", "filter.upper.smudge", "tr a-z A-Z"]);
    sandbox.write(".gitattributes", "n filter=upper\n");
    sandbox.commit("filter");
    sandbox
        .steady(&ids[0], &["--launcher", "env", STEADY])
        .expect(7)
        .says("filter `upper`");
}

#[test]
fn a_worker_that_cannot_serve_is_explained() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    let hello = r#"{"culprit":"hello","protocol":1,"version":"0.0.1","machine":"old"}"#;
    sandbox.script("../old", &format!("echo '{hello}'; cat >/dev/null"));
    sandbox.script(
        "../refuse",
        "echo >>../tries; echo 'Permission denied (publickey)' >&2; exit 255",
    );
    let failing: [(&[&str], &str); 4] = [
        (&["--launcher", "../old"], "version 0.0.1"),
        (
            &["--launcher", "../refuse"],
            "Permission denied (publickey)",
        ),
        (&["--launcher", "no-such-launcher"], "no-such-launcher"),
        (
            &["--launcher", "env", "--worker-program", "/no/such"],
            "--worker-program",
        ),
    ];
    for (options, explanation) in failing {
        sandbox
            .steady(&ids[0], &[options, &[STEADY]].concat())
            .expect(7)
            .says(explanation);
    }
    assert_eq!(sandbox.notes("tries").len(), 4);
    sandbox
        .steady(&ids[0], &["--launcher", "ssh 'host", STEADY])
        .expect(1)
        .says("--launcher");
}

#[test]
fn the_search_neither_waits_for_a_queued_worker_nor_leaves_it_queued() {
    let (sandbox, ids) = Sandbox::line(6, 4);
    sandbox.script("../queue", "echo $$ >$NOTES/queued; exec sleep 600");
    let probe = format!("until test -s $NOTES/queued; do sleep 0.01; done; {STEADY}");
    let options = ["--launcher", "../queue", "--launcher", "env", &probe];
    sandbox.begin(&ids[0], &options).finish().blames(&ids[4]);
    assert!(!is_alive(&sandbox.notes("queued")[0]));
}

#[test]
fn a_worker_that_is_killed_cancelled_or_silent_is_no_evidence() {
    let (sandbox, ids) = Sandbox::line(12, 11);
    let probe = format!(
        "case $CULPRIT_RUN in 3) kill -s KILL $PPID; exit 1;; 5) kill -s TERM $PPID $$;; \
         7) kill -s STOP $PPID; exit 1;; esac; {STEADY}"
    );
    let ran = sandbox.search(
        &ids[0],
        &["--launcher", "env", "--worker-timeout", "3s", &probe],
    );
    let result = ran.says("was lost").says("was silent").blames(&ids[11]);
    assert_eq!(result["rates"]["old"]["failures"], 0);
    assert_eq!(total(&result, "skips"), 0);
}

#[test]
fn a_slow_probe_is_not_silence() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    let probe = format!("{STEADY} || {{ sleep 4; false; }}");
    let ran = sandbox.steady(
        &ids[0],
        &["--launcher", "env", "--worker-timeout", "3s", &probe],
    );
    assert!(!ran.stderr.contains("silent"), "{}", ran.stderr);
    ran.blames(&ids[1]);
}

#[test]
fn a_crash_on_a_worker_aborts_and_its_log_is_here() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    let ran = sandbox.steady(&ids[0], &["--launcher", "env", "echo boom; exit 255"]);
    let log = sandbox.first_search().join("logs/1.log");
    ran.expect(7).says("--on-crash").says(log.to_str().unwrap());
    assert_eq!(fs::read_to_string(log).unwrap(), "boom\n");
}

#[test]
fn workers_end_their_probes_when_the_driver_goes() {
    for signal in [Signal::INT, Signal::KILL] {
        let (sandbox, ids) = Sandbox::line(4, 2);
        sandbox.script("../queue", "echo $$ >>$NOTES/hung; exec sleep 600");
        let probe = "echo $PPID >>$NOTES/hung; echo $$ >>$NOTES/hung; exec sleep 600";
        let mut search = sandbox.begin(
            &ids[0],
            &["--launcher", "env", "--launcher", "../queue", probe],
        );
        let hung = sandbox.noted_processes("hung", 3);
        kill_process(Pid::from_child(search.child()), signal).unwrap();
        search.finish();
        wait_until(|| !hung.iter().any(|id| is_alive(id)));
    }
}
