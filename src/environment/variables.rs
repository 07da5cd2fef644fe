//! Making the variables that lead into the user's tree lead into the checkout.

use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::plan::{EnvironmentPlan, LinkKind};
use super::relocation::Moves;
use crate::probe::Environment;
use crate::sys::paths::Canonical;

/// Variables that list the folders in which code is looked for.
pub const SEARCH_PATHS: [&str; 10] = [
    "PATH",
    "PYTHONPATH",
    "NODE_PATH",
    "RUBYLIB",
    "PERL5LIB",
    "CLASSPATH",
    "CPATH",
    "LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
];

/// The value that a command would get.
pub fn value_of(variables: &Environment, name: &str) -> Option<OsString> {
    match variables.iter().rfind(|(other, _)| other == name) {
        Some((_, value)) => value.clone(),
        None => std::env::var_os(name),
    }
}

pub fn put_first(variables: &mut Environment, name: &str, folder: &Path) {
    let value = value_of(variables, name).filter(|value| !value.is_empty());
    let others = value.iter().flat_map(split_paths);
    if let Ok(joined) = join_paths([folder.to_owned()].into_iter().chain(others)) {
        variables.push((name.into(), Some(joined)));
    }
}

/// Holds a stand-in for each of the project's programs that is installed in `PATH`.
pub fn programs_folder(root: &Path) -> PathBuf {
    root.with_file_name(".programs")
}

/// What a word of a command must be in the checkout at `root`, if it names cargo's shared folder
/// or a program of the user's Python.
pub fn moved_word(plan: &EnvironmentPlan, root: &Path, word: &Path) -> Option<PathBuf> {
    let layer = plan.links.iter().find(|link| link.kind == LinkKind::Layer);
    if let Some(layer) = layer
        && layer.outside.as_ref()?.parent() == word.parent()
    {
        let program = root.join(&layer.path).join("bin").join(word.file_name()?);
        return program.exists().then_some(program);
    }
    cargo_moves(plan, root).of_path(word)
}

fn cargo_moves(plan: &EnvironmentPlan, root: &Path) -> Moves {
    let shared = plan.shared_builds.iter();
    Moves(shared.map(|it| (it.clone(), root.join("target"))).collect())
}

pub fn point_at_checkout(
    plan: &EnvironmentPlan,
    user_top: &Path,
    root: &Path,
    variables: &mut Environment,
) {
    if !plan.moves_variables {
        return;
    }
    let copied = plan
        .links
        .iter()
        .filter(|link| root.join(&link.path).exists());
    let mut moves = cargo_moves(plan, root);
    for link in copied.clone() {
        let source = link.source(user_top);
        let source = source.canonical().unwrap_or(source);
        moves.0.push((source, root.join(&link.path)));
    }
    let copies = moves.clone();
    moves.0.push((user_top.into(), root.into()));

    for name in SEARCH_PATHS {
        let Some(value) = value_of(variables, name) else {
            continue;
        };
        let mut folders = Vec::new();
        for folder in split_paths(&value) {
            let real = folder.canonical().unwrap_or_else(|_| folder.clone());
            let moved = moves.of_path(&real).filter(|_| folder.is_absolute());
            let has_tools = |inside: &PathBuf| name == "PATH" && user_top.join(inside) == real;
            let stays = moved.is_none() || plan.tool_folders.iter().any(has_tools);
            folders.extend(moved);
            folders.extend(stays.then_some(folder));
        }
        if let Some(moved) = join_paths(folders).ok().filter(|moved| *moved != value) {
            variables.push((name.into(), Some(moved)));
        }
    }

    for link in copied.filter(|link| link.is_venv()) {
        let venv = root.join(&link.path);
        let is_uvs = value_of(variables, "UV_PROJECT_ENVIRONMENT").is_some_and(|path| {
            let real = Path::new(&path).canonical().unwrap_or_default();
            Path::new(&path).is_absolute() && copies.of_path(&real).as_ref() == Some(&venv)
        });
        if is_uvs {
            variables.push(("UV_PROJECT_ENVIRONMENT".into(), Some(venv.clone().into())));
        }
        // `uv run` would otherwise install each commit's dependencies, before every run.
        if is_uvs || link.path.ends_with(".venv") {
            variables.push(("UV_NO_SYNC".into(), Some("1".into())));
        }
        // A pip that gets past the layer would install into the user's own Python.
        if link.kind == LinkKind::Layer && value_of(variables, "PIP_REQUIRE_VIRTUALENV").is_none() {
            variables.push(("PIP_REQUIRE_VIRTUALENV".into(), Some("1".into())));
        }
        if matches!(
            link.kind,
            LinkKind::Venv { is_active: true } | LinkKind::Layer
        ) {
            let mut programs = ["Scripts", "bin"].map(|name| venv.join(name)).into_iter();
            if let Some(programs) = programs.find(|folder| folder.is_dir()) {
                put_first(variables, "PATH", &programs);
            }
            variables.push(("VIRTUAL_ENV".into(), Some(venv.into())));
        }
    }

    if !plan.programs.is_empty() {
        put_first(variables, "PATH", &programs_folder(root));
    }
    // pnpm would refuse to run a script, or install first, at a commit with another lock file.
    if root.join("node_modules/.modules.yaml").exists() {
        for prefix in ["npm", "pnpm"] {
            let name = format!("{prefix}_config_verify_deps_before_run");
            variables.push((name, Some("false".into())));
        }
    }
    let own_target = |name: &String| (name.clone(), Some(root.join("target").into()));
    variables.extend(plan.cargo_folders.iter().map(own_target));
}
