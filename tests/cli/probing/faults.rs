//! Kills, full disks and probes that misbehave: none may cost a finished run or count as evidence.

use std::collections::HashSet;
use std::fs;
use std::io::Write;

use rustix::process::Signal;

use super::{Running, can_mount, can_unshare, is_alive, total};
use crate::support::{BINARY, Ran, STEADY, Sandbox, VERY_SURE, flaky, have, wait_until};

/// Hangs on its third run, having noted its process id; fails when it is then told to end.
fn hanging_once() -> String {
    format!(
        "if test $CULPRIT_RUN = 3; then trap 'exit 1' INT TERM; sleep 600 & \
         echo $! >>$NOTES/hung; echo $$ >>$NOTES/hung; wait; fi; {STEADY}"
    )
}

#[test]
fn sigkill_at_any_moment_loses_only_the_runs_in_flight() {
    let (sandbox, ids) = Sandbox::line(40, 17);
    let probe = format!("echo $CULPRIT_RUN >>$NOTES/runs; {}", flaky(0, 15));
    let arguments = ["-j2", VERY_SURE, "--build", "true", &probe];
    let mut random = fastrand::Rng::with_seed(1);
    let kills = 8;
    for kill in 0..kills {
        let goal = sandbox.notes("runs").len() + kill;
        let search = sandbox.begin(&ids[0], &arguments);
        wait_until(|| sandbox.notes("runs").len() >= goal);
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..20)));
        assert_eq!(search.signal(Signal::KILL).finish().status, None);
    }
    let result = sandbox.begin(&ids[0], &arguments).finish().blames(&ids[17]);
    let started = sandbox.notes("runs");
    assert_eq!(started.iter().collect::<HashSet<_>>().len(), started.len());
    assert!(started.len() - result["runs"].as_u64().unwrap() as usize <= 2 * kills);
    assert_eq!(result["rates"]["old"]["failures"], 0);
}

#[test]
fn probes_do_not_outlive_a_search_that_is_killed() {
    if !have("setsid") {
        return;
    }
    let (sandbox, ids) = Sandbox::line(4, 2);
    let probe = "setsid sleep 600 & echo $! >>$NOTES/hung; echo $$ >>$NOTES/hung; exec sleep 600";
    let search = sandbox.begin(&ids[0], &[probe]);
    let hung = sandbox.noted_processes("hung", 2);
    search.signal(Signal::KILL).finish();
    wait_until(|| !hung.iter().any(|id| is_alive(id)));
}

#[test]
fn an_interrupt_ends_the_probe_and_counts_for_nothing() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (sandbox, ids) = Sandbox::line(16, 16);
        let search = sandbox.begin(&ids[0], &[&hanging_once()]);
        let hung = sandbox.noted_processes("hung", 2);
        let result = search.signal(signal).finish().expect(status).json();
        assert_eq!(result["runs"], 2);
        assert!(!hung.iter().any(|id| is_alive(id)));
        sandbox.culprit(&["resume", "--json"]).blames(&ids[16]);
    }
}

#[test]
fn a_hangup_stops_a_search_unless_it_runs_under_nohup() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let probe = format!("kill -s HUP $PPID; {STEADY}");
    let search = ["run", "--json", "--good", &ids[0], &probe];
    Ran::of(sandbox.command("nohup").arg(BINARY).args(search)).blames(&ids[5]);

    // Whoever runs the tests may be ignoring the signal too.
    if have("perl") {
        let heeding = ["-e", "$SIG{HUP} = 'DEFAULT'; exec @ARGV", BINARY];
        Ran::of(sandbox.command("perl").args(heeding).args(search)).expect(129);
    }
}

#[test]
fn time_that_a_search_spends_suspended_does_not_count_towards_the_timeout() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    // As under Ctrl-Z, the search stands still, and the probe too once nobody reads its output.
    let probe = format!(
        "{STEADY} || exit; mkdir $NOTES/once || exit 0; sleep 0.1; kill -s STOP $PPID
         (sleep 6; kill -s CONT $PPID) & head -c 1000000 /dev/zero"
    );
    let options = [
        "--deterministic",
        "--timeout",
        "5s",
        "--on-timeout",
        "fail",
        &probe,
    ];
    sandbox.begin(&ids[0], &options).finish().blames(&ids[1]);
}

