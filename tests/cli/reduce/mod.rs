//! `reduce`.

mod commit;
mod config;
mod file;
mod resuming;
mod trace;

use crate::support::{Ran, Sandbox};

/// Runs `reduce` with the words of `line`, a fixed seed, and a shell line as its probe.
fn reduce(sandbox: &Sandbox, line: &str, probe: &str) -> Ran {
    let mut words = vec!["reduce"];
    words.extend(line.split(' '));
    words.extend(["--seed", "1"]);
    if !probe.is_empty() {
        words.extend(["--", probe]);
    }
    sandbox.culprit(&words)
}

/// The numbers from 1 to `last`, one to a line.
fn numbers(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

/// Fails if the candidate has the lines 7 and 31.
const SEVEN_AND_31: &str = "! { grep -qx 7 {} && grep -qx 31 {}; }";
