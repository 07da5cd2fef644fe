//! The shortest command that shows the failure, and the search for its commit.

use std::path::Path;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;

use super::pytest::Listing;
use super::runner::{INPUT_VARIABLE, TestRunner};
use crate::config::{Options, Settings};
use crate::flaky::next_command::{flag_with_value, masked, search_command};
use crate::probe::CommandLine;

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
        let setting = variables.first().map(|_| "env".to_owned()).into_iter();
        let setting = setting.chain(
            variables
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        Ok(shell_words::join(masked(
            setting.chain(words),
            self.settings,
        )))
    }

    /// Its probe still works at commits that lack a polluter, where pytest would stop with an error.
    pub fn next(&self, hangs: bool, victims_limit: Option<f64>) -> Vec<String> {
        let mut carried = vec![
            "env",
            "match",
            "Judging",
            "config",
            "state-dir",
            "confidence",
        ];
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
        search_command(&options, &self.once(), self.settings)
    }

    /// The command that forces the order and judges the victim alone.
    fn once(&self) -> Vec<String> {
        let mut words = ["git", "culprit", "polluter", "--once"]
            .map(String::from)
            .to_vec();
        if let Some((victim, before)) = self.tests.split_last() {
            words.extend(flag_with_value("--test", victim));
            words.extend(
                before
                    .iter()
                    .flat_map(|test| flag_with_value("--after", test)),
            );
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
        let is_pytest = |word: &String| {
            let name = Path::new(word).file_name().unwrap_or_default();
            ["pytest", "pytest.exe", "py.test"]
                .iter()
                .any(|known| name == *known)
        };
        let start = words.iter().position(is_pytest)?;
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
