//! Checking `--link`, `--setup` and `--setup-key` against the user's tree.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use glob::Pattern;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::user_tree::{Findings, UserTree};
use crate::config::Checkouts;
use crate::environment::plan::{LinkKind, Setup};
use crate::probe::CommandLine;
use crate::sys::paths::{to_text, without_dots};

pub fn add_links(tree: &UserTree, options: &Checkouts, found: &mut Findings) -> Result<()> {
    for typed in &options.link {
        let shown = typed.strip_prefix(&tree.here).unwrap_or(typed).display();
        ensure!(typed.exists(), "--link {shown}: there is no such file");
        let whole = without_dots(&tree.here.join(typed));
        if whole.parent() == tree.top.parent() && whole != tree.top && whole.is_dir() {
            found.plan.siblings.push(whole);
            continue;
        }
        let path = tree.repo.path_from_top(typed).with_context(|| {
            format!("--link {shown}: it is outside the repository's tree, and is used from there")
        })?;
        if !tree.tracked.iter().any(|file| file.starts_with(&path)) {
            found.link(&path, LinkKind::Asked);
            continue;
        }
        // Each commit has its own version of the rest.
        let parts = Vec::from_iter(tree.untracked.iter().filter(|it| it.starts_with(&path)));
        ensure!(
            !parts.is_empty(),
            "--link {shown}: git tracks it, so each commit has its own. --pin {shown} would lay \
             today's copy over every commit"
        );
        for part in parts {
            found.link(part, LinkKind::Asked);
        }
    }
    Ok(())
}

pub fn add_setup(tree: &UserTree, options: &Checkouts, found: &mut Findings) -> Result<()> {
    let Some(command) = &options.setup else {
        return Ok(());
    };
    let mut keys = Vec::new();
    let mut has_match = options.setup_key.is_empty();
    for typed in &options.setup_key {
        let shown = typed.strip_prefix(&tree.here).unwrap_or(typed).display();
        let key = tree
            .repo
            .path_from_top(typed)
            .with_context(|| format!("--setup-key {shown}: it is outside the repository's tree"))?;
        let key = if tree.top.join(&key).exists() {
            Pattern::escape(&to_text(&key))
        } else {
            to_text(&key)
        };
        let pattern = Pattern::new(&key).with_context(|| format!("--setup-key {shown}"))?;
        let mut paths = tree.tracked.iter().flat_map(|file| file.ancestors());
        has_match |= paths.any(|path| pattern.matches_path(path));
        keys.push(key);
    }
    if !has_match {
        found.warnings.push(
            "--setup-key names no file that git tracks in your tree, so --setup may run only once."
                .into(),
        );
    }

    let has_usual_keys = keys.is_empty();
    let mut scripts = Vec::new();
    for word in CommandLine::shell(command).mentions() {
        let path = Path::new(&word.path);
        let is_script = word.role.is_executed() && word.names_file();
        match tree.repo.path_from_top(path) {
            Some(file) if path.is_file() && (is_script || has_usual_keys) => {
                keys.push(Pattern::escape(&to_text(&file)));
            }
            None if is_script => scripts.push(fs::read(path).map(digest).ok()),
            _ => {}
        }
    }
    let venvs = found.plan.links.iter().filter(|link| link.is_venv());
    let venvs = Vec::from_iter(venvs.map(|link| to_text(&link.source(tree.top))));
    let folder = to_text(tree.repo.prefix());
    found.plan.setup = Some(Setup {
        command: command.clone(),
        keys,
        has_usual_keys,
        context: digest(json!([folder, tree.probe.env, scripts, venvs]).to_string()),
    });
    Ok(())
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
