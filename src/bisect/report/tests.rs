//! Every verdict in every format.

use super::github;
use super::model::*;
use crate::output::{Format, Render, SCHEMA, escape, json};

const VERDICTS: [Verdict; 7] = [
    Verdict::Found,
    Verdict::Ambiguous,
    Verdict::MergeBaseBad,
    Verdict::Untestable,
    Verdict::NoChange,
    Verdict::Inconclusive,
    Verdict::Aborted,
];

const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Json,
    Format::Markdown,
    Format::Html,
    Format::Junit,
];

fn id(digit: char) -> String {
    digit.to_string().repeat(40)
}

/// A result with every part filled in, and `text` wherever other people's text can stand.
fn sample(verdict: Verdict, text: &str) -> Report {
    let text = || text.to_owned();
    let commit = |digit, failures, mark, position| TestedCommit {
        id: id(digit),
        runs: 21,
        failures,
        skips: 1,
        mark,
        subject: text(),
        position,
        skip_reason: Some(text()),
        ..TestedCommit::default()
    };
    let candidate = |digit, probability| Candidate {
        id: id(digit),
        subject: text(),
        probability,
    };
    let log = || {
        Some(LogSample {
            status: None,
            commit: id('b'),
            run: 3,
            text: text(),
        })
    };
    let culprit = Culprit {
        id: id('b'),
        subject: text(),
        author: text(),
        date: "2024-05-06T07:08:09+02:00".into(),
        body: text(),
        parents: vec![id('a')],
        diffstat: text(),
        ..Culprit::default()
    };
    Report {
        schema: SCHEMA,
        verdict,
        confidence: 0.95,
        deterministic: false,
        culprit: (verdict == Verdict::Found).then_some(culprit),
        merges: vec![Merge {
            id: id('d'),
            subject: text(),
            pull_request: Some(12),
            pull_request_url: Some("https://example.com/pull/12".into()),
        }],
        candidates: vec![candidate('b', 0.99), candidate('c', 0.01)],
        rates: Rates {
            old: Rate {
                runs: 20,
                failures: 0,
                low: 0.0,
                high: 0.14,
            },
            new: Rate {
                runs: 20,
                failures: 9,
                low: 0.25,
                high: 0.66,
            },
        },
        commits: vec![
            commit('a', 0, Mark::Good, 0.4),
            commit('b', 9, Mark::Bad, 0.5),
        ],
        runs: 42,
        builds: 2,
        seconds: 75.0,
        warnings: vec![text()],
        notes: vec![text()],
        adapted: vec![text()],
        range: Range {
            old: vec![id('0')],
            new: id('f'),
            suspects: 64,
            ..Range::default()
        },
        command: Some(text()),
        reproduce: Some(text()),
        profile: vec![0.0, 1.0, 0.0],
        steps: vec![Step {
            runs: 1,
            position: 0.5,
            failed: Some(true),
            suspects_left: 30,
            ..Step::default()
        }],
        failing_log: log(),
        passing_log: log(),
        next: None,
        explanation: vec![Experiment {
            step: "reduce".into(),
            hypothesis: text(),
            experiment: text(),
            result: text(),
            ran: true,
            detail: Some(text()),
        }],
        ..Report::default()
    }
}

const FOR_PEOPLE: [Format; 4] = [Format::Text, Format::Markdown, Format::Html, Format::Junit];

fn confirmation(kind: ConfirmationKind) -> Option<Confirmation> {
    let runs = |failures, runs| Runs { runs, failures };
    Some(Confirmation {
        kind,
        tosses: 5,
        culprit: runs(7, 8),
        parent: runs(0, 6),
    })
}

fn metric(before: f64, after: f64, unit: &str, spread: f64) -> Metric {
    let level = |median| Level {
        runs: 3,
        median: Some(median),
    };
    let ratio = (before > 0.0).then(|| after / before);
    Metric {
        name: "time".into(),
        unit: unit.into(),
        parent: level(before),
        culprit: level(after),
        ratio,
        low: ratio.map(|ratio| ratio / spread),
        high: ratio.map(|ratio| ratio * spread),
        share: Some(0.6),
        ..Metric::default()
    }
}

