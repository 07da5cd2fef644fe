//! What a checkout by git leaves as it was, though the new commit would have it otherwise.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::edits::write_from_index;
use crate::repo::folders::entries;
use crate::repo::git::Git;
use crate::sys::paths;

/// The attributes that decide which bytes git writes for a file.
const CONVERSIONS: [&str; 5] = ["text", "eol", "ident", "filter", "working-tree-encoding"];

/// Taken before a checkout, to put things right after it.
pub struct StaleFiles {
    changed: Vec<PathBuf>,
    /// Empty unless a `.gitattributes` changes.
    conversions: HashMap<PathBuf, Vec<Vec<u8>>>,
    started: SystemTime,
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
        Ok(Self {
            changed,
            conversions,
            started: SystemTime::now(),
        })
    }

    /// `spared` files hold edits, and are not written again.
    pub fn refresh(self, git: &Git, spared: &[PathBuf]) -> Result<()> {
        for path in &self.changed {
            self.drop_bytecode(&git.root().join(path));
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

    /// Python trusts cached bytecode if the source has the same size and the same time in whole
    /// seconds, so after a quick probe it would run the last commit's code.
    fn drop_bytecode(&self, source: &Path) {
        let (Some(stem), true) = (
            source.file_stem(),
            source.extension() == Some("py".as_ref()),
        ) else {
            return;
        };
        let start = [stem.as_encoded_bytes(), b"."].concat();
        let risky_since = self.started - Duration::from_secs(2);
        for cached in entries(&source.with_file_name("__pycache__")) {
            let name = cached.file_name().unwrap_or_default().as_encoded_bytes();
            let written = cached.metadata().and_then(|found| found.modified());
            if name.starts_with(&start) && written.is_ok_and(|time| time >= risky_since) {
                // If it cannot be removed, Python could not have written it.
                let _ = fs::remove_file(&cached);
            }
        }
    }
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
