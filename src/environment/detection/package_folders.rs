//! Finding the packages that a package manager has installed in the user's tree.

use std::path::Path;

use super::user_tree::{Findings, UserTree};
use crate::environment::node_packages::{copies_of_own_packages, is_installed};
use crate::environment::plan::LinkKind;
use crate::text::listed;

/// Where Composer and Bundler install. Other projects give these names to other things, so each
/// counts only beside its manifest.
const BESIDE_A_MANIFEST: [(&str, &str); 4] = [
    ("vendor", "composer.json"),
    ("vendor", "Gemfile"),
    ("vendor/bundle", "Gemfile"),
    (".bundle", "Gemfile"),
];

fn is_beside_its_manifest(path: &Path, tree: &UserTree) -> bool {
    BESIDE_A_MANIFEST.iter().any(|(name, manifest)| {
        let project = path.ancestors().nth(name.split('/').count());
        path.ends_with(name) && project.is_some_and(|it| tree.tracked.contains(&it.join(manifest)))
    })
}

pub fn detect(tree: &UserTree, found: &mut Findings) {
    let mut copied = Vec::new();
    for path in &tree.untracked {
        let has_packages = is_installed(path) || is_beside_its_manifest(path, tree);
        if has_packages && tree.top.join(path).exists() && found.link(path, LinkKind::Found) {
            copied.push(path);
        }
    }
    if copied.is_empty() {
        return;
    }
    copied.sort_by_key(|path| path.iter().count());
    let names = listed(copied.iter().map(|path| path.display()));
    found
        .adapted
        .push(format!("Each checkout gets a copy of your {names}."));

    let copies = copies_of_own_packages(tree.top, &tree.tracked);
    if !copies.is_empty() {
        let names = listed(
            copies
                .iter()
                .flat_map(|(copy, _)| copy.file_name())
                .map(|it| it.display()),
        );
        found.adapted.push(format!(
            "Node uses the checkout in place of the installed {names}."
        ));
    }
}
