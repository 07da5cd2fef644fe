//! Finding the files that coverage names, and choosing which of their lines are suspects.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Spectrum, changes, source_text};
use crate::repo::Repo;
use crate::sys::files::read_at_most;
use crate::sys::paths::{Canonical, to_text};
use crate::text::{count, decode};

/// A larger file is ranked without its text.
const LARGEST_SOURCE: u64 = 16 << 20;

/// The files of a spectrum that were found, under the names that it has for them.
#[derive(Default)]
pub struct Sources {
    pub texts: BTreeMap<String, String>,
    from_top: HashMap<String, String>,
}

impl Sources {
    /// Renames each file that is found to its path from `here`, or else from `top`.
    pub fn find(spectrum: &mut Spectrum, here: &Path, top: Option<&Path>) -> Self {
        let bases: Vec<PathBuf> = [here]
            .into_iter()
            .chain(top)
            .flat_map(|base| base.canonical())
            .collect();
        let roots: Vec<String> = spectrum.roots.iter().cloned().collect();
        let mut sources = Self::default();
        let mut taken: HashMap<String, PathBuf> = HashMap::new();
        spectrum.rename_files(|reported| {
            let reported = reported.replace('\\', "/");
            let Some(path) = search(&reported, &roots, &bases) else {
                return reported;
            };
            let mut names = bases.iter().filter_map(|base| path.strip_prefix(base).ok());
            let is_free = |name: &&Path| taken.get(&to_text(name)).is_none_or(|it| *it == path);
            let name = to_text(names.find(is_free).unwrap_or(&path));
            if let Some(relative) = top
                .and(bases.last())
                .and_then(|top| path.strip_prefix(top).ok())
            {
                sources.from_top.insert(name.clone(), to_text(relative));
            }
            sources
                .texts
                .extend(read(&path).map(|text| (name.clone(), text)));
            taken.insert(name.clone(), path);
            name
        });
        spectrum.retain(|file, lines| {
            // A block in a Go profile spans its blank lines and comments too.
            if file.ends_with(".go")
                && let Some(text) = sources.texts.get(file)
            {
                for (number, line) in (1..).zip(source_text::lines(text)) {
                    if line.is_empty() || line.trim_start().starts_with("//") {
                        lines.remove(&number);
                    }
                }
            }
        });
        sources
    }

    /// Returns whether any line is left.
    pub fn leave_out_tests(&self, spectrum: &mut Spectrum) -> bool {
        spectrum.retain(|file, lines| {
            if source_text::is_test_file(file) {
                lines.clear();
            } else if file.ends_with(".rs")
                && let Some(text) = self.texts.get(file)
            {
                let tests = source_text::inline_tests(text);
                lines.retain(|line, _| !tests.contains(line));
            }
        })
    }

    /// Keeps the lines that `commit` touched, wherever they have moved to since. Returns whether
    /// any line is left.
    pub fn keep_to_commit(
        &self,
        spectrum: &mut Spectrum,
        repo: &Repo,
        commit: &str,
    ) -> Result<bool> {
        let parent = repo.details(commit)?.parents.into_iter().next();
        let later = changes::touched(&repo.diff(Some(commit), "HEAD", 0)?)?;
        let names: HashMap<&str, &String> = spectrum
            .files
            .keys()
            .map(|name| (self.from_top.get(name).unwrap_or(name).as_str(), name))
            .collect();
        let mut touched: HashMap<String, BTreeSet<u32>> = HashMap::new();
        for change in changes::touched(&repo.diff(parent.as_deref(), commit, 0)?)? {
            let path = &change.path;
            let renamed = later
                .iter()
                .find(|later| later.old_path.as_ref() == Some(path));
            let today = renamed.and_then(|it| names.get(it.path.as_str()));
            let Some(&name) = today.or(names.get(path.as_str())) else {
                continue;
            };
            let mut lines = change.lines;
            if let (Some(then), Some(now)) = (repo.file_at(commit, path)?, self.texts.get(name)) {
                let moved = changes::follow(&decode(&then), now);
                lines = lines
                    .iter()
                    .filter_map(|line| moved.get(line))
                    .copied()
                    .collect();
            }
            touched.insert(name.clone(), lines);
        }
        Ok(spectrum.retain(|file, lines| {
            lines.retain(|line, _| touched.get(file).is_some_and(|kept| kept.contains(line)));
        }))
    }

    /// Says if the text beside the ranked lines is absent or may be wrong.
    pub fn warning(&self, spectrum: &Spectrum) -> Option<String> {
        let unread: Vec<&String> = spectrum
            .files
            .keys()
            .filter(|file| !self.texts.contains_key(*file))
            .collect();
        if let Some(first) = unread.first() {
            return Some(format!(
                "cannot find the source of {}, such as {first}; run this where the tests ran, or \
                 name that folder with -C",
                count(unread.len(), "file")
            ));
        }
        let (file, _) = spectrum.files.iter().find(|(file, lines)| {
            let length = source_text::lines(&self.texts[*file]).count();
            lines
                .keys()
                .next_back()
                .is_some_and(|&last| last as usize > length)
        })?;
        Some(format!(
            "the coverage has lines past the end of {file}, so it is of another version; check \
             that version out, or measure again"
        ))
    }
}

/// Coverage from another machine, or with a Go module's name in front, has leading folders that do
/// not exist here. The longest tail that does is taken.
fn search(reported: &str, roots: &[String], bases: &[PathBuf]) -> Option<PathBuf> {
    let rooted = roots
        .iter()
        .map(|root| Path::new(&root.replace('\\', "/")).join(reported));
    let paths: Vec<PathBuf> = rooted.chain([reported.into()]).collect();
    let longest = paths.iter().map(|path| path.iter().count()).max()?;
    let whole = paths.iter().cloned();
    let tails = (1..longest).rev().flat_map(|length| {
        paths.iter().filter_map(move |path| {
            let extra = path.iter().count().checked_sub(length)?;
            Some(path.iter().skip(extra).collect::<PathBuf>())
        })
    });
    let mut tried = whole
        .chain(tails)
        .flat_map(|tail| bases.iter().map(move |base| base.join(&tail)));
    tried.find(|path| path.is_file())?.canonical().ok()
}

fn read(path: &Path) -> Option<String> {
    Some(decode(&read_at_most(path, LARGEST_SOURCE).ok()?).into_owned())
}
