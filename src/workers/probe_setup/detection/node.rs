//! Finding a Node project's installed packages.

use super::findings::{Findings, UserTree, listed};
use crate::workers::environment::LinkKind;

/// What Yarn installs in place of `node_modules`.
const PLUG_AND_PLAY: [&str; 5] = [
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".yarn",
    ".yarn/cache",
    ".yarn/unplugged",
];

pub fn detect(tree: &UserTree, found: &mut Findings) {
    let mut copied = Vec::new();
    for path in &tree.untracked {
        let is_installed = path.ends_with("node_modules")
            || PLUG_AND_PLAY.iter().any(|name| path.ends_with(name))
            || path.ends_with(".yarn/install-state.gz");
        if is_installed && tree.top.join(path).exists() && found.link(path, LinkKind::Found) {
            copied.push(path);
        }
    }
    copied.sort_by_key(|path| path.iter().count());
    if !copied.is_empty() {
        let names = listed(copied.iter().map(|path| path.display()));
        (found.adapted).push(format!("Each checkout gets a copy of your {names}."));
    }
}
