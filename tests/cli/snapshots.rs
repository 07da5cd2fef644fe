//! What people and scripts read, word for word. `cargo insta review` accepts a change.

use crate::support::{STEADY, Sandbox, flaky};

/// The stored search as text, JSON and Markdown, less what differs between two runs of a test.
fn snapshot(name: &str, repo: &Sandbox) {
    let render = |format| repo.culprit(&["report", "--format", format]).expect(0);
    let formats = ["text", "json", "markdown"].map(|format| render(format).stdout);
    let all = formats.join("\n~~~~\n");
    let all = all.replace(repo.dir.to_str().unwrap(), "[repository]");
    let filters = vec![
        (r#""seconds": [0-9.e-]+"#, r#""seconds": [time]"#),
        (r"\b(\d+m )?\d+(\.\d+)?m?s\b", "[time]"),
        // The last digits depend on the machine's maths library.
        (r"(\d\.\d{4})\d+", "$1"),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true }, {
        insta::assert_snapshot!(name, all);
    });
}

#[test]
fn help() {
    let folder = Sandbox::folder();
    let commands = "run resume demo start pass status replay reset simulate report locate init \
                    probes reduce/file reduce/commit reduce/config reduce/trace";
    let mut all = folder.culprit(&["--help"]).expect(0).stdout;
    for command in commands.split_whitespace() {
        let words: Vec<&str> = command.split('/').chain(["--help"]).collect();
        all += "\n~~~~\n";
        all += &folder.culprit(&words).expect(0).stdout;
    }
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(all) });
}

#[test]
fn each_verdict() {
    let (repo, ids) = Sandbox::line(8, 5);
    let (often, alike) = (flaky(0, 70), flaky(50, 50));
    let skips = format!("test $(cat n) != 4 || exit 125; {STEADY}");
    let searches: [(&str, i32, &[&str]); 6] = [
        ("found", 0, &[&often]),
        ("ambiguous", 2, &[&skips]),
        ("untestable", 4, &["exit 125"]),
        ("no-change", 5, &["--min-rate", "60%", &alike]),
        ("inconclusive", 6, &["--max-runs", "2", STEADY]),
        ("aborted", 7, &["exit 255"]),
    ];
    for (name, status, arguments) in searches {
        repo.search(&ids[0], arguments).expect(status);
        snapshot(name, &repo);
    }
}

#[test]
fn a_bad_merge_base() {
    let repo = Sandbox::new();
    let ids = repo.import(&[vec![], vec![0], vec![1], vec![1], vec![3]], 1);
    repo.search(&ids[2], &["test $(cat n) = 2"]).expect(3);
    snapshot("merge-base-bad", &repo);
}
