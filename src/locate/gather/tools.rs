//! A test command, and running the programs that gather its coverage.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::output::Context;
use crate::probe::{End, Ran, Tool, run_tool};
use crate::sys::paths::bare_name;
use crate::text::decode;

/// A test command, and where it runs.
pub struct TestCommand<'a> {
    pub words: &'a [String],
    pub dir: &'a Path,
    pub env: &'a [(String, String)],
    /// For pytest as a whole, and for each test of cargo.
    pub timeout: Option<Duration>,
    /// For all of it.
    pub deadline: Option<Instant>,
}

/// A command in quotes is taken apart, unless it needs a shell.
pub fn split(words: &[String]) -> Vec<String> {
    match words {
        [line] if !line.contains([';', '&', '|', '<', '>', '$', '`', '*']) => {
            shell_words::split(line).unwrap_or_else(|_| words.to_vec())
        }
        _ => words.to_vec(),
    }
}

pub fn is_pytest(word: &str) -> bool {
    ["pytest", "pytest-3", "py.test"].contains(&bare_name(word))
}

pub fn is_cargo_test(words: &[String]) -> bool {
    let words = split(words);
    let mut plain = words.iter().filter(|word| !word.starts_with(['-', '+']));
    plain.next().is_some_and(|word| bare_name(word) == "cargo")
        && plain
            .next()
            .is_some_and(|word| word == "test" || word == "t")
}

/// `words` with `options` after the program's own, and so before any `--`.
pub fn with_options(words: &[String], options: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut words = words.to_vec();
    let program = words.iter().position(|word| is_pytest(word)).unwrap_or(0);
    let own = words[program..]
        .iter()
        .take_while(|word| *word != "--")
        .count();
    words.splice(program + own..program + own, options);
    words
}

pub struct ToolRunner<'a, 'b> {
    pub tests: &'a TestCommand<'a>,
    pub context: &'a mut Context<'b>,
    pub scratch: &'a Path,
}

impl ToolRunner<'_, '_> {
    /// A path in the scratch folder.
    pub fn file(&self, name: &str) -> String {
        self.scratch.join(name).to_string_lossy().into_owned()
    }

    fn time_left(&self) -> Option<Duration> {
        let deadline = self.tests.deadline?;
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    pub fn run(
        &self,
        words: &[impl AsRef<str>],
        env: &[(&str, &str)],
        timeout: Option<Duration>,
    ) -> Result<Ran> {
        let argv: Vec<String> = words.iter().map(|word| word.as_ref().into()).collect();
        let own = env.iter().map(|&(name, value)| (name.into(), value.into()));
        let env: Vec<(String, String)> = self.tests.env.iter().cloned().chain(own).collect();
        let ran = run_tool(&Tool {
            argv: &argv,
            dir: self.tests.dir,
            env: &env,
            log: &self.scratch.join("output.log"),
            timeout: timeout.into_iter().chain(self.time_left()).min(),
            signal: self.context.signal,
        })?;
        if ran.end == End::Stopped || self.time_left() == Some(Duration::ZERO) {
            bail!("interrupted");
        }
        Ok(ran)
    }

    /// The standard output of a program that must succeed. `complaint` starts the error.
    pub fn answer(&self, words: &[impl AsRef<str>], complaint: &str) -> Result<String> {
        let (ran, answer) = self.capture(words, &[])?;
        ensure!(ran.succeeded(), "{complaint}:{}", ran.tail());
        Ok(answer)
    }

    /// Runs a program whose standard output is data, which a log would cut short.
    pub fn capture(
        &self,
        words: &[impl AsRef<str>],
        env: &[(&str, &str)],
    ) -> Result<(Ran, String)> {
        let file = self.file("stdout");
        let shell = ["sh", "-c", r#"exec "$@" >"$0""#, &file];
        let words = Vec::from_iter(shell.into_iter().chain(words.iter().map(AsRef::as_ref)));
        let output = self.run(&words, env, None)?;
        Ok((output, decode(&std::fs::read(&file)?).into_owned()))
    }
}
