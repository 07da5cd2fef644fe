//! `reduce trace`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::input::read_file;
use super::output::Content;
use super::reducer::{OutcomeRule, Reduced};
use super::reducible::{Origin, Reducible};
use super::report::{Kept, Listing, Reduction, ReductionVerdict};
use super::task::CommonArgs;
use super::units::trace::{Sought, Trace};
use crate::config::{Budget, chance};
use crate::engine::reduce::{Method, Minimizer, Proof, Selection};
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::output::{Context, Format};
use crate::workers::driver::Ending;
use crate::workers::session::{Fingerprint, Totals};

#[derive(Args)]
pub struct TraceArgs {
    /// A list of events, an object with `events`, JSON Lines or OTLP/JSON
    path: PathBuf,
    /// `hierarchical` removes whole groups of events first
    #[arg(long, default_value = "delta", value_parser = ["delta", "hierarchical"])]
    strategy: String,
    /// The key of an event's metadata, or the attribute of a span, that names its group
    #[arg(long, value_name = "K", default_value = "group")]
    group_key: String,
    /// It is a failure if CMD prints this; without CMD, if the last recorded output holds it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["exception_contains", "pattern", "invert"])]
    output_contains: Option<String>,
    /// It is a failure if CMD fails and prints this; without CMD, if the last recorded exception holds it
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        conflicts_with = "pattern"
    )]
    exception_contains: Option<String>,
    /// Judge each candidate by up to N replays, in place of a learned failure rate
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// The share of --runs that must fail [default: 1]
    #[arg(long, value_name = "P", value_parser = chance)]
    threshold: Option<f64>,
    /// Write the JSON report
    #[arg(long, value_name = "FILE")]
    report_json: Option<PathBuf>,
    /// Write the HTML report
    #[arg(long, value_name = "FILE")]
    report_html: Option<PathBuf>,
    /// Where to write the result, in the form of the input
    #[arg(long, short, default_value = "minimal-trace.json")]
    out: PathBuf,
    #[command(flatten)]
    common: CommonArgs,
}

impl TraceArgs {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let mut task = self.common.resolve(context, self.out, None)?;
        task.reports
            .extend(self.report_json.map(|path| (path, Format::Json)));
        task.reports
            .extend(self.report_html.map(|path| (path, Format::Html)));
        let group_key = (self.strategy == "hierarchical").then_some(self.group_key);
        let is_vote = self.runs.is_some() || self.threshold.is_some();
        let vote = is_vote.then(|| (self.runs.unwrap_or(1), self.threshold.unwrap_or(1.0)));

        let (file, mode) = read_file(&self.path)?;
        let mut origin = Origin {
            name: self.path.display().to_string(),
            file_name: file.path.clone(),
            mode,
            fingerprint: Fingerprint::default()
                .with("trace")
                .with(serde_json::to_vec(&(&group_key, vote))?)
                .with_file(&file),
            ..Origin::default()
        };
        let trace = Trace::new(file.bytes, group_key.as_deref());
        let (trace, warnings) = trace.with_context(|| origin.name.clone())?;
        origin.warnings = warnings;
        task.check_outputs(&[&self.path], None)?;

        if let Some((runs, threshold)) = vote {
            ensure!(
                runs > 0 && threshold > 0.0,
                "--runs and --threshold must be above 0"
            );
            // Less a rounding error, so that 70% of 10 is 7.
            let needed = ((runs as f64 * threshold - 1e-9).ceil() as u64).clamp(1, runs);
            (task.method.proof, task.method.deterministic) = (Proof::Vote { runs, needed }, true);
        }
        if let Some(text) = &self.exception_contains {
            task.settings.probe.pattern = Some(regex::escape(text));
        }
        let sought = self.output_contains.map(Sought::Output);
        let sought = sought.or(self.exception_contains.map(Sought::Exception));
        task.method.same_failure &= sought.is_none();
        let reduced = match (task.settings.probe.run.is_empty(), &sought) {
            (false, Some(Sought::Output(text))) => {
                let apply = |seen: &mut Observation, logs: &Path| fail_if_printed(text, seen, logs);
                let mut reducer = task.reducer(&origin)?;
                let name = format!("prints {text}");
                reducer.rule = Some(OutcomeRule {
                    name,
                    apply: &apply,
                });
                reducer.run(context, trace, &origin)?
            }
            (false, _) => task.reducer(&origin)?.run(context, trace, &origin)?,
            (true, Some(sought)) => replay(
                context,
                trace,
                sought,
                task.method.clone(),
                task.settings.budget,
            ),
            (true, None) => bail!(
                "nothing says what a failure is. Put a replay command after `--`, or look for a \
                 recorded one with --output-contains or --exception-contains"
            ),
        };
        task.finish(context, &origin, &reduced)
    }
}

