//! Probes under load and on one core. They look at the process table, so that nothing is timed.

use std::path::Path;
use std::process::Stdio;

use super::{run_next, words};
use crate::support::{Sandbox, left_out, wait_until};

const IS_LOADED: &str = "grep -qs culprit-load /proc/$PPID/task/*/comm";

/// Fails only where the file `bug` exists, and only under load.
fn race() -> String {
    format!("test ! -e bug || ! {IS_LOADED}")
}

#[test]
fn flaky_finds_the_stress_that_shows_the_bug_and_the_search_uses_it() {
    let (sandbox, ids) = Sandbox::line(6, 4);
    let result = sandbox.culprit(&["flaky", "--json", "--seed=1", "--min-rate=0.3", &race()]);
    let result = result.expect(0).json();
    assert_eq!(result["rate"]["failures"], 0);
    for condition in result["conditions"].as_array().unwrap() {
        assert_eq!(
            condition["raises"],
            condition["name"] == "load",
            "{result:#}"
        );
    }
    assert!(
        words(&result["next"])
            .windows(2)
            .any(|pair| pair == ["--stress", "load"])
    );
    run_next(&sandbox, &result, &["--good", &ids[0]]).blames(&ids[4]);
}

#[test]
fn a_failure_of_another_kind_under_stress_is_not_the_bug() {
    let probe = format!(
        "if {IS_LOADED}; then echo 'TimeoutError: too slow'; exit 1; fi
         test $((CULPRIT_SEED % 3)) != 0 || {{ echo 'KeyError: gone'; exit 1; }}"
    );
    let arguments = ["flaky", "--json", "--seed=1", "--stress=load", &probe];
    let result = Sandbox::folder().culprit(&arguments).expect(0).json();
    let load = &result["conditions"][0];
    assert!(
        load["raises"] == false && load["other_failures"] != 0,
        "{result:#}"
    );
    assert!(!words(&result["next"]).contains(&"--stress"));
}

#[test]
fn auto_measures_once_and_the_same_command_goes_on_with_its_choice() {
    let (sandbox, ids) = Sandbox::line(6, 2);
    let search =
        |flag| sandbox.search(&ids[0], &["--stress=auto", "--min-rate=0.3", flag, &race()]);
    search("--jobs=1")
        .says("Using --stress load: ")
        .blames(&ids[2]);
    search("--max-runs=3")
        .expect(6)
        .says("Using --stress load, as measured before");
    search("--jobs=1")
        .says("Resuming the search, with 3 runs")
        .blames(&ids[2]);
}

#[test]
fn stress_reaches_launched_workers() {
    let (sandbox, ids) = Sandbox::line(6, 3);
    if std::thread::available_parallelism().unwrap().get() == 1 && !left_out("a second core") {
        return;
    }
    let on_one_core = "grep -q '^Cpus_allowed_list:.[0-9]*$' /proc/$$/status";
    let probe = format!("{} || ! {on_one_core}", race());
    let flags = [
        "--stress=load",
        "--stress=one-core",
        "--launcher=env",
        "--deterministic",
    ];
    sandbox
        .search(&ids[0], &[&flags[..], &[&probe]].concat())
        .blames(&ids[3]);
    sandbox
        .search(&ids[0], &[&flags[..1], &flags[2..], &[&probe]].concat())
        .expect(5);
}

#[test]
fn load_ends_when_the_search_is_killed() {
    for workers in ["--jobs=1", "--launcher=env"] {
        let (sandbox, ids) = Sandbox::line(2, 1);
        let note = sandbox.outside("loaded");
        let probe = format!(
            "{IS_LOADED} && echo $PPID >{0}.new && mv {0}.new {0}; while test -e {0}; do sleep 0.1; done",
            note.display()
        );
        let mut command = sandbox.search_command(&ids[0], &["--stress=load", workers, &probe]);
        let mut search = command.stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| note.exists());
        let tasks = Path::new("/proc")
            .join(sandbox.read(&note).trim())
            .join("task");
        search.kill().unwrap();
        search.wait().unwrap();
        // A process that has ended keeps one entry until it is reaped.
        wait_until(|| tasks.read_dir().map_or(0, Iterator::count) <= 1);
    }
}
