//! Carrying a test back to older commits.

mod choosing;
mod languages;
mod other_cases;
mod same_test;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// The commit of [`taxi`] that makes a ride dearer, which is the bug.
const CULPRIT: usize = 2;

/// The commit that adds tips, and their test.
const TIPS: usize = 4;

/// Commits 0 to 6. `write` is told each one's number, its price of a kilometre, and whether it
/// has tips.
fn taxi(write: impl Fn(&Sandbox, usize, usize, bool)) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "__pycache__\ntarget\nCargo.lock\n");
    let commit = |n: usize| {
        sandbox.write("n", n.to_string());
        write(&sandbox, n, if n < CULPRIT { 3 } else { 4 }, n >= TIPS);
        sandbox.commit(&format!("commit {n}"))
    };
    let ids = (0..7).map(commit).collect();
    (sandbox, ids)
}

/// `text` without the lines that mention tips, unless the commit has those.
fn with_tips(has_tips: bool, text: &str) -> String {
    let lines = text
        .lines()
        .filter(|line| has_tips || !line.contains("tip"));
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn write_python(sandbox: &Sandbox, price: usize, has_tips: bool) {
    let code = format!("def fare(km): return {price} * km\ndef tip(n): return 1\n");
    sandbox.write("taxi.py", with_tips(has_tips, &code));
}

const TESTS: &str = "import unittest
from taxi import fare
from taxi import tip

class Fares(unittest.TestCase):
    def test_free(self): self.assertEqual(fare(0), 0)
    def test_tip(self): self.assertEqual(tip(9), 1)
";

const SHORT_RIDE: &str = "    def test_short(self): self.assertEqual(fare(2), 6)\n";

fn python_taxi() -> (Sandbox, Vec<String>) {
    taxi(|sandbox, _, price, has_tips| {
        write_python(sandbox, price, has_tips);
        sandbox.write("test_taxi.py", with_tips(has_tips, TESTS));
    })
}

fn edit(sandbox: &Sandbox, path: &str, from: &str, to: &str) {
    let text = sandbox.read(path);
    assert!(text.contains(from));
    sandbox.write(path, text.replace(from, to));
}

fn search(sandbox: &Sandbox, ids: &[String], arguments: &[&str]) -> Ran {
    let options = ["--deterministic", "--max-runs", "30"];
    let mut command = sandbox.search_command(&ids[0], &[&options, arguments].concat());
    Ran::of(command.env("PYTHONDONTWRITEBYTECODE", "1"))
}

/// The sentences that list what was carried, one to a line.
fn adapted(result: &Value) -> String {
    let list = result["adapted"].as_array().unwrap().iter();
    Vec::from_iter(list.map(|it| it.as_str().unwrap())).join("\n")
}
