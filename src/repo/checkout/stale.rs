//! What a checkout by git leaves as it was, though the new commit would have it otherwise.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::edits::write_from_index;
use crate::repo::git::Git;
use crate::sys::paths;

/// The attributes that decide which bytes git writes for a file.
const CONVERSIONS: [&str; 5] = ["text", "eol", "ident", "filter", "working-tree-encoding"];

/// Taken before a checkout, to put things right after it.
pub struct StaleFiles {
    pub changed: Vec<PathBuf>,
    /// The Python files among them, and when each was last written.
    modules: Vec<(PathBuf, SystemTime)>,
    /// Empty unless a `.gitattributes` changes.
    conversions: HashMap<PathBuf, Vec<Vec<u8>>>,
}

impl StaleFiles {
    pub fn before(git: &Git, tree: &str) -> Result<Self> {
        let diff = ["diff-index", "--cached", "--name-only", "-z", tree, "--"];
        let changed = git.run(diff).paths()?;
        let mut conversions = HashMap::new();
        if changed.iter().any(|path| path.ends_with(".gitattributes")) {
            conversions = conversions_of(git)?;
            for path in &changed {
                conversions.remove(path);
            }
        }
        let files = changed.iter().map(|path| git.root().join(path));
        let modules = files
            .filter(|file| file.extension() == Some("py".as_ref()))
            .filter_map(|file| last_written(&file).map(|time| (file, time)));
        Ok(Self {
            modules: modules.collect(),
            changed,
            conversions,
        })
    }

    /// `spared` files hold edits, and are not written again.
    pub fn refresh(self, git: &Git, spared: &[PathBuf]) -> Result<()> {
        // Python trusts cached bytecode, wherever it keeps it, if the source has the same size and
        // the same time in whole seconds. So each version gets a second of its own.
        for (file, before) in &self.modules {
            move_time_up(file, *before + Duration::from_secs(1));
        }
        if self.conversions.is_empty() {
            return Ok(());
        }
        // git only writes files whose blob changed, not those whose rules did.
        let mut converted = Vec::new();
        for (path, now) in conversions_of(git)? {
            let differs = self.conversions.get(&path).is_some_and(|old| *old != now);
            if differs && !spared.contains(&path) && fs::remove_file(git.root().join(&path)).is_ok()
            {
                converted.push(path);
            }
        }
        write_from_index(git, &converted)
    }
}

/// Makes the files in which the checkout differs from `rival` look newly written to a build, also
/// inside submodules.
pub fn touch_differences(git: &Git, rival: &str) -> Result<()> {
    let diff = git.run(["diff-index", "--cached", "-z", rival, "--"]);
    for [change, path] in diff.records()?.as_chunks().0 {
        let file = git.root().join(paths::from_bytes(path));
        let change = String::from_utf8_lossy(change);
        if let [":160000", "160000", theirs, ..] = change.split(' ').collect::<Vec<_>>()[..]
            && let Some(submodule) = Git::of_tree(&file)
        {
            // A copy that lacks the other commit cannot say what differs.
            let _ = touch_differences(&submodule, theirs);
        }
        move_time_up(&file, SystemTime::now());
    }
    Ok(())
}

/// Gives a plain file this time, unless it has a later one. A file that we cannot write to stays.
fn move_time_up(file: &Path, time: SystemTime) {
    let found = file.symlink_metadata();
    if found.is_ok_and(|found| found.is_file() && found.modified().is_ok_and(|own| own < time)) {
        let opened = fs::File::options().write(true).open(file);
        let _ = opened.and_then(|opened| opened.set_modified(time));
    }
}

/// When a file was last written, or for a missing one, the latest that it can have been removed.
fn last_written(file: &Path) -> Option<SystemTime> {
    let found = file.ancestors().find_map(|path| path.metadata().ok());
    found?.modified().ok()
}

fn conversions_of(git: &Git) -> Result<HashMap<PathBuf, Vec<Vec<u8>>>> {
    let files = git.run(["ls-files", "-z"]).bytes()?;
    let check = git.run(["check-attr", "--cached", "-z", "--stdin"]);
    let records = check.args(CONVERSIONS).input(files).records()?;
    let mut conversions: HashMap<PathBuf, Vec<Vec<u8>>> = HashMap::new();
    for [path, _, value] in records.as_chunks().0 {
        let values = conversions.entry(paths::from_bytes(path)).or_default();
        values.push(value.clone());
    }
    Ok(conversions)
}
