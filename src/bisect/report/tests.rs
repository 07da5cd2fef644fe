//! Every verdict in every format.

use super::*;
use crate::output::{Format, SCHEMA, escape, json};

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

#[test]
fn a_verdict_opens_with_the_words_of_git_bisect() {
    let (b, c) = (id('b'), id('c'));
    let opens = |report: &Report, words: String| {
        let text = text::render(report);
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
        for format in [Format::Text, Format::Markdown, Format::Html, Format::Junit] {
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
    for report in VERDICTS.map(|verdict| sample(verdict, hostile)) {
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
            crate::formats::junit::parse(junit::render(&report).as_bytes())
                .unwrap()
                .len(),
            3
        );
        assert_eq!(github::outputs(&report).lines().count(), 7);
        assert_eq!(github::annotation(&report).lines().count(), 1);
    }
}

#[test]
fn markdown_of_a_large_search_fits_a_comment() {
    let mut report = sample(Verdict::Ambiguous, &"long ".repeat(2000));
    report.commits = vec![report.commits[0].clone(); 100];
    report.candidates = vec![report.candidates[0].clone(); 100];
    assert!(markdown::render(&report).chars().count() < 65_536);
}