#[test]
fn a_second_search_waits_its_turn_or_has_state_of_its_own() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let first = sandbox.begin(&ids[0], &[&hanging_once()]);
    sandbox.noted_processes("hung", 2);
    sandbox
        .steady(&ids[0], &[STEADY])
        .expect(1)
        .says("another search is running");
    sandbox
        .steady(&ids[0], &["--state-dir", "../state", STEADY])
        .blames(&ids[5]);
    first.signal(Signal::TERM).finish().expect(143);
}

#[test]
fn a_torn_journal_and_stale_locks_do_not_stop_a_resume() {
    let (sandbox, ids) = Sandbox::line(20, 13);
    sandbox
        .search(&ids[0], &["--max-runs", "3", STEADY])
        .expect(6);
    let journal = fs::OpenOptions::new()
        .append(true)
        .open(sandbox.first_search().join("journal.jsonl"));
    journal.unwrap().write_all(br#"{"run":4,"subj"#).unwrap();
    for lock in ["index.lock", "HEAD.lock"] {
        assert!(sandbox.dir.join(".git/worktrees/project").is_dir());
        sandbox.write(format!(".git/worktrees/project/{lock}"), "");
    }
    sandbox
        .culprit(&["resume", "--json"])
        .says("3 runs done")
        .blames(&ids[13]);
}

#[test]
fn a_worktree_that_is_deleted_under_the_probe_is_no_evidence() {
    let (sandbox, ids) = Sandbox::line(10, 7);
    let probe = format!(
        "test $((CULPRIT_RUN % 3)) = 0 && mkdir $NOTES/$CULPRIT_RUN && rm -rf \"$CULPRIT_WORKTREE\"; test -e n && {STEADY}"
    );
    let result = sandbox.begin(&ids[0], &[&probe]).finish().blames(&ids[7]);
    assert_eq!(result["rates"]["old"]["failures"], 0);
}

#[test]
fn what_a_probe_does_to_tracked_files_is_undone_before_the_next_run() {
    let (sandbox, ids) = Sandbox::line(6, 4);
    let probe = format!("git diff --quiet || exit 255; echo x >n; {}", flaky(0, 50));
    let options = ["--build", "echo >>$NOTES/builds", &probe];
    let result = sandbox.begin(&ids[0], &options).finish().blames(&ids[4]);
    assert!((sandbox.notes("builds").len() as u64) < result["runs"].as_u64().unwrap());
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    // What the build changes belongs to the checkout.
    let probe = format!("test $(cat n) = built || exit 255; rm n; {STEADY}");
    sandbox
        .search(&ids[0], &["--build", "echo built >n", &probe])
        .blames(&ids[4]);
}

#[test]
fn what_one_commit_leaves_behind_does_not_reach_the_next() {
    if !have("setsid") {
        return;
    }
    let (sandbox, ids) = Sandbox::line(8, 3);
    // Each process writes its commit's number for as long as it lives.
    sandbox.script(
        "../server",
        "echo $$ >>$NOTES/servers; while :; do echo $1 >>$NOTES/served; sleep 0.01; done",
    );
    let build = "test ! -e litter && touch litter && : >$NOTES/served && { ../server $(cat n) & }";
    let probe = format!(
        "sleep 600 & echo $! >>$NOTES/servers; setsid ../server $(cat n) >/dev/null 2>&1 &
         until test -s $NOTES/served; do sleep 0.01; done; sleep 0.05
         grep -vx $(cat n) $NOTES/served && exit 255; {STEADY}"
    );
    let result = sandbox
        .begin(&ids[0], &["--deterministic", "--build", build, &probe])
        .finish()
        .blames(&ids[3]);
    assert_eq!(total(&result, "skips"), 0);
    assert!(!sandbox.notes("servers").iter().any(|id| is_alive(id)));
}

#[test]
fn a_build_daemon_serves_the_whole_search() {
    if !have("setsid") {
        return;
    }
    let (sandbox, ids) = Sandbox::line(8, 3);
    sandbox.script(
        "../daemon.sh",
        "cd /; echo $$ >>$NOTES/daemon; exec sleep 600",
    );
    let build = "test -e $NOTES/daemon || setsid ../daemon.sh & until test -s $NOTES/daemon; do sleep 0.01; done";
    let probe = format!("grep -qv ') Z' /proc/$(cat $NOTES/daemon)/stat || exit 255; {STEADY}");
    sandbox
        .begin(&ids[0], &["--deterministic", "--build", build, &probe])
        .finish()
        .blames(&ids[3]);
    assert!(!is_alive(&sandbox.notes("daemon")[0]));
}

#[test]
fn a_container_whose_session_began_outside_it_is_like_any_machine() {
    // In there, the ids of our session and process group read as 0.
    let container = ["-rpf", "--mount-proc"];
    if !can_unshare(&[&container[..], &["true"]].concat()) {
        return;
    }
    let (sandbox, ids) = Sandbox::line(8, 3);
    // The build's helper has left the checkout but not the session, so it ends with its commit.
    let build = "! grep -qsv ') Z' /proc/$(cat $NOTES/helper || echo none)/stat && \
                 { (cd /; exec sleep 600) & echo $! >$NOTES/helper; }";
    let mut command = sandbox.command("unshare");
    command.args(container).env("NOTES", sandbox.outside(""));
    command.args([BINARY, "run", "--json", "--good", &ids[0]]);
    let result = Ran::of(command.args(["--build", build, STEADY])).blames(&ids[3]);
    assert_eq!(total(&result, "skips"), 0);
}

#[test]
fn children_are_ended_in_a_sandbox_that_shows_the_proc_of_its_host() {
    if !have("flock") || !can_unshare(&["-rpf", "true"]) {
        return;
    }
    let (sandbox, ids) = Sandbox::line(8, 3);
    // A child that outlived its run would still hold the lock.
    let probe = format!("exec 9>$NOTES/lock; flock -w 60 9 || exit 255; sleep 600 & {STEADY}");
    let mut command = sandbox.command("unshare");
    command.arg("-rpf").env("NOTES", sandbox.outside(""));
    command.args([BINARY, "run", "--json", "--good", &ids[0], &probe]);
    Ran::of(&mut command).blames(&ids[3]);
}

#[test]
fn a_flood_of_output_is_searched_whole_and_logged_in_part() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    let flood = "yes 'much ado about nothing' | head -c 9000000";
    let probe =
        format!("{STEADY} && exit; echo first; {flood}; echo needle; {flood}; echo last; exit 1");
    sandbox
        .steady(&ids[0], &["--match", "needle", &probe])
        .blames(&ids[1]);
    let log = sandbox
        .logs(".log")
        .into_iter()
        .max_by_key(String::len)
        .unwrap();
    assert!(log.starts_with("first") && log.ends_with("last\n") && !log.contains("needle"));
    assert!(log.len() < 2_100_000);
}

