//! Finding variables and programs that lead into the user's tree.

use std::env::split_paths;
use std::path::PathBuf;

use super::user_tree::{Findings, UserTree};
use crate::environment::variables::SEARCH_PATHS;
use crate::text::listed;

pub fn detect(tree: &UserTree, found: &mut Findings) {
    found.plan.moves_variables = true;
    let mut moved = Vec::from(SEARCH_PATHS);
    moved.retain(|name| {
        folders_in_tree(tree, name)
            .iter()
            .any(|it| !found.is_linked(it))
    });
    if !moved.is_empty() {
        let verb = if moved.len() == 1 { "leads" } else { "lead" };
        let names = listed(moved);
        found
            .adapted
            .push(format!("{names} {verb} into the checkout."));
    }

    let mut folders = folders_in_tree(tree, "PATH");
    folders.retain(|folder| {
        !found.is_linked(folder) && !tree.tracked.iter().any(|file| file.starts_with(folder))
    });
    found.plan.tool_folders = folders;

    for (name, program) in tree.programs() {
        if let Some(real) = tree.inside(&program)
            && tree.probe.build.is_none()
            && !found.is_linked(&real)
            && !tree.tracked.contains(&real)
        {
            found.warnings.push(format!(
                "`{name}` is {} in your own tree, and is the same at every commit. If it is the \
                 program under test, make it with --build.",
                real.display()
            ));
        }
    }
}

fn folders_in_tree(tree: &UserTree, variable: &str) -> Vec<PathBuf> {
    let value = tree.variable(variable).unwrap_or_default();
    split_paths(&value)
        .filter_map(|folder| tree.inside(&folder))
        .collect()
}
