//! What launched workers are given, since they may share no file with this machine.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{ProbeSetup, tidy};
use crate::config::Settings;
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::workers::launched::{Fleet, Setup, Shipment};
use crate::workers::{Place, Plan};

/// A larger file from outside the repository must be on the workers' machines already.
const LARGEST_SHIPMENT: u64 = 64 << 20;

impl ProbeSetup {
    pub(super) fn fleet(
        &self,
        settings: &Settings,
        repo: Option<&Repo>,
        plan: Plan,
        logs: &Path,
    ) -> Result<Fleet> {
        let launchers = settings.running.launcher.clone();
        for launcher in &launchers {
            ensure!(
                shell_words::split(launcher).is_ok_and(|words| !words.is_empty()),
                "--launcher `{launcher}` is not a command. Write a prefix such as \"ssh HOST\""
            );
        }
        // Whether a commit has a hot fix already, and how to merge it, is read from the history.
        let needs_history = settings.knowledge.reads_history
            || !plan.checks_out
            || !self.cherry_picks.is_empty()
            || !self.patches.is_empty();
        let setup = Setup {
            origin: repo.map(|repo| repo.origin(needs_history)).transpose()?,
            overlay: self.overlay(),
            files: self.shipments(&plan),
            work_dir: settings.state.work_dir.clone(),
            logs: std::path::absolute(logs)?,
            patience: settings.running.worker_timeout,
            plan,
        };
        Ok(Fleet {
            launchers,
            program: settings.running.worker_program.clone(),
            setup,
            repo: repo.cloned(),
        })
    }

    fn shipments(&self, plan: &Plan) -> Vec<Shipment> {
        let shipments = self.files.outside.iter().filter_map(|(word, outside)| {
            let path = match plan.places.get(word) {
                Some(Place::At(path)) => path.clone(),
                _ => tidy(plan.user_top.join(&plan.prefix).join(word)),
            };
            path.metadata()
                .ok()
                .filter(|file| file.is_file() && file.len() <= LARGEST_SHIPMENT)?;
            let file = FileCopy::read(&path, path.clone()).ok()?;
            let exact = outside.script.is_some();
            let is_installed_program = !exact && file.executable && word.starts_with('/');
            (!is_installed_program).then(|| Shipment {
                word: word.clone(),
                file,
                exact,
            })
        });
        shipments.collect()
    }
}
