//! Flags that are also keys of `bisect.toml`. Each group serializes to those keys.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::{Chance, Options, PathPrior, Span};

/// The options that these flags give. A flag that was left out gives none.
pub fn options(flags: &impl Serialize) -> Result<Options> {
    let mut keys = serde_json::to_value(flags)?;
    if let Value::Object(keys) = &mut keys {
        let absent = [Value::Null, Value::Bool(false), Value::Array(Vec::new())];
        keys.retain(|_, value| !absent.contains(value));
    }
    Ok(serde_json::from_value(keys)?)
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Range")]
#[serde(rename_all = "kebab-case")]
pub struct RangeFlags {
    /// A commit from before the change (repeatable) [default: that of a git bisect in progress,
    /// else search backwards for one]
    #[arg(long, visible_alias = "old", value_name = "REV")]
    pub good: Vec<String>,
    /// A commit from after the change [default: HEAD]
    #[arg(long, visible_alias = "new", value_name = "REV")]
    pub bad: Option<String>,
    /// Whether the failure rate rises or falls from old to new [default: regression]
    #[arg(long, value_parser = ["regression", "fix"])]
    find: Option<String>,
    /// Suspect the commits that touch these paths (repeatable)
    #[arg(long, value_name = "PATHSPEC")]
    pub path: Vec<String>,
    /// Blame a mainline commit
    #[arg(long)]
    first_parent: bool,
    /// Blame a mainline commit, then go on inside the merge
    #[arg(long)]
    descend: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Certainty")]
#[serde(rename_all = "kebab-case")]
pub struct CertaintyFlags {
    /// Chance that the verdict is right, as 0.95 or 95% [default: 0.95]
    #[arg(long, value_name = "C")]
    confidence: Option<Chance>,
    /// The rarest failure worth looking for [default: 0.05]
    #[arg(long, value_name = "P")]
    min_rate: Option<Chance>,
    /// Trust single runs
    #[arg(long)]
    deterministic: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "What is already known")]
#[serde(rename_all = "kebab-case")]
pub struct KnowledgeFlags {
    /// The failure rate before the change [default: learned]
    #[arg(long, value_name = "P")]
    old_rate: Option<Chance>,
    /// The failure rate after the change [default: learned]
    #[arg(long, value_name = "P")]
    new_rate: Option<Chance>,
    /// Commits that touch these paths are WEIGHT times likelier (repeatable)
    #[arg(long, value_name = "PATHSPEC=WEIGHT")]
    prior: Vec<PathPrior>,
    /// Past results to start from, CSV or JSON Lines: commit, outcome
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// The probe looks at git history, so commits with the same tree may differ
    #[arg(long)]
    reads_history: bool,
    /// What a change of checkout costs, in probe runs [default: measured]
    #[arg(long, value_name = "C")]
    build_cost: Option<f64>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Probe")]
#[serde(rename_all = "kebab-case")]
pub struct ProbeFlags {
    /// Use [probes.NAME] of bisect.toml
    #[arg(long, value_name = "NAME")]
    probe: Option<String>,
    /// A shell command to run once per commit or candidate; its failure makes that untestable
    #[arg(long, value_name = "CMD")]
    build: Option<String>,
    /// Count a failure only if its output matches
    #[arg(long = "match", value_name = "REGEX")]
    #[serde(rename = "match")]
    pattern: Option<String>,
    /// Judge this one test in the report named by --junit
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// The JUnit XML that the probe writes: a file, a folder or a glob
    #[arg(long, value_name = "PATH")]
    junit: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Checkouts")]
#[serde(rename_all = "kebab-case")]
pub struct CheckoutFlags {
    /// Lay today's copy of this file or folder over every commit (repeatable)
    #[arg(long, value_name = "PATH")]
    pin: Vec<PathBuf>,
    /// Apply this patch wherever it is missing (repeatable)
    #[arg(long, value_name = "FILE")]
    patch: Vec<PathBuf>,
    /// Apply this commit wherever it is missing (repeatable)
    #[arg(long, value_name = "REV")]
    cherry_pick: Vec<String>,
    /// Remove ignored files too before each checkout, so that no build is incremental
    #[arg(long)]
    clean: bool,
}

/// What may change when a search is resumed.
#[derive(Args, Serialize)]
#[command(next_help_heading = "Running")]
#[serde(rename_all = "kebab-case")]
pub struct RunningFlags {
    /// What a failure other than the one asked for counts as [default: skip]
    #[arg(long, value_parser = ["pass", "skip"])]
    on_other: Option<String>,
    /// The limit for one run, as 90s or 10m
    #[arg(long, value_name = "DUR")]
    timeout: Option<Span>,
    /// What a run that hits --timeout counts as [default: skip]
    #[arg(long, value_parser = ["skip", "fail"])]
    on_timeout: Option<String>,
    /// What death by signal, or a status of 128 and above, leads to [default: abort]
    #[arg(long, value_parser = ["abort", "fail", "skip"])]
    on_crash: Option<String>,
    /// Parallel workers; those that check commits out get a worktree each [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// Start workers through this prefix, as "srun -n1 --unbuffered" or "ssh HOST" (repeatable)
    #[arg(long, value_name = "CMD")]
    launcher: Vec<String>,
    /// Where launched workers find git-culprit [default: this program's path]
    #[arg(long, value_name = "PATH")]
    worker_program: Option<String>,
    /// Count a launched worker as lost after this much silence [default: 30s]
    #[arg(long, value_name = "DUR")]
    worker_timeout: Option<Span>,
    /// Stop after this many more runs
    #[arg(long, value_name = "N")]
    max_runs: Option<u64>,
    /// Stop after this much more time
    #[arg(long, value_name = "DUR")]
    max_time: Option<Span>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "State")]
#[serde(rename_all = "kebab-case")]
pub struct StateFlags {
    /// Where searches are stored [default: culprit/ in git's folder]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Where worktrees are kept [default: in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
    /// Read this file in place of bisect.toml
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "State")]
#[serde(rename_all = "kebab-case")]
pub struct StartFlags {
    /// Seed for the choice of runs and for CULPRIT_SEED [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Start again, even if the same search is unfinished
    #[arg(long)]
    fresh: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Output")]
#[serde(rename_all = "kebab-case")]
pub struct ReportFlags {
    /// Write a report, by extension: .json, .md, .html or .xml for JUnit (repeatable)
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
}
