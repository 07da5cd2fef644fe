//! `flaky`, `polluter`, and searches under a condition.

mod measuring;
mod other_runners;
mod pytest;
#[cfg(target_os = "linux")]
mod stress;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, Ran, Sandbox};

/// A command for which `git culprit` is the binary under test.
fn installed(sandbox: &Sandbox, program: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let ours = Path::new(BINARY).parent().map(Path::to_owned);
    let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&path)));
    let mut command = sandbox.command(program);
    command.env("PATH", path.unwrap());
    command
}

fn words(list: &Value) -> Vec<&str> {
    let words = list.as_array().unwrap().iter();
    words.map(|word| word.as_str().unwrap()).collect()
}

/// Runs the search that a result names as the next, with further flags.
fn run_next(sandbox: &Sandbox, result: &Value, flags: &[&str]) -> Ran {
    let next = words(&result["next"]);
    assert_eq!(next[..3], ["git", "culprit", "run"]);
    let mut command = installed(sandbox, "git");
    command.args(&next[1..3]).args(["--json", "--seed=1"]);
    Ran::of(command.args(flags).args(&next[3..]))
}

fn reproduce(sandbox: &Sandbox, result: &Value) -> Ran {
    let line = result["reproduce"].as_str().unwrap();
    Ran::of(installed(sandbox, "sh").args(["-c", line]))
}
