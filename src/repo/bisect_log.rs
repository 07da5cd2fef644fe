//! The log that `git bisect log` writes and `git bisect replay` reads.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::text;

/// What a `git bisect` session calls the two sides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub old: String,
    pub new: String,
}

/// What is said of a commit, whatever the terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Old,
    New,
    Skip,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    pub terms: Terms,
    pub first_parent: bool,
    pub no_checkout: bool,
    /// Relative to the top of the tree.
    pub pathspecs: Vec<String>,
    /// In order. The revisions of the `start` line come first, as marks.
    pub entries: Vec<LogCommand>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LogCommand {
    /// A revision; after `skip`, it may be a range.
    Mark(Label, String),
    /// A line that git passes over, without its `#`.
    Comment(String),
}

impl Default for Terms {
    fn default() -> Self {
        Self::new("good", "bad")
    }
}

impl Terms {
    pub fn new(old: &str, new: &str) -> Self {
        Self {
            old: old.to_owned(),
            new: new.to_owned(),
        }
    }

    pub fn word(&self, label: Label) -> &str {
        match label {
            Label::Old => &self.old,
            Label::New => &self.new,
            Label::Skip => "skip",
        }
    }

    fn label(&self, word: &str) -> Option<Label> {
        let labels = [Label::Old, Label::New, Label::Skip];
        labels.into_iter().find(|&label| self.word(label) == word)
    }
}

pub fn write(log: &Log) -> String {
    let mut start = Vec::new();
    if log.terms != Terms::default() {
        start.push(format!("--term-old={}", log.terms.old));
        start.push(format!("--term-new={}", log.terms.new));
    }
    start.extend(log.first_parent.then(|| "--first-parent".to_owned()));
    start.extend(log.no_checkout.then(|| "--no-checkout".to_owned()));
    if !log.pathspecs.is_empty() {
        start.push("--".to_owned());
        start.extend(log.pathspecs.iter().cloned());
    }
    let start: String = start
        .iter()
        .map(|word| format!(" {}", quote(word)))
        .collect();
    format!(
        "git bisect start{start}\n{}",
        lines(&log.terms, &log.entries)
    )
}

/// The lines of a log that follow its start.
pub(super) fn lines(terms: &Terms, entries: &[LogCommand]) -> String {
    let line = |entry: &LogCommand| match entry {
        LogCommand::Mark(label, id) => format!("git bisect {} {id}\n", terms.word(*label)),
        LogCommand::Comment(text) => format!("# {}\n", text.replace(char::is_control, " ")),
    };
    entries.iter().map(line).collect()
}

/// Quotes as git does: its reader takes no other form.
fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''").replace('!', r"'\!'"))
}

pub fn parse(bytes: &[u8]) -> Result<Log> {
    let mut reader = Reader::default();
    let text = text::without_colours(&text::decode(bytes)).replace("\r\n", "\n");
    for (number, line) in text.split(['\n', '\r']).enumerate() {
        let read = reader.line(line.trim());
        read.with_context(|| format!("line {} of the log", number + 1))?;
    }
    let is_mark = |entry: &LogCommand| matches!(entry, LogCommand::Mark(..));
    ensure!(
        reader.started || reader.log.entries.iter().any(is_mark),
        "this is not a bisect log: it has no line that starts with `git bisect`. Write one with \
         `git bisect log` or `git culprit log`"
    );
    Ok(reader.log)
}

#[derive(Default)]
struct Reader {
    log: Log,
    started: bool,
    terms_are_settled: bool,
}

impl Reader {
    fn line(&mut self, line: &str) -> Result<()> {
        if let Some(comment) = line.strip_prefix('#') {
            let comment = LogCommand::Comment(comment.trim().to_owned());
            self.log.entries.push(comment);
            return Ok(());
        }
        // A log that was pasted from a web page has spaces that do not break, outside its quotes.
        let (bare, quoted) = line.split_at(line.find('\'').unwrap_or(line.len()));
        let bare = bare.replace(char::is_whitespace, " ");
        // git passes over other lines too. Early versions wrote `git-bisect`.
        let skipped = match bare.split_whitespace().collect::<Vec<_>>()[..] {
            ["git", "bisect", ..] => 2,
            ["git-bisect", ..] => 1,
            _ => return Ok(()),
        };
        let line = (bare + quoted).replace("'\u{a0}'", "' '");
        let plain = line.split_whitespace();
        let plain: Vec<&str> = plain.take_while(|word| !word.starts_with('#')).collect();
        // git quotes whole words or none. Inside a word, an apostrophe is part of a ref's name.
        let words = if plain.iter().any(|word| word.starts_with(['\'', '"'])) {
            shell_words::split(&line).context("a quote is not closed")?
        } else {
            plain.into_iter().map(str::to_owned).collect()
        };
        match words.get(skipped..).unwrap_or_default() {
            [command, arguments @ ..] if command == "start" => self.start(arguments),
            [command, ..] if command == "terms" => Ok(()),
            [word, revisions @ ..] => self.mark(word, revisions),
            [] => bail!("`git bisect` has no command"),
        }
    }

