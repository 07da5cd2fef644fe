//! What launched workers are given, since they may share no file with this machine.

use std::path::Path;

use anyhow::{Result, ensure};

use super::named_files::with_real_folder;
use super::stored::ProbeSetup;
use crate::config::Settings;
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::sys::paths::has_root;
use crate::workers::launched::{LaunchSpec, Payload, SentFile};
use crate::workers::plan::{FileLocation, WorkerPlan};

/// A larger file from outside the repository must be on the workers' machines already.
const LARGEST_SENT_FILE: u64 = 64 << 20;

impl ProbeSetup {
    pub(super) fn launch_spec(
        &self,
        settings: &Settings,
        repo: Option<&Repo>,
        plan: WorkerPlan,
        logs: &Path,
    ) -> Result<LaunchSpec> {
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
        let payload = Payload {
            origin: repo.map(|repo| repo.origin(needs_history)).transpose()?,
            overlay: self.overlay(),
            files: self.sent_files(&plan),
            work_dir: settings.state.work_dir.clone(),
            logs: std::path::absolute(logs)?,
            timeout: settings.running.worker_timeout,
            plan,
        };
        Ok(LaunchSpec {
            launchers,
            program: settings.running.worker_program.clone(),
            payload,
            repo: repo.cloned(),
        })
    }

    fn sent_files(&self, plan: &WorkerPlan) -> Vec<SentFile> {
        let sent_files = self.files.outside.iter().filter_map(|(word, outside)| {
            let path = match plan.locations.get(word) {
                Some(FileLocation::At(path)) => path.clone(),
                _ => with_real_folder(plan.user_top.join(&plan.prefix).join(word)),
            };
            path.metadata()
                .ok()
                .filter(|file| file.is_file() && file.len() <= LARGEST_SENT_FILE)?;
            let file = FileCopy::read(&path, path.clone()).ok()?;
            let exact = outside.script.is_some();
            let is_installed_program = !exact && file.executable && has_root(word);
            (!is_installed_program).then(|| SentFile {
                word: word.clone(),
                file,
                exact,
            })
        });
        sent_files.collect()
    }
}
