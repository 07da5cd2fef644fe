//! The commands with which a project makes, from its sources, files that its tests load.

use std::path::Path;

use serde_json::Value;

use super::own_packages::{QUIETLY, in_checkout, using_venv};
use super::plan::EnvironmentPlan;
use crate::repo::Repo;
use crate::text::decode;

/// `prepare` comes last, since it often only installs hooks.
const SCRIPTS: [&str; 3] = ["build", "compile", "prepare"];

pub struct GuessedBuild {
    /// As the user would type it.
    pub name: String,
    pub command: String,
}

impl EnvironmentPlan {
    /// Those for this commit and a probe that runs in `folder`, the likeliest first.
    pub fn guessed_builds(&self, repo: &Repo, commit: &str, folder: &Path) -> Vec<GuessedBuild> {
        let read = |folder: &Path| repo.file_at(commit, folder.join("package.json")).ok()?;
        let manifest = folder.ancestors().find_map(read).unwrap_or_default();
        let manifest: Value = serde_json::from_str(&decode(&manifest)).unwrap_or_default();
        let scripts = SCRIPTS.into_iter();
        let scripts = scripts.filter(|&it| manifest["scripts"][it].is_string());
        (self
            .python_build()
            .into_iter()
            .chain(scripts.map(node_build)))
        .collect()
    }

    /// Only a checkout's own copy of an environment may be installed into.
    fn python_build(&self) -> Option<GuessedBuild> {
        let project = in_checkout(self.compiled_project.as_ref()?);
        let venv = using_venv(&self.links.iter().find(|link| link.is_venv())?.path);
        let install = format!("pip install --no-deps -e {project}");
        Some(GuessedBuild {
            name: "pip install -e .".into(),
            command: format!(
                "{venv} && if python -m pip -V; then python -m {install}; else uv {install}; fi"
            ),
        })
    }
}

fn node_build(script: &str) -> GuessedBuild {
    let command = format!("npm run --if-present {script}");
    GuessedBuild {
        name: format!("npm run {script}"),
        command: match script {
            "prepare" => format!("{QUIETLY}; {command}"),
            _ => command,
        },
    }
}
