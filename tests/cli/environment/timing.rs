//! Warm-up runs, and timed runs that have their machine alone.

use super::{CULPRIT, project, search, with_bug_file};

#[test]
fn warm_up_runs_follow_each_build_and_do_not_count() {
    let (sandbox, ids) = project("runs\n", with_bug_file);
    let probe = "echo >>runs; test $(wc -l <runs) -gt 2 && test ! -e bug";
    let options = ["--warmup", "2", "--build", "rm -f runs", probe];
    search(&sandbox, &ids[0], &options).blames(&ids[CULPRIT]);
}

#[test]
fn no_build_and_no_other_run_goes_on_during_a_timed_run() {
    for launcher in [&[][..], &["--launcher", "env"]] {
        let (sandbox, ids) = project("", with_bug_file);
        let noted =
            |step| format!("echo {step} >>$NOTES/steps; sleep .02; echo end >>$NOTES/steps");
        let (build, probe) = (noted("build"), noted("run"));
        let options = ["--metric", "time", "--jobs", "3", "--max-runs", "9"];
        let commands = ["--build", &build, &probe];
        search(&sandbox, &ids[0], &[&options, launcher, &commands].concat());
        let (mut going_on, mut runs) = (Vec::new(), 0);
        let steps = sandbox.read("../steps");
        for step in steps.lines() {
            match step {
                "end" => drop(going_on.pop()),
                step => going_on.push(step),
            }
            runs += usize::from(step == "run");
            assert!(going_on.len() < 2 || !going_on.contains(&"run"), "{steps}");
        }
        assert!(runs >= 4, "{steps}");
    }
}
