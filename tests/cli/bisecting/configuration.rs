//! `bisect.toml`, and bad usage.

use crate::support::{STEADY, Sandbox};

const EXAMPLE: &str = include_str!("../../../bisect.toml.example");

#[test]
fn named_probes_have_their_own_settings_and_flags_win() {
    let (mut repo, ids) = Sandbox::line(12, 5);
    let file = format!(
        "\u{feff}good = '{}'\r\nconfidence = '99%'\r\nprobe = 'bug'\r\n[probes.bug]\r\nrun = '{STEADY}'\r\n\
         [probes.late]\r\nrun = ['sh', '-c', 'test $(cat built) -lt $LIMIT']\r\nbuild = 'cp n built'\r\nenv.LIMIT = '9'\r\n",
        ids[0]
    );
    repo.write("bisect.toml", file);
    assert_eq!(
        repo.culprit(&["run", "--json"]).blames(&ids[5])["confidence"],
        0.99
    );
    repo.dir.pop();
    let late = repo.culprit(&[
        "-C",
        "project",
        "run",
        "--json",
        "--probe",
        "late",
        "--confidence",
        "0.9",
    ]);
    assert_eq!(late.blames(&ids[9])["confidence"], 0.9);
    repo.culprit(&["-C", "project", "run", "--probe", "early"])
        .expect(1)
        .says("bug, late");
}

#[test]
fn the_example_loads_as_it_is_and_with_every_key_switched_on() {
    let switched_on = EXAMPLE.lines().map(|line| {
        line.strip_prefix('#')
            .filter(|rest| !rest.starts_with(' '))
            .unwrap_or(line)
    });
    for text in [
        EXAMPLE.to_owned(),
        switched_on.collect::<Vec<_>>().join("\n"),
    ] {
        let (repo, _) = Sandbox::line(1, 1);
        repo.write("bisect.toml", text);
        repo.culprit(&["status"]).expect(1).says("no search here");
    }
}

#[test]
fn every_flag_of_run_is_a_key_in_the_example() {
    let help = Sandbox::folder()
        .culprit(&["run", "--help"])
        .expect(0)
        .stdout;
    let flags = help
        .lines()
        .filter(|line| !line.starts_with("       "))
        .filter_map(|line| {
            line.trim_start()
                .trim_start_matches("-j, ")
                .strip_prefix("--")?
                .split(' ')
                .next()
        });
    let keys: Vec<&str> = flags
        .filter(|flag| !["color", "config"].contains(flag))
        .collect();
    assert!(keys.len() > 40, "{keys:?}");
    for key in keys {
        let is_key = |line: &str| {
            line.trim_start_matches('#')
                .starts_with(&format!("{key} = "))
        };
        assert!(EXAMPLE.lines().any(is_key), "{key}");
    }
}

#[test]
fn bad_usage_exits_with_1_names_the_cause_and_runs_nothing() {
    let (repo, ids) = Sandbox::line(4, 2);
    let probe = format!("touch '{}'", repo.outside("ran").display());
    let faults: [(&[&str], &str); 10] = [
        (&["--confidence", "95"], "95%"),
        (&["--confidence", "1"], "--deterministic"),
        (&["--min-rate", "0"], "--min-rate"),
        (&["--old-rate", "0.5", "--new-rate", "0.1"], "--find fix"),
        (&["--jobs", "0"], "--jobs"),
        (&["--match", "("], "--match"),
        (&["--bad", "nowhere"], "nowhere"),
        (&["--good", "HEAD"], "good"),
        (&["--report", "out.pdf"], ".html"),
        (&["--no-such-flag"], "--no-such-flag"),
    ];
    for (arguments, cause) in faults {
        let error = repo
            .search(&ids[0], &[arguments, &["--", &probe]].concat())
            .expect(1)
            .json();
        assert!(error["error"].as_str().unwrap().contains(cause), "{error}");
    }
    repo.write("bisect.toml", "\nconfidance = 0.9\n");
    repo.search(&ids[0], &[&probe])
        .expect(1)
        .says("line 2: unknown key `confidance`. Did you mean `confidence`?");
    assert!(!repo.outside("ran").exists());
}

#[test]
fn a_flag_for_a_number_wins_over_another_kind_in_the_file() {
    let (repo, ids) = Sandbox::line(8, 5);
    repo.write("bisect.toml", "metric = 'time'\n");
    let probe = "test -e bug && echo took 90 || echo took 10";
    let result = repo.search(&ids[0], &["--metric-regex", r"took (\d+)", probe]);
    result.blames(&ids[5]);
}
