//! A `git bisect` that the user has in progress.

use std::io::Write;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::bisect_log::{self, Label, LogCommand, Terms};
use super::repository::Repo;
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BisectSession {
    pub bad: Option<String>,
    pub good: Vec<String>,
    pub skipped: Vec<String>,
    /// Fit for [`Repo::touching`], wherever the user stands.
    pub pathspecs: Vec<String>,
    pub terms: Terms,
    pub first_parent: bool,
    pub no_checkout: bool,
    pub started: Option<SystemTime>,
}

impl Repo {
    pub fn bisect_session(&self) -> Result<Option<BisectSession>> {
        if !self.is_bisecting() {
            return Ok(None);
        }
        let read = |name: &str| {
            let bytes = std::fs::read(self.git.dir().join(name)).unwrap_or_default();
            text::decode(&bytes).into_owned()
        };
        let terms = match read("BISECT_TERMS").lines().collect::<Vec<_>>()[..] {
            [new, old, ..] => Terms::new(old, new),
            _ => Terms::default(),
        };
        let names = shell_words::split(&read("BISECT_NAMES"))
            .context("git's list of paths to bisect is damaged. Run `git bisect start` again")?;
        let pathspecs = names.iter().filter(|name| *name != "--");
        let start = self.git.dir().join("BISECT_START").metadata();
        let mut session = BisectSession {
            started: start.and_then(|file| file.modified()).ok(),
            pathspecs: pathspecs.map(|name| self.pathspec_from_top(name)).collect(),
            first_parent: self.git.dir().join("BISECT_FIRST_PARENT").exists(),
            no_checkout: self.git.object_id("BISECT_HEAD").is_some(),
            terms,
            ..BisectSession::default()
        };
        let format = "--format=%(objectname) %(refname:lstrip=2)";
        let refs = self.git.run(["for-each-ref", format, "refs/bisect/"]);
        for line in refs.lines()? {
            let (id, name) = line.split_once(' ').unwrap_or_default();
            let is = |term: &str| name.rsplit_once('-').is_some_and(|(word, _)| word == term);
            if name == session.terms.new {
                session.bad = Some(self.resolve(id)?);
            } else if is(&session.terms.old) {
                session.good.push(self.resolve(id)?);
            } else if is("skip") {
                session.skipped.push(self.resolve(id)?);
            }
        }
        Ok(Some(session))
    }

    /// Adds marks to the session, as `git bisect good` and the like would, but checks nothing out.
    /// The last commit marked new, or else the culprit, becomes `refs/bisect/bad`.
    pub fn record_in_bisect(&self, marks: &[(Label, String)], culprit: Option<&str>) -> Result<()> {
        let Some(session) = self.bisect_session()? else {
            return Ok(());
        };
        let terms = &session.terms;
        let culprit_mark = culprit.map(|id| (Label::New, id.to_owned()));
        let is_news = |(label, id): &&(Label, String)| match label {
            Label::Old => !session.good.contains(id),
            Label::Skip => !session.skipped.contains(id),
            Label::New => culprit != Some(id),
        };
        let marks: Vec<_> = marks.iter().filter(is_news).chain(&culprit_mark).collect();
        let ids: Vec<String> = marks.iter().map(|(_, id)| id.clone()).collect();
        let subjects = self.subjects(&ids)?;

        let mut refs = std::collections::BTreeMap::new();
        let mut entries = Vec::new();
        for ((label, id), subject) in marks.into_iter().zip(&subjects) {
            let word = terms.word(*label);
            match label {
                Label::New => refs.insert(word.to_owned(), id),
                _ => refs.insert(format!("{word}-{id}"), id),
            };
            entries.push(LogCommand::Comment(format!("{word}: [{id}] {subject}")));
            entries.push(LogCommand::Mark(*label, id.clone()));
        }
        if let Some((id, subject)) = culprit.zip(subjects.last()) {
            let verdict = format!("first {} commit: [{id}] {subject}", terms.new);
            entries.push(LogCommand::Comment(verdict));
        }

        let updates = refs
            .iter()
            .map(|(name, id)| format!("update refs/bisect/{name} {id}"));
        let update = self.git.run(["update-ref", "--stdin"]);
        update.input_lines(updates).done()?;
        let path = self.git.dir().join("BISECT_LOG");
        let log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path);
        log.and_then(|mut log| log.write_all(bisect_log::lines(terms, &entries).as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Makes one of git's bisect pathspecs, which start at the top, mean the same in the user's
    /// subfolder.
    pub fn pathspec_from_top(&self, pathspec: &str) -> String {
        if self.prefix.as_os_str().is_empty() {
            pathspec.to_owned()
        } else if let Some(rest) = pathspec.strip_prefix(":(") {
            format!(":(top,{rest}")
        } else if let Some(rest) = pathspec.strip_prefix(':') {
            format!(":/{rest}")
        } else {
            format!(":(top){}", pathspec.trim_start_matches("./"))
        }
    }

    pub(super) fn is_bisecting(&self) -> bool {
        self.git.dir().join("BISECT_START").is_file()
    }
}
