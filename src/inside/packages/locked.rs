//! The kinds of lock file, and which module serves each.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;
use serde::{Deserialize, Serialize};

use super::lock::{Change, Lock, Mix, Side, numbers};
use super::tools::{Tool, Tools};
use super::{cargo, npm, pyproject, requirements};
use crate::sys::paths::to_text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Requirements,
    Uv,
    Poetry,
    Npm,
    Cargo,
}

impl Format {
    pub fn of_path(path: &Path) -> Option<Self> {
        let requirements = regex!(r"(requirements|constraints)[^/]*(/[^/]*)?\.txt$");
        Some(match path.file_name()?.to_str()? {
            "uv.lock" => Self::Uv,
            "poetry.lock" => Self::Poetry,
            "package-lock.json" | "npm-shrinkwrap.json" => Self::Npm,
            "Cargo.lock" => Self::Cargo,
            _ if requirements.is_match(&to_text(path)) => Self::Requirements,
            _ => return None,
        })
    }

    /// For a file that was saved under any name.
    pub fn of_text(text: &str) -> Self {
        if text.trim_start().starts_with('{') {
            Self::Npm
        } else if !text.contains("[[package]]") {
            Self::Requirements
        } else if text.contains("content-hash") {
            Self::Poetry
        } else if text.contains("source = {") {
            Self::Uv
        } else {
            Self::Cargo
        }
    }

    /// The name of the files that a lock file is made from.
    pub fn manifest(self) -> Option<&'static str> {
        match self {
            Self::Requirements => None,
            Self::Uv | Self::Poetry => Some("pyproject.toml"),
            Self::Npm => Some("package.json"),
            Self::Cargo => Some("Cargo.toml"),
        }
    }

    pub fn tools(self) -> &'static [Tool] {
        match self {
            Self::Requirements | Self::Uv => &[Tool::Uv],
            Self::Poetry => &[Tool::Poetry, Tool::Uv],
            Self::Npm => &[Tool::Npm],
            Self::Cargo => &[Tool::Cargo],
        }
    }

    pub fn read(self, text: &str) -> Result<Lock> {
        match self {
            Self::Requirements => Ok(requirements::read(text)),
            Self::Uv | Self::Poetry => pyproject::read(text),
            Self::Npm => npm::read(text),
            Self::Cargo => cargo::read(text),
        }
    }

    pub(super) fn write(self, mix: &Mix) -> Result<()> {
        match self {
            Self::Requirements => requirements::write(mix),
            Self::Uv => pyproject::write_with_uv(mix),
            Self::Poetry => pyproject::write_with_poetry(mix),
            Self::Npm => npm::write(mix),
            Self::Cargo => cargo::write(mix),
        }
    }

    /// The releases between two versions, oldest first.
    pub(super) fn releases(
        self,
        tools: &Tools,
        folder: &Path,
        new: &Side,
        name: &str,
        bounds: [&str; 2],
    ) -> Result<Vec<String>> {
        let text = new.texts.join("\n");
        let indexes = match self {
            Self::Npm => return npm::releases(tools, folder, name, bounds),
            Self::Cargo => return cargo::releases(tools, folder, &text, name, bounds),
            Self::Requirements => requirements::Requirements::parse(&text).indexes,
            Self::Uv | Self::Poetry => pyproject::index_of(&text, name)?,
        };
        requirements::releases(tools, folder, &indexes, name, bounds)
    }

    /// The line that keeps a change out: a requirement, or an entry of `overrides` or `[dependencies]`.
    pub(super) fn pin(self, change: &Change) -> Option<String> {
        let (name, good, bad) = (&change.name, change.from.as_ref()?, change.to.as_ref()?);
        let operator = if numbers(good) <= numbers(bad) {
            '<'
        } else {
            '>'
        };
        Some(match self {
            Self::Npm => format!(r#""{name}": "{operator}{bad}""#),
            // With a mere bound, Cargo could add an older series and keep the bad release too.
            Self::Cargo => format!(r#"{name} = "={good}""#),
            _ => format!("{name}{operator}{bad}"),
        })
    }
}

/// Lock files, and two commits in which they differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Locked {
    pub format: Format,
    /// From the top. The requirements files of one folder go together, as they may pin the same.
    pub paths: Vec<PathBuf>,
    pub old: String,
    pub new: String,
}

impl Locked {
    /// The lock files among `paths`, outermost first.
    pub fn among(paths: &[&Path], old: &str, new: &str) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for &path in paths {
            let Some(format) = Format::of_path(path) else {
                continue;
            };
            let mut known = all
                .iter_mut()
                .filter(|it| it.format == Format::Requirements);
            match known.find(|it| it.format == format && path.parent() == Some(it.folder())) {
                Some(locked) => locked.paths.push(path.into()),
                None => all.push(Self {
                    format,
                    paths: vec![path.into()],
                    old: old.into(),
                    new: new.into(),
                }),
            }
        }
        all.sort_by_key(|locked| locked.folder().iter().count());
        all
    }

    pub fn folder(&self) -> &Path {
        self.paths[0].parent().unwrap_or(Path::new(""))
    }

    pub fn is_manifest(&self, path: &Path) -> bool {
        let manifest = self.format.manifest();
        path.starts_with(self.folder()) && manifest.is_some_and(|name| path.ends_with(name))
    }

    /// Whether `path` is one of the lock files, or a manifest that they are made from.
    pub fn depends_on(&self, path: &Path) -> bool {
        self.paths.iter().any(|own| own == path) || self.is_manifest(path)
    }
}
