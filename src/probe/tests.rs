//! Whole runs of real commands.

use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::command::CommandLine;
use super::reasons::{no_test_ran, test_is_absent};
use super::runner::{Runner, Setting};
use super::spec::{Job, Metric, ProbeSpec, Trial};
use crate::engine::search::{Observation, Outcome};

struct Worker {
    runner: Runner,
    folder: TempDir,
    job: Job,
}

impl Worker {
    fn new(spec: ProbeSpec) -> Self {
        Self {
            runner: Runner::new(spec, Arc::default()).unwrap(),
            folder: tempfile::tempdir().unwrap(),
            job: Job::default(),
        }
    }

    fn measuring(metric: Metric) -> Self {
        Self::new(ProbeSpec {
            metric: Some(metric),
            ..ProbeSpec::default()
        })
    }

    /// With no name, each test is judged.
    fn judging(names: &[&str]) -> Self {
        Self::new(ProbeSpec {
            tests: names.iter().map(|&name| name.into()).collect(),
            each_test: names.is_empty(),
            junit: Some("*.xml".into()),
            ..ProbeSpec::default()
        })
    }

    fn run(&mut self, script: &str) -> Result<Observation> {
        let job = self.job.clone();
        let probed = self.runner.probe(Setting {
            command: CommandLine::shell(script),
            dir: self.folder.path(),
            env: Vec::new(),
            trial: &Trial {
                run: 1,
                seed: 1,
                job,
            },
            log: &self.folder.path().join("log"),
        })?;
        Ok(Observation {
            outcomes: probed.outcomes?,
            ..probed.seen
        })
    }

    fn value(&mut self, script: &str) -> f64 {
        let seen = self.run(script).unwrap();
        assert_eq!(seen.outcomes, [Outcome::Pass]);
        seen.measurement.unwrap().value
    }

    /// Why the run is untestable.
    fn reason(&mut self, script: &str) -> String {
        let seen = self.run(script).unwrap();
        assert_eq!(seen.measurement, None);
        match &seen.outcomes[..] {
            [Outcome::Untestable { reason }] => reason.clone(),
            others => panic!("{others:?}"),
        }
    }
}

/// A command that writes a report. Each test is `CLASS NAME` and what it holds.
fn report(file: &str, tests: &[(&str, &str)]) -> String {
    let case = |(id, body): &(&str, &str)| {
        let (class, name) = id.split_once(' ').unwrap();
        format!("<testcase classname='{class}' name='{name}'>{body}</testcase>")
    };
    let cases: String = tests.iter().map(case).collect();
    format!("echo \"<testsuite>{cases}</testsuite>\" >{file};")
}

const FAILURE: &str = "<failure/>";

fn failures(seen: &Observation) -> Vec<(&str, Option<bool>)> {
    let tests = seen.tests.iter();
    let attempts =
        tests.flat_map(|test| test.outcomes.iter().map(|one| (&*test.name, one.failed())));
    attempts.collect()
}

#[test]
fn time_cpu_and_memory_include_the_children() {
    assert!(Worker::measuring(Metric::Time).value("sleep 0.05; true") >= 0.05);
    let hungry = "dd if=/dev/zero of=/dev/null bs=300M count=1; true";
    assert!(Worker::measuring(Metric::Cpu).value(hungry) > 0.001);
    assert!(Worker::measuring(Metric::Memory).value(hungry) > 300e6);
}

#[test]
fn a_size_is_that_of_a_file_a_folder_or_a_glob() {
    let build =
        "mkdir -p out/sub; printf 123 >out/a.js; printf 1 >out/.b; printf 12345 >out/sub/c.js";
    for (path, size) in [("out/a.js", 3.0), ("out", 9.0), ("out/**/*.js", 8.0)] {
        assert_eq!(
            Worker::measuring(Metric::Size(path.into())).value(build),
            size
        );
    }
    let reason = Worker::measuring(Metric::Size("app".into())).reason(build);
    assert!(reason.contains("no file app"), "{reason}");
}

