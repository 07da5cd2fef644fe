use super::{Scratch, assert_fails};
use crate::repo::bisect_log::{self, Label, Log, LogCommand, Terms};
use crate::repo::{BisectSession, Checkout};

fn history() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(r#"for n in 0 1 2 3 4 5 6 7; do echo $n > "it's!"; commit c$n; done"#);
    scratch
}

fn marks(log: &Log) -> Vec<(Label, &str)> {
    let marks = log.entries.iter().filter_map(|entry| match entry {
        LogCommand::Mark(label, id) => Some((*label, id.as_str())),
        LogCommand::Comment(_) => None,
    });
    marks.collect()
}

#[test]
fn a_session_survives_being_logged_by_git_and_replayed_from_our_log() {
    let scratch = history();
    assert_eq!(scratch.repo().bisect_session().unwrap(), None);
    scratch.sh(r#"git bisect start --term-old=very-fast --term-new slow --first-parent --no-checkout HEAD c0 -- "it's!"
        git bisect skip c3; git bisect slow c6"#);
    let session = BisectSession {
        bad: Some(scratch.id("c6")),
        good: vec![scratch.id("c0")],
        skipped: vec![scratch.id("c3")],
        pathspecs: vec!["it's!".into()],
        terms: Terms::new("very-fast", "slow"),
        first_parent: true,
        no_checkout: true,
        started: None,
    };
    let read = |repo: crate::repo::Repo| BisectSession {
        started: None,
        ..repo.bisect_session().unwrap().unwrap()
    };
    assert_eq!(read(scratch.repo()), session);

    let mut log = bisect_log::parse(scratch.sh("git bisect log").as_bytes()).unwrap();
    assert_eq!(marks(&log)[0], (Label::New, scratch.id("c7").as_str()));
    log.entries
        .push(LogCommand::Comment("a subject\ngit bisect slow c1".into()));
    let written = bisect_log::write(&log);
    assert_eq!(
        marks(&bisect_log::parse(written.as_bytes()).unwrap()),
        marks(&log)
    );
    std::fs::write(scratch.top.with_file_name("log"), written).unwrap();
    scratch.sh("git bisect reset; git bisect replay ../log");
    assert_eq!(read(scratch.repo()), session);

    scratch.switch(&mut Checkout::none(&scratch.repo()), "c1");
    assert_eq!(scratch.id("BISECT_HEAD"), scratch.id("c1"));
}

#[test]
fn git_goes_on_from_a_recorded_result() {
    let scratch = history();
    scratch.sh("git bisect start c7 c0");
    let [c2, c3, c5] = ["c2", "c3", "c5"].map(|name| scratch.id(name));
    let marks = [(Label::Old, c2), (Label::New, c5)];
    scratch.repo().record_in_bisect(&marks, Some(&c3)).unwrap();
    assert_eq!(scratch.id("refs/bisect/bad"), c3);
    let replayed = scratch.sh("git bisect log > ../log; git bisect replay ../log");
    assert!(
        replayed.contains(&format!("{c3} is the first")),
        "{replayed}"
    );
}

#[test]
fn logs_of_every_age_read_alike() {
    for log in [
        "git bisect start '--reset-when-found=found' 'b' 'a'\ngit bisect skip s # it's flaky",
        "git-bisect start\ngit-bisect bad b\ngit-bisect good a\ngit-bisect skip s",
        "git bisect start 'b' 'a' '--'\r\n# status: waiting\r\n\r\n  git  bisect\tskip s \r\n",
        "git\u{a0}bisect\u{a0}start\u{a0}'b'\u{a0}'a'\n\x1b[1mgit bisect skip\u{a0}s\x1b[0m",
        "\u{feff}git bisect start\ngit bisect new b\ngit bisect old a\ngit bisect skip s\n",
        "git bisect start x y\ngit bisect start\rgit bisect bad b # why\rgit bisect good a\rgit bisect skip s\r# first 'bad' commit: [b] it's",
    ] {
        let log = bisect_log::parse(log.as_bytes()).unwrap();
        assert_eq!(
            marks(&log),
            [(Label::New, "b"), (Label::Old, "a"), (Label::Skip, "s")]
        );
    }
    for (log, complaint) in [
        ("hello\n", "not a bisect log"),
        (
            "git bisect start\ngit bisect run x\n",
            "line 2 of the log: cannot replay",
        ),
        (
            "git bisect start\ngit bisect bad b\ngit bisect old a",
            "expected start, good, bad",
        ),
        ("git bisect good\n", "names no commit"),
        ("git bisect start 'b\n", "quote"),
    ] {
        assert_fails(bisect_log::parse(log.as_bytes()), complaint);
    }
}

#[test]
fn a_ref_may_hold_an_apostrophe() {
    let log = "git bisect start 'ann'\\''s'\ngit bisect good bob's\ngit bisect skip a'b'c";
    let log = bisect_log::parse(log.as_bytes()).unwrap();
    let expected = [
        (Label::New, "ann's"),
        (Label::Old, "bob's"),
        (Label::Skip, "a'b'c"),
    ];
    assert_eq!(marks(&log), expected);
}
