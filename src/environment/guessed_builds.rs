//! The commands with which a Node project makes files from its sources.

use std::path::Path;

use serde_json::Value;

use super::own_packages::QUIETLY;
use crate::repo::Repo;
use crate::text::decode;

/// `prepare` comes last, since it often only installs hooks.
const SCRIPTS: [&str; 3] = ["build", "compile", "prepare"];

pub struct GuessedBuild {
    /// As the user would type it.
    pub name: String,
    pub command: String,
}

/// Those of the `package.json` that is nearest to `folder` in this commit.
pub fn guessed_builds(repo: &Repo, commit: &str, folder: &Path) -> Vec<GuessedBuild> {
    let read = |folder: &Path| repo.file_at(commit, folder.join("package.json")).ok()?;
    let manifest = folder.ancestors().find_map(read).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&decode(&manifest)).unwrap_or_default();
    let scripts = SCRIPTS
        .iter()
        .filter(|&it| manifest["scripts"][it].is_string());
    let build = |&script: &&str| {
        let command = format!("npm run --if-present {script}");
        GuessedBuild {
            name: format!("npm run {script}"),
            command: match script {
                "prepare" => format!("{QUIETLY}; {command}"),
                _ => command,
            },
        }
    };
    scripts.map(build).collect()
}