#[test]
fn a_run_that_fails_gives_no_number() {
    let mut worker = Worker::measuring(Metric::Pattern(r"took (\d+)".into()));
    assert_eq!(worker.value("echo took 2 min"), 120.0);
    assert!(
        worker
            .reason("echo took 2; exit 1")
            .contains("the probe failed")
    );
    assert!(worker.reason("echo took 2; exit 125").contains("125"));
}

#[test]
fn only_a_result_that_this_run_wrote_is_read() {
    let (file, name) = (Some("out".into()), Some("sum".into()));
    let mut worker = Worker::measuring(Metric::Benchmark { file, name });
    let line = "BenchmarkSum-2 \t100\t 2000000000 ns/op";
    std::fs::write(worker.folder.path().join("out"), line).unwrap();
    for _ in 0..2 {
        assert!(worker.reason("true").contains("wrote no result to out"));
        assert_eq!(worker.value(&format!("echo '{line}' >out")), 2.0);
    }
    let reason = worker.reason(&format!("echo '{}' >out", line.replace("Sum", "Other")));
    assert!(
        test_is_absent(&reason) && reason.contains("BenchmarkOther"),
        "{reason}"
    );
}

#[test]
fn criterion_is_read_from_the_new_estimates_of_the_named_benchmark() {
    let (file, name) = (Some("criterion".into()), Some("parse".into()));
    let mut worker = Worker::measuring(Metric::Benchmark { file, name });
    let script = r#"n=0; for run in load/new parse/base parse/new; do
        n=$((n + 1)); mkdir -p criterion/$run; it="{\"point_estimate\": ${n}e9}"
        echo "{\"mean\": $it, \"median\": $it, \"median_abs_dev\": $it}" >criterion/$run/estimates.json
    done"#;
    assert_eq!(worker.value(script), 3.0);
}

#[test]
fn every_test_has_a_result_and_a_named_one_keeps_its_name() {
    let tests = [
        ("m a", ""),
        ("m b", FAILURE),
        ("m c", "<skipped/>"),
        ("m d", ""),
    ];
    let script = report("r.xml", &tests);
    let (pass, fail) = (Some(false), Some(true));
    let each = Worker::judging(&[]).run(&script).unwrap();
    assert_eq!(
        failures(&each),
        [("m::a", pass), ("m::b", fail), ("m::d", pass), ("m", pass)]
    );
    assert_eq!(each.outcomes[0].failed(), fail);
    let named = Worker::judging(&["d", "z"]).run(&script).unwrap();
    assert_eq!(
        failures(&named),
        [
            ("d", pass),
            ("z", None),
            ("m::a", pass),
            ("m::b", fail),
            ("m", pass)
        ]
    );
    assert_eq!(named.outcomes, [Outcome::Pass]);
}

#[test]
fn a_resolved_name_means_that_test_and_no_other() {
    let mut worker = Worker::judging(&["io.py::save"]);
    let both = report("r.xml", &[("io save", ""), ("plugins.io save", FAILURE)]);
    worker.job.test_ids = worker.run(&both).unwrap().test_ids;
    assert_eq!(worker.job.test_ids["io.py::save"], "io::save");
    let other = report("r.xml", &[("plugins.io save", FAILURE)]);
    assert!(test_is_absent(&worker.reason(&other)));
}

#[test]
fn a_path_may_lose_its_first_folders_only_if_that_names_no_other_file() {
    let mut worker = Worker::judging(&["app/t.py::save"]);
    let script = report("r.xml", &[("t save", "")]);
    assert!(test_is_absent(&worker.reason(&script)));
    let seen = worker.run(&format!("mkdir app; touch app/t.py; {script}"));
    assert_eq!(seen.unwrap().outcomes, [Outcome::Pass]);
    assert!(test_is_absent(
        &worker.reason(&format!("touch t.py; {script}"))
    ));
}

#[test]
fn a_test_that_could_not_be_imported_is_not_absent() {
    let script = report("r.xml", &[(" t", "<error/>")]) + "echo 1 error during collection; exit 2";
    let reason = Worker::judging(&["t.py::a"]).reason(&script);
    assert!(
        reason.contains("does not load") && !test_is_absent(&reason),
        "{reason}"
    );
}