    fn start(&mut self, arguments: &[String]) -> Result<()> {
        // A start drops all that was marked before it.
        let mut entries = std::mem::take(&mut self.log.entries);
        entries.retain(|entry| !self.started && matches!(entry, LogCommand::Comment(_)));
        *self = Self::default();
        self.started = true;
        self.log.entries = entries;

        let mut revisions = Vec::new();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let (option, value) = match argument.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (argument.as_str(), None),
            };
            let mut term = || {
                self.terms_are_settled = true;
                let term = value.or_else(|| arguments.next().map(String::as_str));
                let term = term.with_context(|| format!("{option} needs a term"));
                term.map(str::to_owned)
            };
            match option {
                "--term-old" | "--term-good" => self.log.terms.old = term()?,
                "--term-new" | "--term-bad" => self.log.terms.new = term()?,
                "--first-parent" => self.log.first_parent = true,
                "--no-checkout" => self.log.no_checkout = true,
                // It only says where git leaves HEAD at the end.
                "--reset-when-found" => {}
                "--" => self.log.pathspecs.extend(arguments.by_ref().cloned()),
                _ if option.starts_with("--") => bail!("`git bisect start` has no option {option}"),
                _ => revisions.push(argument.clone()),
            }
        }
        self.start_revisions(revisions);
        Ok(())
    }

    /// git writes the start line as it was typed, with names such as `HEAD` that have moved since,
    /// and with paths that no `--` sets apart. The comments just before it hold the ids.
    fn start_revisions(&mut self, mut revisions: Vec<String>) {
        let noted = self.log.entries.iter().filter_map(|entry| {
            let LogCommand::Comment(comment) = entry else {
                return None;
            };
            let (word, rest) = comment.split_once(": [")?;
            let (id, _) = rest.split_once(']')?;
            let is_id = id.len() >= 40 && super::revisions::is_hex(id);
            Some((self.log.terms.label(word)?, id.to_owned())).filter(|_| is_id)
        });
        let noted: Vec<(Label, String)> = noted.collect();
        let label = |place: usize| if place == 0 { Label::New } else { Label::Old };
        let fits = |(place, (noted, _)): (usize, &(Label, String))| *noted == label(place);
        if (1..=revisions.len()).contains(&noted.len()) && noted.iter().enumerate().all(fits) {
            let paths = revisions.split_off(noted.len());
            self.log.pathspecs.splice(..0, paths);
            for (revision, (_, id)) in revisions.iter_mut().zip(noted) {
                // An id that was edited by hand wins over its comment.
                if !super::revisions::is_hex(revision) || id.starts_with(revision.as_str()) {
                    *revision = id;
                }
            }
        }
        self.terms_are_settled |= !revisions.is_empty();
        for (place, revision) in revisions.into_iter().enumerate() {
            self.log
                .entries
                .push(LogCommand::Mark(label(place), revision));
        }
    }

    fn mark(&mut self, word: &str, revisions: &[String]) -> Result<()> {
        if !self.terms_are_settled && matches!(word, "old" | "new") {
            self.log.terms = Terms::new("old", "new");
        }
        self.terms_are_settled |= word != "skip";
        let Terms { old, new } = &self.log.terms;
        let Some(label) = self.log.terms.label(word) else {
            bail!("cannot replay `git bisect {word}`; expected start, {old}, {new} or skip");
        };
        ensure!(!revisions.is_empty(), "`git bisect {word}` names no commit");
        let marks = revisions
            .iter()
            .map(|id| LogCommand::Mark(label, id.clone()));
        self.log.entries.extend(marks);
        Ok(())
    }
}
