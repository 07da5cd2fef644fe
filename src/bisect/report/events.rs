//! `--events`: a line of JSON for each thing that happens, written as it happens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::model::{Range, Report, Verdict};
use super::names::Names;
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::output::{SCHEMA, json};

/// A failure to write does not stop a search: [`EventLog::finished`] reports it.
pub struct EventLog {
    path: PathBuf,
    file: io::Result<File>,
    /// A part of a larger question leaves the last line to that question.
    is_part: bool,
    names: Option<Rc<Names>>,
}

impl EventLog {
    /// A `resumed` search adds to the file; a new one replaces it.
    pub fn create(path: &Path, resumed: bool) -> Result<Self> {
        let file = open(path, resumed);
        let file = file.with_context(|| format!("cannot write events to {}", path.display()))?;
        Ok(Self {
            path: path.into(),
            file: Ok(file),
            is_part: false,
            names: None,
        })
    }

    pub fn of_part(path: &Path, names: Option<Rc<Names>>) -> Result<Self> {
        Ok(Self {
            is_part: true,
            names,
            ..Self::create(path, true)?
        })
    }

    /// `runs` counts those of earlier invocations.
    pub fn started(&mut self, range: &Range, runs: u64) {
        self.write("started", json!({ "range": range, "runs": runs }));
    }

    /// Writes a line for each outcome: more than one if a test report holds reruns.
    pub fn run(&mut self, run: &Run<String>) {
        let seen = &run.observation;
        for outcome in &seen.outcomes {
            let (outcome, detail) = match outcome {
                Outcome::Pass => ("pass", None),
                Outcome::Fail { signature } => ("fail", Some(signature)),
                Outcome::Untestable { reason } => ("skip", Some(reason)),
            };
            let fields = json!({
                "run": run.run,
                "commit": run.subject,
                "outcome": outcome,
                "detail": detail,
                "value": seen.measurement.as_ref().map(|measured| measured.value),
                "unit": seen.measurement.as_ref().map(|measured| &measured.unit),
                "conditions": seen.conditions,
                "status": seen.status,
                "worker": seen.worker,
                "machine": seen.machine,
                "checkout_seconds": seen.checkout_seconds,
                "build_seconds": seen.build_seconds,
                "probe_seconds": seen.probe_seconds,
                "log": seen.log,
            });
            self.write("run", fields);
        }
    }

    /// One of several tests has its verdict.
    pub fn test_verdict(&mut self, name: &str, verdict: Verdict, culprit: Option<&str>) {
        let fields = json!({ "name": name, "verdict": verdict, "culprit": culprit });
        self.write("test", fields);
    }

    pub fn warning(&mut self, message: &str) {
        let named = self.names.as_ref().map(|names| names.message(message));
        let message = named.as_deref().unwrap_or(message);
        if !message.is_empty() {
            self.write("warning", json!({ "message": message }));
        }
    }

    /// Writes the last line. It fails if any line could not be written.
    pub fn finished(mut self, report: &Report) -> Result<()> {
        if !self.is_part {
            let fields = json!({ "verdict": report.verdict, "result": report });
            self.write("finished", fields);
        }
        match self.file {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error)
                .with_context(|| format!("the events in {} are incomplete", self.path.display())),
            _ => Ok(()),
        }
    }

    fn write(&mut self, event: &str, mut fields: Value) {
        if let Some(names) = &self.names {
            names.replace_ids(&mut fields);
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = json!({ "schema": SCHEMA, "event": event, "time": time });
        if let (Value::Object(line), Value::Object(fields)) = (&mut line, fields) {
            line.extend(fields);
        }
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(json::line(&line).as_bytes())
        {
            self.file = Err(error);
        }
    }
}

/// Always appends, since the parts of a question write to the file too.
fn open(path: &Path, resumed: bool) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    // Standard error may be a file that holds earlier output.
    if !resumed && !path.starts_with("/dev") && path.is_file() {
        File::create(path)?;
    }
    File::options().create(true).append(true).open(path)
}