#[test]
fn closed_output_pipes_do_not_stop_a_search() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let mut search = Running::start(
        sandbox
            .command(BINARY)
            .args(["run", "--good", &ids[0], STEADY]),
    );
    drop((search.child().stdout.take(), search.child().stderr.take()));
    search.finish().expect(0);
    sandbox.culprit(&["status"]).says(&ids[5][..7]);
}

#[test]
fn a_full_disk_is_no_evidence() {
    if !can_mount() {
        return;
    }
    for place in ["--work-dir", "--state-dir"] {
        let (sandbox, ids) = Sandbox::line(10, 8);
        fs::create_dir(sandbox.outside("disk")).unwrap();
        let probe = format!(
            "test $CULPRIT_RUN = 3 && cat /dev/zero >$NOTES/disk/filler; \
             head -c 20000 /dev/zero | tee output$CULPRIT_RUN && {STEADY}"
        );
        let script = r#"mount -t tmpfs -o size=4m none ../disk || exit
            "$@" >../stopped.json 2>../stopped.txt; rm ../disk/filler; exec "$@""#;
        let mut command = sandbox.command("unshare");
        command.args([
            "-rm", "sh", "-c", script, "sh", BINARY, "run", "--json", "--good", &ids[0],
        ]);
        command
            .args([place, "../disk", &probe])
            .env("NOTES", sandbox.outside(""));
        let result = Ran::of(&mut command).says("2 runs done").blames(&ids[8]);
        assert_eq!(result["rates"]["old"]["failures"], 0);
        let stopped = sandbox.read("../stopped.json") + &sandbox.read("../stopped.txt");
        assert!(
            stopped.contains("is full") || stopped.contains("No space left"),
            "{stopped}"
        );
    }
}