#[test]
fn a_copy_of_a_test_counts_once_and_a_rerun_again() {
    let first = report("a.xml", &[("m a", FAILURE), ("m b", FAILURE)]);
    let second = report("b.xml", &[("m a", FAILURE), ("m b", "")]);
    let seen = Worker::judging(&[]).run(&(first + &second)).unwrap();
    let (pass, fail) = (Some(false), Some(true));
    assert_eq!(
        failures(&seen),
        [("m::a", fail), ("m::b", fail), ("m::b", pass), ("m", pass)]
    );
}

#[test]
fn the_probe_gets_the_open_tests_once_their_names_are_resolved() {
    let mut worker = Worker::judging(&["a", "b"]);
    worker.job.tests = Some(vec!["a".into()]);
    let script = report("r.xml", &[("m a", "")]) + r#"cat "${CULPRIT_TESTS:-/dev/null}" >list"#;
    for expected in ["", "m::a\n"] {
        worker.job.test_ids = worker.run(&script).unwrap().test_ids;
        let list = std::fs::read_to_string(worker.folder.path().join("list"));
        assert_eq!(list.unwrap(), expected);
    }
}

#[test]
fn a_run_without_tests_is_untestable_unless_the_user_says_otherwise() {
    let script = "echo '== no tests ran in 0.01s =='; exit 5";
    let mut worker = Worker::new(ProbeSpec::default());
    assert!(no_test_ran(&worker.reason(script)));
    assert!(no_test_ran(&worker.reason("echo no test ran; exit 125")));
    assert!(!no_test_ran(&worker.reason("exit 125")));
    for (trusts_status, pattern) in [(true, None), (false, Some("no tests".into()))] {
        let mut worker = Worker::new(ProbeSpec {
            trusts_status,
            pattern,
            ..ProbeSpec::default()
        });
        assert_eq!(worker.run(script).unwrap().outcomes[0].failed(), Some(true));
    }
}

#[test]
fn a_replayed_result_is_run_again_or_named() {
    let mut worker = Worker::new(ProbeSpec::default());
    let go = r"case $GOFLAGS in *-count=1) exit 1; esac; printf 'ok  \ta\t(cached)\n'";
    let seen = worker.run(go).unwrap();
    assert_eq!(seen.outcomes[0].failed(), Some(true));
    assert!(seen.warnings[0].contains("GOFLAGS"));
    let seen = worker.run("echo '//a:b (cached) PASSED in 1s'").unwrap();
    assert!(seen.warnings[0].contains("--nocache_test_results"));
}

#[test]
fn go_test_runs_without_its_cache_from_the_start() {
    let mut worker = Worker::new(ProbeSpec::default());
    let seen = worker
        .run("go() { test $GOFLAGS = -count=1; }; go test")
        .unwrap();
    assert_eq!(seen.outcomes, [Outcome::Pass]);
    assert!(seen.warnings.is_empty());
}

#[test]
fn a_large_report_gives_every_result() {
    let mut worker = Worker::judging(&["case_19999"]);
    let case = |n| {
        let failure = "<failure message='assert 1 == 2'>def f():\nE   assert 1 == 2</failure>";
        let body = if n % 40 == 0 { failure } else { "" };
        format!(
            "<testcase classname='tests.m{}' name='case_{n}' time='0.1'>{body}</testcase>",
            n / 50
        )
    };
    let cases: String = (0..20_000).map(case).collect();
    let whole = format!("<testsuite name='all'>{cases}</testsuite>");
    std::fs::write(worker.folder.path().join("whole"), whole).unwrap();
    let seen = worker.run("cp whole r.xml").unwrap();
    let failed = failures(&seen)
        .iter()
        .filter(|it| it.1 == Some(true))
        .count();
    let modules = 401;
    assert_eq!((seen.tests.len(), failed), (20_000 + modules, 500));
}
