//! Pathspecs that keep their meaning when a search is resumed from another folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::repository::Repo;

impl Repo {
    /// This repository, as seen by a user who stands at its top.
    pub fn at_top(&self) -> Self {
        Self {
            prefix: PathBuf::new(),
            ..self.clone()
        }
    }

    /// What a pathspec that was typed in the user's subfolder is at the top.
    pub fn pathspec_at_top(&self, pathspec: &str) -> Result<String> {
        let magic_length = match pathspec.strip_prefix(':') {
            Some(rest) if rest.starts_with('(') => rest.find(')').map_or(0, |close| close + 2),
            Some(rest) => pathspec.len() - rest.trim_start_matches(['/', '!', '^']).len(),
            None => 0,
        };
        let (magic, path) = pathspec.split_at(magic_length);
        let is_at_top =
            magic.contains('/') || magic.split(['(', ',', ')']).any(|word| word == "top");
        if is_at_top
            || path.is_empty()
            || self.prefix.as_os_str().is_empty() && Path::new(path).is_relative()
        {
            return Ok(pathspec.to_owned());
        }
        let from_top = self
            .path_from_top(Path::new(path))
            .with_context(|| format!("{path} is outside the repository"))?;
        let from_top = from_top.to_string_lossy();
        Ok(format!(
            "{magic}{}",
            if from_top.is_empty() { "." } else { &from_top }
        ))
    }
}