fn slowdown(text: &str) -> Report {
    let mut report = sample(Verdict::Found, text);
    report.metric = Some(Metric {
        name: text.into(),
        ..metric(0.41, 0.53, "s", 1.06)
    });
    report.commits[0].values = vec![0.40, 0.41, 0.42, 0.41, 0.40, 0.41];
    report.commits[1].values = vec![0.52, 0.53, 0.53, 0.54, 9.0];
    report
}

/// The commit `b` breaks one test and `c` two. A fourth was flaky all along.
fn nightly(text: &str) -> Report {
    let mut report = sample(Verdict::Found, text);
    let blame = |digit, tests: &[&str]| Blame {
        commit: Culprit {
            id: id(digit),
            pull_request: Some(7),
            ..report.culprit.clone().unwrap()
        },
        tests: tests.iter().map(|name| format!("{name} {text}")).collect(),
        confirmation: confirmation(ConfirmationKind::Runs),
        ..Blame::default()
    };
    let test = |name, culprit: Option<char>, failures: [u64; 2]| TestVerdict {
        name: format!("{name} {text}"),
        verdict: culprit.map_or(Verdict::NoChange, |_| Verdict::Found),
        culprit: culprit.map(id),
        note: Some(text.into()),
        commits: failures.map(|failures| Runs { runs: 4, failures }).into(),
        ..TestVerdict::default()
    };
    report.culprits = vec![blame('b', &["eof"]), blame('c', &["bom", "crlf"])];
    report.tests = Some(vec![
        test("net", None, [1, 2]),
        test("eof", Some('b'), [0, 4]),
        test("bom", Some('c'), [0, 0]),
        test("crlf", Some('c'), [0, 0]),
    ]);
    report
}

#[track_caller]
fn every_format_says(report: &Report, words: &str) {
    for shown in FOR_PEOPLE.map(|format| report.render(format)) {
        assert!(shown.contains(words), "no {words:?} in {shown}");
    }
}

#[test]
fn a_confidence_says_what_it_holds_against() {
    let mut report = sample(Verdict::Found, "text");
    every_format_says(&report, "provided that runs are independent");
    report.confirmation = confirmation(ConfirmationKind::Runs);
    let proof = "In 14 runs in random order, it failed 7 of 8 and its parent 0 of 6.";
    every_format_says(&report, proof);
    every_format_says(
        &report,
        "drift or a bad worker, but not with builds that differ by luck",
    );
    report.confirmation = confirmation(ConfirmationKind::Builds);
    every_format_says(&report, "or builds that differ by luck");
}

#[test]
fn an_early_stop_claims_no_confidence() {
    let mut report = sample(Verdict::NoChange, "text");
    report.stopped_early = Some("Both ends fail alike.".into());
    every_format_says(&report, "Both ends fail alike.");
    for shown in FOR_PEOPLE.map(|format| report.render(format)) {
        assert!(
            !shown.contains("95%") && !shown.contains("failure rate"),
            "{shown}"
        );
    }
    assert!(report.render(Format::Junit).contains("<error "));
}

#[test]
fn the_runs_add_up() {
    let mut report = sample(Verdict::NoChange, "text");
    (report.runs, report.explaining_runs) = (50, 8);
    every_format_says(&report, "and 2 gave no result that counts");
    (report.rates.old.runs, report.rates.new.failures) = (15, 8);
    let text = report.render(Format::Text);
    assert!(
        text.contains("All other runs:      1 of 5 runs failed"),
        "{text}"
    );
}

#[test]
fn only_an_ambiguous_verdict_names_an_unlikely_candidate() {
    for verdict in [Verdict::Inconclusive, Verdict::Ambiguous] {
        let mut report = sample(verdict, "text");
        report.candidates[1].probability = 0.0009;
        let is_named = report.render(Format::Markdown).contains("ccccccccc");
        assert_eq!(is_named, verdict == Verdict::Ambiguous);
    }
}

