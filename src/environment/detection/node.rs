//! Finding a Node project's installed packages.

use super::user_tree::{Findings, UserTree};
use crate::environment::node_packages::{copies_of_own_packages, is_installed};
use crate::environment::plan::LinkKind;
use crate::text::listed;

pub fn detect(tree: &UserTree, found: &mut Findings) {
    let mut copied = Vec::new();
    for path in &tree.untracked {
        if is_installed(path) && tree.top.join(path).exists() && found.link(path, LinkKind::Found) {
            copied.push(path);
        }
    }
    if copied.is_empty() {
        return;
    }
    copied.sort_by_key(|path| path.iter().count());
    let names = listed(copied.iter().map(|path| path.display()));
    (found.adapted).push(format!("Each checkout gets a copy of your {names}."));

    let copies = copies_of_own_packages(tree.top, &tree.tracked);
    if !copies.is_empty() {
        let names = listed(
            copies
                .iter()
                .flat_map(|(copy, _)| copy.file_name())
                .map(|it| it.display()),
        );
        (found.adapted).push(format!(
            "Node uses the checkout in place of the installed {names}."
        ));
    }
}
