//! Choosing how to gather the coverage of a test command.

use anyhow::{Result, bail};

use super::tools::{TestCommand, ToolRunner, is_cargo_test, is_pytest, split};
use super::{cargo, pytest};
use crate::locate::Spectrum;
use crate::output::Context;
use crate::sys::scratch::Scratch;

impl TestCommand<'_> {
    pub fn gather(&self, context: &mut Context) -> Result<Spectrum> {
        let (words, scratch) = (split(self.words), Scratch::new()?);
        let mut tools = ToolRunner {
            tests: self,
            context,
            scratch: scratch.path(),
        };
        if is_cargo_test(&words) {
            cargo::gather(&mut tools, &words)
        } else if words.iter().any(|word| is_pytest(word)) {
            pytest::gather(&mut tools, &words)
        } else {
            bail!(
                "locate can gather coverage from `pytest` and `cargo test`, not from `{}`. Run \
                 each test with coverage yourself, and pass the results with --coverage and --junit",
                shell_words::join(&words)
            )
        }
    }
}