#[test]
fn a_chart_has_room_for_a_rare_failure() {
    let mut report = sample(Verdict::Found, "text");
    let rate = |failures, high| Rate {
        runs: 1000,
        failures,
        low: 0.0,
        high,
    };
    (report.rates.old, report.rates.new) = (rate(0, 0.003), rate(30, 0.042));
    let page = report.render(Format::Html);
    assert!(
        page.contains(r#"cx="60.00%""#) && page.contains("≥5%"),
        "{page}"
    );
}

#[test]
fn a_step_of_a_number_reads_in_its_direction() {
    let steps = [
        (
            metric(0.53, 0.41, "s", 1.06),
            "1.29× faster (1.22 to 1.37): 530 ms, then 410 ms",
        ),
        (
            metric(10240.0, 10252.0, "B", 1.0),
            "1.0012× larger: 10.00 KiB, then 10.01 KiB",
        ),
        (
            metric(900.0, 450.0, "ops", 1.0),
            "2.00× lower: 900 ops, then 450 ops",
        ),
        (metric(0.0, 3.0, "", 1.0), "0, then 3"),
        (
            metric(0.41, 0.42, "s", 1.06),
            "1.024× slower (0.966 to 1.086): 410 ms, then 420 ms",
        ),
    ];
    for (metric, words) in steps {
        assert_eq!(metric.change().unwrap(), words);
    }
    let unclear = metric(0.41, 0.42, "s", 1.06).difference().unwrap();
    assert_eq!(unclear, "410 ms, then 420 ms, which is within the noise");
    let report = slowdown("time");
    let step = "1.29× slower (1.22 to 1.37): 410 ms, then 530 ms";
    every_format_says(&report, step);
    every_format_says(&report, "60% of the whole difference");
    assert!(github::annotations(&report).contains(step));
    assert!(github::outputs(&report).contains("\nmetric-after=0.53\n"));
}

#[test]
fn an_outlier_does_not_flatten_the_plot() {
    let text = slowdown("time").render(Format::Text);
    let rows = "  aaaaaaaaa    6 runs     410 ms  │ · ●  ·                               │
  bbbbbbbbb    5 runs     530 ms  │                               ·  ● ·›│ ← step
";
    assert!(text.contains(rows), "{text}");
}

#[test]
fn a_long_plot_keeps_the_step_and_counts_what_it_leaves_out() {
    let mut report = slowdown("time");
    let other = TestedCommit {
        id: id('e'),
        ..report.commits[1].clone()
    };
    report.commits.extend(vec![other; 38]);
    let text = report.render(Format::Text);
    assert_eq!(text.lines().filter(|line| line.contains('│')).count(), 22);
    assert!(
        text.contains("← step") && text.contains("and 18 more"),
        "{text}"
    );
}

#[test]
fn several_tests_are_listed_by_culprit() {
    let report = nightly("x");
    for shown in FOR_PEOPLE.map(|format| report.render(format)) {
        let parts = [
            "Traced 3 of 4 tests to 2 commits",
            "ccccccccc breaks 2 tests",
            "crlf x",
            "bbbbbbbbb breaks 1 test",
            "1 test with no culprit",
            "net x",
        ];
        let places = parts.map(|part| shown.find(part));
        assert!(places[0].is_some() && places.is_sorted(), "{shown}");
    }
    let framed = r#"<td class="fail" title="4 of 4 runs failed" data-culprit>"#;
    assert!(report.render(Format::Html).contains(framed));
    let junit = report.render(Format::Junit);
    assert!(junit.contains(r#"name="eof x"><failure message="bbbbbbbbb breaks 1 test"#));
    assert!(junit.contains(r#"name="net x"><system-out>no-change"#));
    let error = format!("::error title=git-culprit::{} breaks 2 tests", id('c'));
    assert!(github::annotations(&report).contains(&error));
}

#[test]
fn several_steps_are_listed_oldest_first_with_their_directions() {
    let mut report = nightly("x");
    report.tests = None;
    report.culprits.iter_mut().for_each(|it| it.tests.clear());
    report.culprits[1].direction = Direction::Fix;
    every_format_says(&report, "Found 2 commits at which the failure rate moves");
    every_format_says(&report, "bbbbbbbbb is a regression");
    every_format_says(&report, "ccccccccc is a fix");
    assert!(!report.render(Format::Markdown).contains("| good |"));
    report.culprits.remove(0);
    every_format_says(&report, "is the first fixed commit");
}

#[test]
fn a_verdict_opens_with_the_words_of_git_bisect() {
    let (b, c) = (id('b'), id('c'));
    let opens = |report: &Report, words: String| {
        let text = report.render(Format::Text);
        assert!(text.starts_with(&words), "{text}");
    };
    let mut found = sample(Verdict::Found, "text");
    opens(
        &found,
        format!("{b} is the first bad commit\ncommit {b}\nAuthor: text\n"),
    );
    found.range.fix = true;
    opens(&found, format!("{b} is the first fixed commit\n"));
    found.range.term = Some("slow".into());
    opens(&found, format!("{b} is the first slow commit\n"));
    opens(
        &sample(Verdict::Ambiguous, "text"),
        format!(
            "There are only 'skip'ped commits left to test.\n\
             The first bad commit could be any of:\n{b}\n{c}\nWe cannot bisect more!\n"
        ),
    );
    opens(
        &sample(Verdict::MergeBaseBad, "text"),
        format!("The merge base {b} is bad.\n"),
    );
}

#[test]
fn only_a_found_commit_is_blamed_and_a_pull_request_is_always_named() {
    for verdict in VERDICTS {
        for format in FOR_PEOPLE {
            let shown = sample(verdict, "text").render(format);
            assert_eq!(
                shown.contains("is the first bad"),
                verdict == Verdict::Found,
                "{shown}"
            );
            assert!(shown.contains("https://example.com/pull/12"), "{shown}");
        }
    }
}

#[test]
fn an_empty_result_renders_without_stray_numbers() {
    for verdict in VERDICTS {
        let report = Report {
            verdict,
            profile: vec![0.0],
            steps: vec![Step::default()],
            commits: vec![TestedCommit::default()],
            ..Report::default()
        };
        for format in FORMATS {
            let shown = report.render(format);
            assert!(!shown.contains("NaN") && !shown.contains("inf%"), "{shown}");
        }
    }
}

#[test]
fn hostile_text_stays_text() {
    let hostile = "::a::\x1b]0;t\x07\0 ##[b] \"><script>]]>\r::c::\n```\n</pre>\n  ::d::\u{9b}";
    let plain = VERDICTS.map(|verdict| sample(verdict, hostile));
    for report in plain
        .into_iter()
        .chain([slowdown(hostile), nightly(hostile)])
    {
        for format in FORMATS {
            let shown = report.render(format);
            assert!(
                !shown.contains(escape::is_hazard) && !shown.contains("##["),
                "{shown}"
            );
            assert!(
                !shown.lines().any(|line| line.trim().starts_with("::")),
                "{shown}"
            );
            let is_markup = !matches!(format, Format::Text | Format::Json);
            assert!(shown.contains(if is_markup {
                "&lt;script&gt;"
            } else {
                "<script>"
            }));
            assert!(!(is_markup && shown.contains("<script")), "{shown}");
        }
        assert_eq!(
            serde_json::from_str::<Report>(&json::render(&report)).unwrap(),
            report
        );
        assert_eq!(
            crate::formats::junit::parse(report.render(Format::Junit).as_bytes())
                .unwrap()
                .len(),
            1 + report.tests.as_ref().map_or(2, Vec::len)
        );
        assert_eq!(github::outputs(&report).lines().count(), 15);
        let annotations = github::annotations(&report);
        assert_eq!(annotations.lines().count(), 1 + report.culprits.len());
    }
}

#[test]
fn text_shows_the_start_of_a_long_message_and_diffstat_with_its_totals() {
    let numbered = |word| String::from_iter((1..=40).map(|n| format!("{word} {n}.\n")));
    let mut report = sample(Verdict::Found, "short");
    let culprit = report.culprit.as_mut().unwrap();
    (culprit.body, culprit.diffstat) = (numbered("said"), numbered("file"));
    let text = report.render(Format::Text);
    for shown in ["said 15.\n    ...\n", "file 15.\n ...\nfile 40.\n"] {
        assert!(text.contains(shown), "{text}");
    }
    assert!(!text.contains("said 16.") && report.render(Format::Json).contains("said 40."));
}

#[test]
fn markdown_of_a_large_search_fits_a_comment() {
    let mut report = sample(Verdict::Ambiguous, &"long ".repeat(2000));
    report.commits = vec![report.commits[0].clone(); 100];
    report.candidates = vec![report.candidates[0].clone(); 100];
    assert!(report.render(Format::Markdown).chars().count() < 65_536);
}