/// A run fails if it prints `text`, whatever its status.
fn fail_if_printed(text: &str, seen: &mut Observation, logs: &Path) {
    let log = std::fs::read(logs.join(seen.log.as_deref().unwrap_or_default()));
    for outcome in seen.outcomes.iter_mut().filter(|it| it.failed().is_some()) {
        *outcome = match &log {
            Ok(output) => Outcome::from_failed(String::from_utf8_lossy(output).contains(text)),
            Err(error) => Outcome::Untestable {
                reason: format!("cannot read the probe's output: {error}"),
            },
        };
    }
}

/// Reduces without a probe: a candidate fails if its own events show what is sought.
fn replay(
    context: &Context,
    trace: Trace,
    sought: &Sought,
    mut method: Method,
    budget: Budget,
) -> Reduced<Trace> {
    method.deterministic = true;
    let (mut minimizer, mut totals) = (Minimizer::new(trace, method), Totals::default());
    let request = Request {
        worker: 0,
        machine: None,
        current: None,
        pending: &[],
        workers: 1,
    };
    let start = Instant::now();
    let ending = loop {
        let Some(candidate) = minimizer.propose(&request) else {
            break Ending::Finished;
        };
        if let Some(status) = context.interrupted() {
            let signal = i32::from(status) - 128;
            break Ending::Interrupted { signal };
        } else if budget.runs.is_some_and(|limit| totals.runs >= limit) {
            break Ending::OutOfRuns;
        } else if budget.time.is_some_and(|limit| start.elapsed() >= limit) {
            break Ending::OutOfTime;
        }
        let fails = minimizer.units(&candidate).shows(&candidate.kept, sought);
        let seen = Observation::of(Outcome::from_failed(fails));
        minimizer.observe(&candidate, &seen);
        totals.add(&seen);
    };
    totals.seconds = start.elapsed().as_secs_f64();
    Reduced {
        minimizer,
        ending,
        totals,
        probe: None,
    }
}

impl Reducible for Trace {
    const EMPTY: (&'static str, ReductionVerdict) = (
        "the empty trace fails too, so the failure may have nothing to do with the events. Check \
         that the probe reads {} or $CULPRIT_INPUT, and name the failure with --match",
        ReductionVerdict::Minimal,
    );

    fn noun(&self) -> &'static str {
        if self.is_by_group() { "group" } else { "event" }
    }

    fn content(&self, kept: &Selection) -> Content {
        Content::File(self.render(kept))
    }

    fn size(&self, kept: &Selection) -> (usize, &'static str) {
        (self.events(kept).len(), "event")
    }

    /// The details are those of failmin's report, under its names.
    fn describe(&self, kept: &Selection, reduction: &mut Reduction) {
        let events = self.events(kept);
        let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
        let critical = events.iter().map(|event| {
            let metadata = event.metadata.as_deref().and_then(parsed).unwrap_or(json!({}));
            json!({ "id": event.id, "type": event.kind, "dependencies": event.dependencies, "metadata": metadata })
        });
        let summary = json!({
            "original_events": reduction.original,
            "minimal_events": reduction.minimal,
            "reduction": reduction.reduction,
            "evaluations": reduction.runs + reduction.cache_hits,
            "replay_calls": reduction.runs,
            "cache_hits": reduction.cache_hits,
            "strategy": if self.is_hierarchical() { "hierarchical" } else { "delta" },
            "original_failure_rate": reduction.input_runs.rate(),
        });
        reduction.details.insert("summary".into(), summary);
        reduction
            .details
            .insert("critical_elements".into(), critical.collect());
        reduction
            .details
            .insert("minimal_trace".into(), parsed(&self.text(kept)).into());
        reduction.kept = Kept::Items(events.iter().map(|event| json!(event.id)).collect());
        let rows = events.iter().map(|event| {
            vec![
                event.id.clone(),
                event.kind.clone(),
                event.dependencies.join(", "),
            ]
        });
        reduction.listing = Listing::table(&["Event", "Type", "Depends on"], rows);
    }
}
