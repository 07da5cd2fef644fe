//! The files of a project: what each is for, which one a text means, and what it holds.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use regex::regex;

use crate::repo::{Repo, tree_files};

/// A larger file is no test that a person wrote.
const LARGEST_SOURCE: u64 = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Source,
    Test,
    /// Documentation, examples and the settings of tools.
    Prose,
    /// Manifests, lock files, data and other projects' code.
    Data,
}

impl Kind {
    pub fn of(path: &str) -> Self {
        let test = regex!(
            r"(?x) (?i: ^test[^/]*/ | (^|/) (t | (unit|__)?tests?(__)? | test(ing|suite|.?data|.cases) | spec | fixtures) / )
            | (^|/) (test_[^/]* | tests? | conftest) \.\w+$
            | ([_.](tests?|spec) | [a-z0-9]Tests?) \.\w+$"
        );
        let prose = regex!(
            r"(?xi) ^\. | (^|/) (docs? | documentation | changelog | examples) /
            | \.(md | rst | txt | adoc | po | [13])$
            | (^|/) (news | authors | release-notes | readme | changelog)$"
        );
        let data = regex!(
            r"(?x) \.(json | lock | toml | ya?ml | xml | mod | sum | cfg | ini | gradle | properties)$
            | (^|/) (vendor/ | node_modules/ | Makefile$)"
        );
        if regex!(r"(^|/)(CMakeLists|requirements[^/]*)\.txt$").is_match(path) {
            Self::Data
        } else if test.is_match(path) {
            Self::Test
        } else if prose.is_match(path) {
            Self::Prose
        } else if data.is_match(path) {
            Self::Data
        } else {
            Self::Source
        }
    }
}

/// The files of the end that fails, under the user's uncommitted ones.
pub struct Files<'a> {
    pub repo: &'a Repo,
    commit: String,
    pub uncommitted: BTreeSet<String>,
    by_stem: HashMap<String, Vec<String>>,
}

impl<'a> Files<'a> {
    pub fn at(repo: &'a Repo, commit: String) -> Self {
        let uncommitted = repo.top().and_then(|top| tree_files::uncommitted(top).ok());
        let uncommitted: BTreeSet<String> = uncommitted
            .iter()
            .flatten()
            .map(|path| path.to_string_lossy().replace('\\', "/"))
            .collect();
        let mut by_stem: HashMap<String, Vec<String>> = HashMap::new();
        let committed = repo.files_of(&commit).unwrap_or_default();
        let unedited = committed
            .into_iter()
            .filter(|path| !uncommitted.contains(path));
        for path in unedited.chain(uncommitted.clone()) {
            by_stem
                .entry(stem(&path).to_owned())
                .or_default()
                .push(path);
        }
        Self {
            repo,
            commit,
            uncommitted,
            by_stem,
        }
    }

    /// The files whose name, less its ending, is `stem`.
    pub fn with_stem(&self, stem: &str) -> &[String] {
        self.by_stem.get(stem).map_or(&[], Vec::as_slice)
    }

    /// The one file that `mention` means. It may be a path on another machine, or only its end.
    pub fn resolve(&self, mention: &str) -> Option<&str> {
        let mention = mention.replace('\\', "/");
        let mention = mention.trim_start_matches(['.', '/']);
        let length = mention.split('/').count();
        let mut fitting = Vec::new();
        for path in self.with_stem(stem(mention)) {
            let pairs = path.rsplit('/').zip(mention.rsplit('/'));
            let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
            let is_whole = shared == path.split('/').count();
            // A name alone is too common, as the `utils.py` of a library is.
            if is_whole || shared == length || shared > 1 {
                fitting.push(((shared, is_whole), path.as_str()));
            }
        }
        fitting.sort_unstable();
        match fitting[..] {
            [.., (second, _), (best, _)] if second == best => None,
            _ => fitting.last().map(|&(_, path)| path),
        }
    }

    /// The file that a word of a command means, in the folder where the user stands.
    pub fn resolve_typed(&self, word: &str) -> Option<&str> {
        let from_top = self.repo.path_from_top(Path::new(word));
        let exact = from_top.and_then(|path| self.resolve(&path.to_string_lossy()));
        exact.or_else(|| self.resolve(word))
    }

    /// The text of a script that a command names outside the repository, as a reproduction often is.
    pub fn script_outside(&self, word: &str) -> Option<String> {
        let path = Path::new(word);
        // Installed programs have no ending.
        path.extension()?;
        match self.repo.path_from_top(path) {
            Some(_) => None,
            None => read_source(path),
        }
    }

    /// What the probe would find in a file.
    pub fn text(&self, path: &str) -> Option<String> {
        if self.uncommitted.contains(path) {
            return self.text_in_tree(path);
        }
        let committed = self.repo.text_at(&self.commit, path).ok();
        committed.or_else(|| self.text_in_tree(path))
    }

    fn text_in_tree(&self, path: &str) -> Option<String> {
        read_source(&self.repo.top()?.join(path))
    }
}

fn read_source(path: &Path) -> Option<String> {
    let found = path.metadata().ok()?;
    if !found.is_file() || found.len() > LARGEST_SOURCE {
        return None;
    }
    let text = crate::text::decode(&std::fs::read(path).ok()?).into_owned();
    (!text.contains('\0')).then_some(text)
}

/// The name of a file, up to its first dot.
fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or(name)
}
