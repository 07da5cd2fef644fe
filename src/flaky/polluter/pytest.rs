//! Driving pytest through a plugin, which works behind any wrapper that keeps the environment.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::config::Settings;
use crate::probe::{End, Ran, Tool, run_tool};
use crate::sys::scratch::Scratch;

const PLUGIN: &str = "git_culprit_order";

/// An error quotes so many lines of pytest's output, which hold the end of a traceback.
const QUOTED_LINES: usize = 15;

/// The last that the plugin said in a run.
#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Answer {
    Listed(Listing),
    /// The victim is not among the tests.
    Missing,
    /// The victim had not started yet.
    Collected,
    Started,
    /// The victim ran past its limit.
    Hung,
    Passed,
    Skipped,
    Failed {
        message: String,
        details: String,
    },
}

#[derive(Deserialize)]
pub struct Listing {
    pub tests: Vec<ListedTest>,
    /// Every file that was imported to find them, whether or not it has any.
    pub files: Vec<ListedTest>,
    /// The arguments that chose them.
    pub paths: Vec<String>,
    /// Those that keep the project's plugins from changing the order.
    pub flags: Vec<String>,
    /// The files that could not be collected.
    pub unreadable: Vec<String>,
}

#[derive(Deserialize)]
pub struct ListedTest {
    pub id: String,
    /// The id as it is typed in the current folder.
    pub argument: String,
}

pub struct Pytest {
    /// Holds the plugin and its answers.
    folder: Scratch,
    /// The user's variables, and those that load the plugin.
    pub env: Vec<(String, String)>,
}

impl Pytest {
    pub fn new(settings: &Settings) -> Result<Self> {
        let folder = Scratch::new()?;
        let plugin = folder.path().join(PLUGIN).with_extension("py");
        fs::write(plugin, include_str!("git_culprit_order.py"))?;
        let mut env = settings.probe.env.clone();
        let folders = variable(&env, "PYTHONPATH").into_iter();
        let folders = folders.flat_map(|paths| Vec::from_iter(std::env::split_paths(&paths)));
        let folders = std::env::join_paths(folders.chain([folder.path().into()]))?;
        let plugins = Vec::from_iter(
            variable(&env, "PYTEST_PLUGINS")
                .into_iter()
                .chain([PLUGIN.into()]),
        );
        env.extend([
            ("PYTHONPATH".into(), folders.to_string_lossy().into_owned()),
            ("PYTEST_PLUGINS".into(), plugins.join(",")),
            ("CULPRIT_PYTEST".into(), folder.path().display().to_string()),
        ]);
        Ok(Self { folder, env })
    }

    /// What `CULPRIT_INPUT` holds for a run of these tests. With none, pytest only lists its own.
    pub fn request(tests: &[&str], as_typed: bool, victims_limit: Option<f64>) -> Vec<u8> {
        let request =
            serde_json::json!({"run": tests, "as_typed": as_typed, "limit": victims_limit});
        request.to_string().into_bytes()
    }

    /// Takes the answer of the run with this `CULPRIT_RUN`.
    pub fn take_answer(&self, run: &str) -> Option<Answer> {
        let path = self.folder.path().join(run);
        let lines = fs::read_to_string(&path).ok()?;
        let _ = fs::remove_file(path);
        // Python's `faulthandler` writes this, and the stacks of all threads, as it ends the victim.
        if lines.contains("\nTimeout (") {
            return Some(Answer::Hung);
        }
        lines
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok())
    }

    /// The tests that `runner` would run. Unless `as_typed`, no plugin shuffles them.
    pub fn list(&self, runner: &[String], as_typed: bool, signal: &AtomicUsize) -> Result<Listing> {
        let request = self.folder.path().join("request.json");
        fs::write(&request, Self::request(&[], as_typed, None))?;
        let mut env = self.env.clone();
        env.push(("CULPRIT_INPUT".into(), request.display().to_string()));
        env.push(("CULPRIT_RUN".into(), "0".into()));
        let ran = run_tool(&Tool {
            argv: runner,
            dir: Path::new("."),
            env: &env,
            log: &self.folder.path().join("listing.log"),
            timeout: None,
            signal,
        })?;
        match self.take_answer("0") {
            _ if ran.end == End::Stopped => bail!("interrupted"),
            Some(Answer::Listed(listing)) if !listing.tests.is_empty() => Ok(listing),
            _ => Err(why_not_listed(&ran)).context("pytest listed no tests"),
        }
    }
}

/// The value that the runner would get, unless it is empty.
fn variable(env: &[(String, String)], name: &str) -> Option<String> {
    let given = env.iter().rfind(|(set, _)| set == name);
    let value = given.map(|(_, value)| value.clone());
    (value.or_else(|| std::env::var(name).ok())).filter(|value| !value.is_empty())
}

fn why_not_listed(ran: &Ran) -> anyhow::Error {
    let output = String::from_utf8_lossy(&ran.output);
    let lines = Vec::from_iter(output.trim_end().lines());
    let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n  ");
    anyhow::anyhow!(match &ran.end {
        End::NotStarted { reason, .. } => reason.clone(),
        _ if ran.printed(&format!("No module named '{PLUGIN}'")) => {
            "it cannot find the plugin that sets the order, because the runner replaces PYTHONPATH. \
             Give that as --env PYTHONPATH=… instead"
                .into()
        }
        _ => format!(
            "the runner must pass PYTHONPATH, PYTEST_PLUGINS and CULPRIT_* on to it. Its output \
             ends:\n  {last}"
        ),
    })
}
