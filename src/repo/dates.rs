//! Ends of a range that are given as a time: a date, "2 weeks ago" or `main@{2 weeks ago}`.

use anyhow::{Context, Result, bail};
use regex::regex;

use super::repository::Repo;

/// Which end of a range a name stands for. A day counts whole, so the range errs on the wide side.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Old,
    New,
}

impl Repo {
    /// The commit that `name` names, or that `branch` was at by the time that it names.
    pub fn resolve_end(&self, name: &str, end: End, branch: &str) -> Result<String> {
        if let Some(found) = regex!(r"^(.*)@\{(.+)\}$").captures(name)
            && is_time(&found[2])
        {
            let branch = if found[1].is_empty() {
                "HEAD"
            } else {
                &found[1]
            };
            let time = self.seconds_of(&found[2], end)?;
            if !self.reflog_reaches(branch, time) {
                return self.commit_at(branch, time, name);
            }
        }
        match self.resolve(name) {
            Err(_) if is_time(name) => self.commit_at(branch, self.seconds_of(name, end)?, name),
            resolved => resolved,
        }
    }

    /// The time that `name` means, in seconds, if it is written as one. A day is taken at its end.
    pub fn time_named(&self, name: &str) -> Result<Option<i64>> {
        let time = is_time(name).then(|| self.seconds_of(name, End::New));
        time.transpose()
    }

    /// git reads the time, so that it means what it does in `git log --before`.
    fn seconds_of(&self, time: &str, end: End) -> Result<i64> {
        let is_whole_day = !regex!(r"(?i)\d:\d|ago|last|noon|now|\d ?[ap]m").is_match(time);
        let hour = match end {
            _ if !is_whole_day => "",
            End::Old => " 00:00:00",
            End::New => " 23:59:59",
        };
        // git counts in words, but has no "a".
        let counted = regex!(r"(?i)\ban?\b").replace_all(time, "1");
        let question = ["rev-parse", &format!("--before={counted}{hour}")];
        let answer = self.git.run(question).text()?;
        let seconds = answer.trim().trim_start_matches("--min-age=").parse();
        seconds.with_context(|| format!("cannot read '{time}' as a time. Write it as 2025-03-14"))
    }

    /// In a new clone the reflog begins today, and git would answer with today's commit.
    fn reflog_reaches(&self, branch: &str, time: i64) -> bool {
        let list = ["log", "--walk-reflogs", "--date=unix", "--format=%gd"];
        let entries = self.git.run(list).args(["--end-of-options", branch, "--"]);
        let oldest = entries
            .lines()
            .unwrap_or_default()
            .pop()
            .unwrap_or_default();
        let seconds = regex!(r"\{(\d+)\}$").captures(&oldest);
        seconds.is_some_and(|found| found[1].parse().is_ok_and(|since: i64| since <= time))
    }

    /// Only first parents count: a commit on another branch was not yet merged by its own date.
    fn commit_at(&self, branch: &str, time: i64, name: &str) -> Result<String> {
        let tip = self.resolve(branch)?;
        let before = format!("--min-age={time}");
        let newest = ["rev-list", "--first-parent", "-1", &before, &tip];
        if let Some(id) = self.git.run(newest).lines()?.pop() {
            return Ok(id);
        }
        if self.is_shallow() {
            let command = self.deepen_command();
            bail!("this shallow clone does not go back to '{name}'; `{command}` fetches the rest");
        }
        let root = self.first_parents(&tip)?.pop();
        Ok(root.unwrap_or(tip))
    }
}

/// git takes any text for some time, so a mistyped tag would name a commit. These forms are meant.
fn is_time(text: &str) -> bool {
    let time = regex!(
        r"(?xi) ^ (
            \d{4}[-/]\d\d?[-/]\d\d? ([T\ ]\d\d?:\d\d.*)?
            | ((\d+|an?|one|two|three|four|five|six|seven|eight|nine|ten)
               [\ .](second|minute|hour|day|week|month|year)s?[\ .])+ ago
            | yesterday | last[\ .](week|month|year) | (last[\ .])?(mon|tues|wednes|thurs|fri|satur|sun)day
            | (\d\d?\ )? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \ \d[\d,\ ]*
        ) $"
    );
    time.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::is_time;

    #[test]
    fn times_are_told_from_names() {
        for time in [
            "2025-03-14",
            "2025-03-14T10:00:00Z",
            "2.weeks.ago",
            "last Friday",
            "3 March 2025",
        ] {
            assert!(is_time(time), "{time}");
        }
        for name in [
            "v1.2.3",
            "2025.3",
            "3",
            "upstream",
            "-1",
            "marketing",
            "release-2025-03-14",
        ] {
            assert!(!is_time(name), "{name}");
        }
    }
}
