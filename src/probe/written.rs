//! The files that a run has written, told from those that were there before it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::process::Environment;
use crate::sys::files::read_at_most;
use crate::sys::paths::Stamp;

/// A report is read whole into memory, by each worker.
const LARGEST_FILE: u64 = 256 << 20;

/// A file, a folder or a glob that the user named, relative to the probe's folder.
pub struct Location {
    dir: PathBuf,
    pub name: String,
    /// The files that count in a folder, as a glob.
    in_folder: &'static str,
}

impl Location {
    /// Fills in `$CULPRIT_WORKER` and its like, with which workers keep their files apart.
    pub fn new(dir: &Path, name: &str, env: &Environment, in_folder: &'static str) -> Self {
        let ours = env.iter().filter(|(name, _)| name.starts_with("CULPRIT_"));
        let name = ours.fold(name.to_owned(), |name, (variable, value)| {
            let value = value.as_deref().unwrap_or_default().to_string_lossy();
            name.replace(&format!("${{{variable}}}"), &value)
                .replace(&format!("${variable}"), &value)
        });
        Self {
            dir: dir.into(),
            name,
            in_folder,
        }
    }

    pub fn files(&self) -> HashMap<PathBuf, fs::Metadata> {
        let escaped = |path: &Path| glob::Pattern::escape(&path.to_string_lossy());
        let matching = |pattern: &str| glob::glob(pattern).into_iter().flatten().flatten();
        let named = self.dir.join(&self.name);
        let places: Vec<PathBuf> = if named.exists() {
            vec![named]
        } else {
            let pattern = Path::new(&escaped(&self.dir)).join(&self.name);
            matching(&pattern.to_string_lossy()).collect()
        };
        let files = places.into_iter().flat_map(|place| {
            if place.is_dir() {
                matching(&format!("{}/{}", escaped(&place), self.in_folder)).collect()
            } else {
                vec![place]
            }
        });
        let described = |path: PathBuf| {
            let file = path.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((path, file))
        };
        files.filter_map(described).collect()
    }
}

/// What was at a location before a run.
pub struct Watch {
    pub location: Location,
    before: HashMap<PathBuf, fs::Metadata>,
}

/// The files that a run wrote, as far as they could be read.
pub struct Written<T> {
    pub read: Vec<(PathBuf, T)>,
    /// Why another could not be.
    pub problem: Option<String>,
}

impl Watch {
    pub fn before_run(location: Location) -> Self {
        let before = location.files();
        Self { location, before }
    }

    /// Parses the files that are new or changed, in the order of their paths.
    pub fn read<T>(&self, parse: impl Fn(&[u8]) -> Result<T>) -> Written<T> {
        let mut now = self.location.files();
        now.retain(|path, file| self.before.get(path).map(Stamp::of) != Some(Stamp::of(file)));
        let mut paths: Vec<PathBuf> = now.into_keys().collect();
        paths.sort();
        let (mut read, mut problem) = (Vec::new(), None);
        for path in paths {
            let parsed = read_at_most(&path, LARGEST_FILE).and_then(|bytes| {
                parse(&bytes).with_context(|| format!("cannot read {}", self.shown(&path)))
            });
            match parsed {
                Ok(parsed) => read.push((path, parsed)),
                Err(error) => problem = Some(format!("{error:#}")),
            }
        }
        Written { read, problem }
    }

    pub fn shown(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.location.dir).unwrap_or(path);
        relative.display().to_string()
    }
}
