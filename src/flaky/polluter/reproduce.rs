//! The shortest command that shows the failure, and the search for its commit.

use std::path::Path;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;

use super::pytest::Listing;
use super::runner::{INPUT_VARIABLE, TestRunner};
use crate::config::{Options, Settings};
use crate::flaky::next_command::{NextCommand, flag_with_value};
use crate::probe::CommandLine;
use crate::sys::secrets::shell_command;

/// The flags of `polluter` that the search needs too.
const CARRIED: [&str; 6] = [
    "env",
    "match",
    "Judging",
    "config",
    "state-dir",
    "confidence",
];

pub struct Commands<'a> {
    pub flags: &'a Options,
    pub settings: &'a Settings,
    pub runner: &'a TestRunner,
    /// With the victim last.
    pub tests: Vec<&'a str>,
}

impl Commands<'_> {
    /// A shell command. A list file that it needs is written to `folder`.
    pub fn reproduce(
        &self,
        listing: Option<&Listing>,
        folder: &Path,
        signal: &AtomicUsize,
    ) -> Result<String> {
        let mut variables = self.settings.probe.env.clone();
        let words = match listing {
            Some(listing) => self
                .plain_pytest(listing, signal)
                .unwrap_or_else(|| self.once()),
            None => {
                let path = self.runner.input(&self.tests, None).write_in(folder)?;
                let path = path.display().to_string();
                let command = CommandLine::new(&self.settings.probe.run);
                let command = command.with_input(&path, INPUT_VARIABLE);
                if !command.contains(&path) {
                    variables.push((INPUT_VARIABLE.into(), path));
                }
                command.words().to_vec()
            }
        };
        let mut setting = Vec::from_iter(variables.iter().map(|(name, it)| format!("{name}={it}")));
        if !setting.is_empty() {
            setting.insert(0, "env".into());
        }
        Ok(shell_command([setting, words].concat()))
    }

    /// Its probe still works at commits that lack a polluter, where pytest would stop with an error.
    pub fn next(&self, hangs: bool, victims_limit: Option<f64>) -> NextCommand {
        let mut carried = CARRIED.to_vec();
        if self.settings.probe.junit.is_some() {
            carried.extend(["test", "junit"]);
        }
        let mut options = self.flags.only(&carried);
        if hangs {
            options = options.with("on-timeout", ["fail"]);
            if let Some(limit) = victims_limit {
                options = options.with("timeout", [format!("{}s", limit.ceil())]);
            }
        }
        NextCommand::new(&options, &self.once())
    }

    /// The command that forces the order and judges the victim alone.
    fn once(&self) -> Vec<String> {
        let mut words = Vec::from(["git", "culprit", "polluter", "--once"].map(String::from));
        if let Some((victim, before)) = self.tests.split_last() {
            words.extend(flag_with_value("--test", victim));
            words.extend(before.iter().flat_map(|it| flag_with_value("--after", it)));
        }
        words.push("--".into());
        words.extend(self.settings.probe.run.clone());
        words
    }

    /// pytest with the tests as its arguments, if it would then run just those, in their order.
    fn plain_pytest(&self, listing: &Listing, signal: &AtomicUsize) -> Option<Vec<String>> {
        let mut words = match &self.settings.probe.run[..] {
            [line] if line.contains(|c| ";&|<>$`()*?~#\n".contains(c)) => return None,
            [line] => shell_words::split(line).ok()?,
            words => words.to_vec(),
        };
        // A script might do anything with arguments that it does not expect.
        let start = words.iter().position(|word| is_pytest(word))?;
        for path in &listing.paths {
            let place = words.iter().rposition(|word| word == path);
            words.remove(place.filter(|&place| place > start)?);
        }
        words.extend(listing.flags.clone());
        for test in &self.tests {
            let mut listed = listing.tests.iter().chain(&listing.files);
            words.push(listed.find(|it| it.id == *test)?.argument.clone());
        }
        let listed = self.runner.pytest()?.list(&words, true, signal).ok()?;
        let tests = self.tests.iter().filter(|test| test.contains("::"));
        let is_exact = listed.tests.iter().map(|test| &test.id).eq(tests);
        (is_exact && listed.unreadable.is_empty()).then_some(words)
    }
}

/// Any other program might do anything with arguments that it does not expect.
fn is_pytest(word: &str) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default();
    matches!(name.to_str(), Some("pytest" | "pytest.exe" | "py.test"))
}
