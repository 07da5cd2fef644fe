//! Guessing from hints: the `suspects` command, and searches that start from its guess.

mod ranking;
mod searching;

use crate::support::{Ran, Sandbox};

/// How many commits follow the first.
const COMMITS: usize = 64;

/// A word that only commit `n` has.
fn topic(n: usize) -> String {
    let letter = |n: usize| char::from(b'a' + (n % 26) as u8);
    format!("zo{}{}rk", letter(n / 26), letter(n))
}

/// A line of commits, and their ids. Commit `n` adds the function `read_TOPIC` to `src/TOPIC.py`,
/// and `culprit` also makes the file `bug`.
fn project(culprit: usize) -> (Sandbox, Vec<String>) {
    let commits = (0..=COMMITS).map(|n| {
        let topic = topic(n);
        let source = format!("def read_{topic}(text):\n    return text\n");
        let mut files = vec![(format!("src/{topic}.py"), source)];
        if n == culprit {
            files.push(("bug".into(), String::new()));
        }
        files
    });
    history(commits)
}

/// A line of commits with nothing in their messages, each of which writes some files.
fn history(commits: impl Iterator<Item = Vec<(String, String)>>) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let mut stream = String::new();
    for (n, files) in commits.enumerate() {
        let time = 1_700_000_000 + n;
        stream += &format!("commit refs/heads/main\ncommitter T <t@example.com> {time} +0000\n");
        stream += &format!("data <<END\nChange {n}\nEND\n");
        for (path, text) in files {
            stream += &format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
        }
    }
    std::fs::write(sandbox.outside("stream"), stream).unwrap();
    let stream = std::fs::File::open(sandbox.outside("stream")).unwrap();
    let mut import = sandbox.command("git");
    Ran::of(import.args(["fast-import", "--quiet"]).stdin(stream)).expect(0);
    sandbox.git(&["reset", "-q", "--hard"]);
    let ids = sandbox.git(&["rev-list", "--reverse", "HEAD"]);
    (sandbox, ids.lines().map(str::to_owned).collect())
}
