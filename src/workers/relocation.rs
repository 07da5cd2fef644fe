//! Making what points into one tree point into another.

use std::path::{Component, Path, PathBuf};

use crate::sys::paths::Canonical;

/// The target that a copy of `link` needs, to lead to the same file of its own tree if `link`
/// leads into the tree at `top`, and else to the very same file. `at` is where the copy is put,
/// from the top of its tree.
pub fn portable_target(link: &Path, top: &Path, at: &Path) -> std::io::Result<PathBuf> {
    let written = link.read_link()?;
    let mut target = link.parent().unwrap_or(top).to_owned();
    for part in written.components() {
        match part {
            Component::ParentDir => drop(target.pop()),
            part => target.push(part),
        }
    }
    if written.is_relative() && target.starts_with(top) {
        return Ok(written);
    }
    // `npm link` leads out of the tree and back in.
    let real = link.canonical().unwrap_or_default();
    Ok(match target.strip_prefix(top).or(real.strip_prefix(top)) {
        Ok(inside) => (at.iter().skip(1).map(|_| Path::new("..")))
            .chain([inside])
            .collect(),
        Err(_) => target,
    })
}
