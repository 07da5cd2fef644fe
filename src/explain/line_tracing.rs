//! Seeing which changed lines a run of the probe executes, in Python and in shell scripts.
//!
//! Both write the notes that `tracer.py` describes, to a file for each run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::Result;
use tempfile::TempDir;

use super::shell_tracing;
use super::trials::JobRuns;
use crate::bisect::finding::Finding;
use crate::engine::confirm::Reading;
use crate::formats::junit::{Attempt, Failure, TestCase};
use crate::locate::Spectrum;
use crate::probe::Job;
use crate::text::decode;

/// The lines of one file that are of interest, and the file's text.
pub struct WatchedFile {
    pub path: String,
    pub text: String,
    pub lines: BTreeSet<u32>,
}

impl WatchedFile {
    pub fn can_be_traced(&self) -> bool {
        self.is_python() || shell_tracing::is_script(&self.path, &self.text)
    }

    fn is_python(&self) -> bool {
        let first = self.text.lines().next().unwrap_or_default();
        self.path.ends_with(".py") || first.starts_with("#!") && first.contains("python")
    }
}

pub struct Tracer<'a> {
    files: &'a [WatchedFile],
    folder: TempDir,
    /// Runs the probe so that it leaves notes.
    pub job: Job,
}

impl<'a> Tracer<'a> {
    pub fn new(finding: &Finding, commit: &str, files: &'a [WatchedFile]) -> Result<Self> {
        // Launched workers are likelier to share the state folder than the temporary one. For
        // local ones, a search path that leads into the user's tree is pointed at the checkout.
        let folder = if finding.settings.running.launcher.is_empty() {
            tempfile::tempdir()?
        } else {
            tempfile::tempdir_in(std::path::absolute(finding.dir.path())?)?
        };
        let shown = folder.path().to_string_lossy().into_owned();
        let mut job = Job::at_commit(commit.into());
        if files.iter().any(WatchedFile::is_python) {
            let paths: Vec<&String> = files.iter().map(|file| &file.path).collect();
            fs::write(
                folder.path().join("files.json"),
                serde_json::to_vec(&paths)?,
            )?;
            fs::write(
                folder.path().join("sitecustomize.py"),
                include_str!("tracer.py"),
            )?;
            let own = finding.setup.probe.env.get("PYTHONPATH").cloned();
            let own = own
                .or_else(|| std::env::var("PYTHONPATH").ok())
                .filter(|it| !it.is_empty());
            let own = own.iter().flat_map(std::env::split_paths);
            let paths = std::env::join_paths([folder.path().into()].into_iter().chain(own))?;
            job.env
                .push(("PYTHONPATH".into(), paths.to_string_lossy().into()));
        }
        for (number, file) in files.iter().enumerate() {
            if shell_tracing::is_script(&file.path, &file.text) {
                let notes = format!("{}/\"${{CULPRIT_RUN-0}}\"", shell_words::quote(&shown));
                let note = |line| format!("printf '{number}\\t{line}\\t\\n' 2>/dev/null >>{notes}");
                let noting = shell_tracing::instrument(&file.text, &file.lines, note);
                let mut diff = diffy::DiffOptions::new();
                diff.set_original_filename(format!("a/{}", file.path));
                diff.set_modified_filename(format!("b/{}", file.path));
                let patch = diff.create_patch(&file.text, &noting).to_string();
                job.patch.get_or_insert_default().extend(patch.bytes());
            }
        }
        Ok(Self { files, folder, job })
    }

    pub fn has_notes(&self, seen: &JobRuns) -> bool {
        seen.numbers
            .iter()
            .any(|run| self.folder.path().join(run.to_string()).exists())
    }

    /// Each pytest test in a run is a test of the spectrum; any other run is one as a whole.
    pub fn spectrum(&self, seen: &JobRuns) -> Spectrum {
        let mut spectrum = Spectrum::default();
        for (run, reading) in seen.numbers.iter().zip(&seen.readings) {
            let run_failed = *reading == Reading::Failed(true);
            let notes = fs::read(self.folder.path().join(run.to_string())).unwrap_or_default();
            let notes = decode(&notes);
            let (mut tests, mut lines) = (BTreeMap::new(), BTreeMap::<&str, Vec<_>>::new());
            for note in notes.lines() {
                match note.splitn(3, '\t').collect::<Vec<_>>()[..] {
                    [outcome @ ("passed" | "failed"), _, test] => {
                        *tests.entry(test).or_default() |= outcome == "failed";
                    }
                    [file, line, test] => {
                        lines.entry(test).or_default().extend(self.line(file, line))
                    }
                    _ => {}
                }
            }
            // The probe has the last word: it may ask about one test, or about something else.
            tests.retain(|_, failed: &mut bool| run_failed || !*failed);
            if tests.is_empty() || run_failed && !tests.values().any(|&failed| failed) {
                tests = [("", run_failed)].into();
                lines = [("", lines.into_values().flatten().collect())].into();
            }
            for (name, failed) in tests {
                let attempt = if failed {
                    Attempt::Failed(Failure::default())
                } else {
                    Attempt::Passed
                };
                let test = spectrum.outcomes.add(&TestCase {
                    name: format!("run {run} {name}"),
                    attempts: vec![attempt],
                    ..TestCase::default()
                });
                spectrum.measured.insert(test);
                // What runs outside any test, as on import, serves them all.
                for &(path, line) in [name, ""]
                    .iter()
                    .filter_map(|name| lines.get(name))
                    .flatten()
                {
                    spectrum.cover(test, path, [line]);
                }
            }
        }
        spectrum
    }

    fn line(&self, file: &str, line: &str) -> Option<(&'a str, u32)> {
        let (file, line) = (
            self.files.get(file.parse::<usize>().ok()?)?,
            line.parse().ok()?,
        );
        file.lines.contains(&line).then_some((&file.path, line))
    }
}
