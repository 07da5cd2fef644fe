//! `reduce trace`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};

use super::output::{Output, read_file};
use super::rejudged::Rule;
use super::report::{Kept, Listing, Reduction, Verdict};
use super::session::{Ran, Session};
use super::stored::Fingerprint;
use super::units::trace::{Sought, Trace};
use super::{Kind, Request};
use crate::engine::reduce::{Method, Proof, Selection};
use crate::output::Context;
use crate::probe::{Input, Job};
use crate::repo::Repo;
use crate::sys::files::FileCopy;

pub struct TraceRequest {
    pub path: PathBuf,
    /// Remove groups of events first, by this key of their metadata.
    pub group_key: Option<String>,
    pub sought: Option<Sought>,
    /// A fixed number of replays for each candidate, and the share of them that must fail.
    pub vote: Option<(u64, f64)>,
}

struct TraceKind<'a> {
    path: &'a Path,
    mode: Option<u32>,
    strategy: &'static str,
}

pub fn trace(context: &mut Context, request: &Request, input: &TraceRequest) -> Result<u8> {
    let mut place = request.place(context, Repo::discover().ok(), false)?;
    let path = &*input.path;
    let (file, mode) = read_file(path)?;
    let fingerprint = Fingerprint::default()
        .with("trace")
        .with(serde_json::to_vec(&(&input.group_key, input.vote))?);
    let fingerprint = fingerprint
        .with(file.path.as_os_str().as_encoded_bytes())
        .with(&file.bytes);
    let (units, warnings) = Trace::new(file.bytes, input.group_key.as_deref())
        .with_context(|| path.display().to_string())?;
    let kind = TraceKind {
        path,
        mode,
        strategy: if input.group_key.is_some() {
            "hierarchical"
        } else {
            "delta"
        },
    };
    request.check_outputs(&place.settings, &[path], &Output::File(Vec::new(), None))?;

    let mut rule = None;
    match &input.sought {
        Some(Sought::Exception(text)) => place.settings.probe.pattern = Some(regex::escape(text)),
        Some(Sought::Output(text)) => rule = Some(Rule::Prints(text.clone())),
        None => {}
    }
    let settings = &place.settings;
    let mut method = request.method(settings)?;
    method.same_failure &= rule.is_none();
    if let Some((runs, threshold)) = input.vote {
        ensure!(
            runs > 0 && threshold > 0.0,
            "--runs and --threshold must be above 0"
        );
        // Less a rounding error, so that 70% of 10 is 7.
        let needed = ((runs as f64 * threshold - 1e-9).ceil() as u64).clamp(1, runs);
        (method.proof, method.deterministic) = (Proof::Vote { runs, needed }, true);
    }
    let mut ran = match (settings.probe.run.first(), &input.sought) {
        (Some(_), _) => {
            let session = request.session(&kind, units, &place, fingerprint, None)?;
            Session {
                method,
                rule,
                ..session
            }
            .run(context)?
        }
        (None, Some(sought)) => {
            let method = Method {
                deterministic: true,
                ..method
            };
            Ran::in_process(context, units, method, settings.budget, |trace, kept| {
                trace.shows(kept, sought)
            })
        }
        (None, None) => bail!(
            "nothing says what a failure is. Put a replay command after `--`, or look for a recorded \
             one with --output-contains or --exception-contains"
        ),
    };
    warnings.iter().for_each(|warning| ran.ledger.warn(warning));
    request.finish(context, &kind, settings, &ran)
}

impl Kind for TraceKind<'_> {
    type Units = Trace;

    const EMPTY: (&'static str, Verdict) = (
        "the empty trace fails too, so the failure may have nothing to do with the events. Check \
         that the probe reads {} or $CULPRIT_INPUT, and name the failure with --match",
        Verdict::Minimal,
    );

    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn job(&self, units: &Trace, kept: &Selection) -> Job {
        let path = self.path.file_name().unwrap_or_default().into();
        let file = FileCopy {
            path,
            bytes: units.render(kept),
            executable: false,
        };
        Job {
            input: Some(Input::File(file)),
            ..Job::default()
        }
    }

    fn output(&self, units: &Trace, kept: &Selection) -> Output {
        Output::File(units.render(kept), self.mode)
    }

    fn size(&self, units: &Trace, kept: &Selection) -> (usize, &'static str) {
        (units.events(kept).len(), "event")
    }

    /// The details are those of failmin's report, under its names.
    fn describe(&self, units: &Trace, kept: &Selection, reduction: &mut Reduction) {
        let events = units.events(kept);
        let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
        let critical = events.iter().map(|event| {
            let metadata = event.metadata.as_deref().and_then(parsed).unwrap_or(json!({}));
            json!({ "id": event.id, "type": event.kind, "dependencies": event.dependencies, "metadata": metadata })
        });
        let input = reduction.input_runs;
        let summary = json!({
            "original_events": reduction.original,
            "minimal_events": reduction.minimal,
            "reduction": reduction.reduction,
            "evaluations": reduction.runs + reduction.cache_hits,
            "replay_calls": reduction.runs,
            "cache_hits": reduction.cache_hits,
            "strategy": self.strategy,
            "original_failure_rate": input.failures as f64 / input.runs.max(1) as f64,
        });
        reduction.details.insert("summary".into(), summary);
        reduction
            .details
            .insert("critical_elements".into(), critical.collect());
        reduction
            .details
            .insert("minimal_trace".into(), parsed(&units.text(kept)).into());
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
