//! Reading the commits of a range, and keeping of each what the hints could match.

use std::collections::HashMap;

use super::files::Kind;
use super::hint::Hint;
use super::words::{ByWord, Word, each_word};
use crate::engine::bisect::{Commits, Index, Lookup};
use crate::repo::Repo;
use crate::repo::changes::FileChange;

/// A commit of more files is an import or a reformat. Its paths say enough.
const MOST_FILES: usize = 200;

/// One git process reads this many. A file that a partial clone lacks costs the rest of its batch.
const BATCH: usize = 100;

/// Where in a commit a word stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Subject,
    Body,
    /// The paths of source and data files.
    Path,
    /// The names of the functions that the changes lie in.
    Function,
    Code,
    /// The paths of tests, and the lines added to them.
    Test,
    /// The same for documentation.
    Prose,
}

const PLACES: usize = Place::Prose as usize + 1;

/// How much of a commit has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    #[default]
    Message,
    Paths,
    Lines,
}

/// The text in one place of one commit.
#[derive(Clone, Default)]
pub struct Text {
    /// The words that a hint has too, as places in [`Reading::spellings`].
    pub shared: Vec<u32>,
    /// How many different words it has.
    pub size: usize,
}

#[derive(Clone, Default)]
pub struct Commit {
    pub depth: Depth,
    texts: [Text; PLACES],
    pub files: Vec<(String, Kind)>,
    /// The lines of source that it adds or removes.
    pub lines: usize,
}

impl Commit {
    pub fn text(&self, place: Place) -> &Text {
        &self.texts[place as usize]
    }
}

pub struct CommitReader<'a> {
    repo: &'a Repo,
    range: &'a Commits,
    lookup: Lookup,
    wanted: ByWord<u32>,
    /// One for each commit of the range.
    pub commits: Vec<Commit>,
    /// Shared words as the repository spells them. Only these are ever shown.
    pub spellings: Vec<(Word, String)>,
    spelling_numbers: HashMap<String, u32>,
}

impl<'a> CommitReader<'a> {
    pub fn new(repo: &'a Repo, range: &'a Commits, hints: &[Hint]) -> Self {
        Self {
            repo,
            range,
            lookup: Lookup::new(range),
            wanted: (hints.iter().flat_map(|hint| hint.words.clone())).collect(),
            commits: vec![Commit::default(); range.len()],
            spellings: Vec::new(),
            spelling_numbers: HashMap::new(),
        }
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        Some(self.lookup.find(self.range, id)? as usize)
    }

    /// What git cannot read stays unread: a guess is no reason to stop a search.
    pub fn read_messages(&mut self, commits: &[usize]) {
        let (repo, ids) = (self.repo, self.ids(commits));
        let _ = repo.read_messages(&ids, |id, message| {
            let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
            if let Some(commit) = self.find(id) {
                self.fill(commit, Place::Subject, [subject]);
                self.fill(commit, Place::Body, [body]);
            }
        });
    }

    pub fn read_changes(&mut self, commits: &[usize]) {
        let (repo, ids) = (self.repo, self.ids(commits));
        let mut small = Vec::new();
        let _ = repo.read_paths(&ids, |id, paths| {
            if paths.len() <= MOST_FILES {
                small.push(id.to_owned());
            }
            if let Some(commit) = self.find(id) {
                self.take_paths(commit, paths);
            }
        });
        for batch in small.chunks(BATCH) {
            let _ = repo.read_hunks(batch, |id, changes| {
                if let Some(commit) = self.find(id) {
                    self.take_changes(commit, &changes);
                }
            });
        }
    }

    fn ids(&self, commits: &[usize]) -> Vec<String> {
        let ids = commits.iter().map(|&commit| self.range.id(commit as Index));
        ids.collect()
    }

    fn take_paths(&mut self, commit: usize, paths: Vec<String>) {
        let files = Vec::from_iter(paths.into_iter().map(|path| {
            let kind = Kind::of(&path);
            (path, kind)
        }));
        let code = files
            .iter()
            .filter(|(_, kind)| matches!(kind, Kind::Source | Kind::Data));
        self.fill(
            commit,
            Place::Path,
            code.map(|(path, _)| without_ending(path)),
        );
        self.commits[commit].files = files;
        self.commits[commit].depth = Depth::Paths;
    }

    fn take_changes(&mut self, commit: usize, changes: &[FileChange]) {
        let (mut functions, mut code) = (Vec::new(), Vec::new());
        let (mut tests, mut prose) = (Vec::new(), Vec::new());
        for change in changes {
            let added = change.hunks.lines().filter(|line| line.starts_with('+'));
            let added = added.chain([without_ending(change.path)]);
            match Kind::of(change.path) {
                Kind::Test => tests.extend(added),
                Kind::Prose => prose.extend(added),
                kind => {
                    let changed = change
                        .hunks
                        .lines()
                        .filter(|line| line.starts_with(['+', '-']));
                    if kind == Kind::Source {
                        self.commits[commit].lines += changed.clone().count();
                    }
                    code.extend(changed);
                    functions.extend(change.hunks.lines().filter(|line| line.starts_with("@@")));
                }
            }
        }
        self.fill(commit, Place::Function, functions);
        self.fill(commit, Place::Code, code);
        self.fill(commit, Place::Test, tests);
        self.fill(commit, Place::Prose, prose);
        self.commits[commit].depth = Depth::Lines;
    }

    fn fill<'t>(&mut self, commit: usize, place: Place, texts: impl IntoIterator<Item = &'t str>) {
        let (mut seen, mut shared) = (ByWord::default(), Vec::new());
        for text in texts {
            each_word(text, |word, spelling| {
                if seen.insert(word, ()).is_none() && self.wanted.contains_key(&word) {
                    shared.push(self.number_of(word, spelling));
                }
            });
        }
        let size = seen.len();
        self.commits[commit].texts[place as usize] = Text { shared, size };
    }

    fn number_of(&mut self, word: Word, spelling: &str) -> u32 {
        if let Some(&number) = self.spelling_numbers.get(spelling) {
            return number;
        }
        let number = self.spellings.len() as u32;
        self.spellings.push((word, spelling.to_owned()));
        self.spelling_numbers.insert(spelling.to_owned(), number);
        number
    }
}

fn without_ending(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(start, _)| start)
}
