//! Saying so when commits that ask for different dependencies all get the user's.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::findings::{Findings, UserTree, listed};
use crate::environment::{Ecosystem, Link, LinkKind, lock_file_of, required_by};
use crate::text::decode;
use crate::workers::probe_setup::named_files::Ends;
use crate::workers::probe_setup::uncommitted::{has_word, is_test};

pub fn warn(tree: &UserTree, ends: Ends, found: &mut Findings) -> Result<()> {
    if found.plan.setup.is_some() || tree.installs() {
        return Ok(());
    }
    let has_link = |is_it: &dyn Fn(&Link) -> bool| found.plan.links.iter().any(is_it);
    let is_users = |ecosystem| match ecosystem {
        Ecosystem::Node => {
            has_link(&|it| it.path.ends_with("node_modules") || it.path.ends_with(".pnp.cjs"))
        }
        Ecosystem::Python => found.plan.python.is_some(),
        Ecosystem::Vendored => {
            has_link(&|it| it.kind == LinkKind::Asked && tree.top.join(&it.path).is_dir())
        }
        Ecosystem::Fetched => has_link(&|it| it.path.ends_with("vendor")),
    };
    let mut changed = Vec::new();
    for file in &tree.tracked {
        let ecosystem = lock_file_of(file);
        let is_manifest = file == Path::new("package.json");
        let ecosystem = ecosystem.or(is_manifest.then_some(Ecosystem::Node));
        if ecosystem.is_some_and(is_users) && !is_for_other_work(file) {
            let at = |commit: &str| {
                let bytes = tree.repo.file_at(commit, file)?;
                anyhow::Ok(bytes.map(|bytes| requirements(file, &bytes)))
            };
            let olds = ends.old.iter().map(|old| at(old));
            let (olds, new) = (olds.collect::<Result<Vec<_>>>()?, at(ends.new)?);
            changed.extend(olds.iter().any(|old| *old != new).then_some(file));
        }
    }
    changed.sort_by_key(|file| file.iter().count());
    if !changed.is_empty() {
        let verb = if changed.len() == 1 {
            "changes"
        } else {
            "change"
        };
        let files = listed(changed.iter().map(|file| file.display()));
        found.warnings.push(format!(
            "{files} {verb} in the range, but every commit gets the dependencies that you have \
             installed. To give each its own, add --setup with the command that installs them."
        ));
    }
    Ok(())
}

/// Projects list what their documentation and their linters need too, and tests have samples.
fn is_for_other_work(file: &Path) -> bool {
    const WORDS: [&str; 6] = ["doc", "docs", "examples", "lint", "mypy", "typing"];
    has_word(file, &WORDS) || file.iter().count() > 2 && is_test(file)
}

/// A `package.json` says much else too.
fn requirements(file: &Path, bytes: &[u8]) -> Vec<u8> {
    match serde_json::from_str(&decode(bytes)) {
        Ok(Value::Object(mut manifest)) if file == Path::new("package.json") => {
            manifest.retain(|key, _| key.ends_with("ependencies"));
            Value::Object(manifest).to_string().into()
        }
        _ => required_by(file, bytes),
    }
}
