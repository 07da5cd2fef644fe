//! Removing what builds made of an earlier commit, where no build would make it again.
//!
//! Build tools notice that a source is newer than its product. They do not notice that it is gone,
//! and CMake does not notice that a default has changed.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;

use crate::repo::git::Git;

/// Taken before a checkout, to put things right after it.
pub struct Leftovers {
    /// The files that the checkout changes or removes.
    sources: Vec<PathBuf>,
    /// The statements in them that give CMake's cache a default.
    defaults: Vec<CachedDefault>,
}

#[derive(PartialEq)]
struct CachedDefault {
    name: String,
    /// The rest of the statement, which holds the value.
    arguments: String,
}

impl Leftovers {
    pub fn before(root: &Path, changed: &[PathBuf]) -> Self {
        let files = changed.iter().map(|path| root.join(path));
        let sources = Vec::from_iter(files.filter(|file| file.is_file()));
        let defaults = cached_defaults(&sources);
        Self { sources, defaults }
    }

    pub fn remove(mut self, git: &Git) -> Result<()> {
        let current = cached_defaults(&self.sources);
        self.defaults.retain(|old| !current.contains(old));
        let gone = self.sources.iter().filter(|file| !file.exists());
        let gone = gone.filter_map(|file| file.strip_prefix(git.root()).ok());
        let mut gone: HashSet<PathBuf> = gone.flat_map(bare_names).collect();
        if gone.is_empty() && self.defaults.is_empty() {
            return Ok(());
        }
        // The product of a namesake cannot be told from that of the file that is gone.
        let tracked = git.run(["ls-files", "-z"]).paths()?;
        for name in tracked.iter().flat_map(|path| bare_names(path)) {
            gone.remove(&name);
        }
        for path in git.run(["ls-files", "-z", "--others"]).paths()? {
            let file = git.root().join(&path);
            if path.ends_with("CMakeCache.txt") && !self.defaults.is_empty() {
                self.forget_defaults(&file)?;
            } else if bare_names(&path).iter().any(|name| gone.contains(name)) && file.is_file() {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    /// Drops the entries that hold an old default. One with another value was set on purpose.
    fn forget_defaults(&self, cache: &Path) -> Result<()> {
        let text = fs::read(cache)?;
        let entry = regex::bytes::regex!(r"(?m)(?:^//.*\n)*^(\w+):\w+=([^\r\n]*)\r?\n");
        let kept = entry.replace_all(&text, |found: &regex::bytes::Captures| {
            let value = String::from_utf8_lossy(&found[2]);
            let is_old = self
                .defaults
                .iter()
                .any(|old| old.name.as_bytes() == &found[1] && old.may_give(&value));
            if is_old {
                Vec::new()
            } else {
                found[0].to_vec()
            }
        });
        Ok(fs::write(cache, kept)?)
    }
}

impl CachedDefault {
    /// An option that names no value is off, and a variable may hold anything.
    fn may_give(&self, value: &str) -> bool {
        self.arguments.contains(value)
            || self.arguments.contains("${")
            || value == "OFF" && self.arguments.ends_with('"')
    }
}

/// The path without its endings, with and without its first folder. A source shares one of these
/// with its products: `src/shop/cart.ts` with `dist/shop/cart.js`, or with `src/shop/cart.d.ts`.
fn bare_names(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(stem) = name.split('.').next().filter(|stem| !stem.is_empty()) else {
        return Vec::new();
    };
    let whole = path.with_file_name(stem);
    let mut names = vec![whole.iter().skip(1).collect(), whole];
    names.retain(|name: &PathBuf| !name.as_os_str().is_empty());
    names
}

fn cached_defaults(files: &[PathBuf]) -> Vec<CachedDefault> {
    let statement = regex!(r#"(?i)\b(option|set)\s*\(\s*(\w+)((?:"[^"]*"|[^")])*)\)"#);
    let mut defaults = Vec::new();
    for file in files {
        if !file.ends_with("CMakeLists.txt") && file.extension() != Some("cmake".as_ref()) {
            continue;
        }
        let text = fs::read_to_string(file).unwrap_or_default();
        for (_, [command, name, arguments]) in statement.captures_iter(&text).map(|it| it.extract())
        {
            if command.eq_ignore_ascii_case("option") || arguments.contains("CACHE") {
                defaults.push(CachedDefault {
                    name: name.into(),
                    arguments: arguments.trim().into(),
                });
            }
        }
    }
    defaults
}
