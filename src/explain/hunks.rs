//! Reducing the culprit to the changes that matter.
//!
//! The first question is which changes make the parent fail. Half of a change can do that for a
//! reason of its own, as when a call has a new argument and the function has not. So a part must
//! build without new warnings and fail as the commit does, and the commit without it must pass.
//! If it does not, the question is turned round: which changes must be undone for it to pass?

use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::build_warnings::BuildWarnings;
use super::extra_runs::ExtraRuns;
use super::step_result::StepResult;
use super::symptoms::Symptoms;
use super::trials::{Next, Seen};
use crate::engine::confirm::{Guess, Reading, tally};
use crate::engine::reduce::{Method, Proof};
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;
use crate::journal::Run;
use crate::probe::Job;
use crate::reduce::{
    Breakdowns, Diff, OutcomeRule, PatchUnit, ReducedFor, Reducer, ReductionVerdict, method_of,
    read_change, summarize,
};
use crate::sys::files::write_atomically;
use crate::text::{count, decode, short_id};

const GO_ON: &str = "`git culprit resume --explain` goes on.";

/// So many lines of a patch fit a screen. The file has the rest.
const MOST_LINES: usize = 60;

/// The steps that follow need few runs.
const SHARE_OF_BUDGET: f64 = 0.8;

/// The commit without a part is run until one side of the change explains its runs so many times
/// better than the other.
const ODDS: f64 = 20.0;

/// Which way the changes of a part go.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// They are made on the parent, and bring the effect.
    Applied,
    /// They take changes out of the culprit, and with them the effect.
    Undone,
}

/// The fewest changes that were seen to make the difference.
pub struct Part {
    pub diff: Diff,
    pub way: Way,
    /// How many changes the whole commit has.
    pub of: usize,
    pub is_cut_short: bool,
    /// Those of earlier commands too.
    pub runs: u64,
    /// What else there is to say, as sentences.
    pub remark: String,
}

impl Part {
    pub fn is_whole(&self) -> bool {
        self.diff.changes.len() == self.of
    }
}

/// The part that is the cause of the failure, or of the fix.
pub fn of_failure(extra: &mut ExtraRuns, searched: &[&Run<String>]) -> Result<Part> {
    let mut part = reduce_outcome(extra, Way::Applied, searched)?;
    if part.is_whole() {
        return Ok(part);
    }
    let doubt = match doubt_about(extra, &part) {
        Ok(Some(doubt)) => doubt,
        Ok(None) => {
            part.remark = format!(
                " Without that part of the commit, {} is gone.",
                extra.effect.name()
            );
            return Ok(part);
        }
        Err(error) => {
            part.remark =
                format!(" This may be half of a change, which was not checked: {error:#}");
            return Ok(part);
        }
    };
    let name = extra.effect.name();
    match reduce_outcome(extra, Way::Undone, searched) {
        Ok(undone) => Ok(Part {
            runs: undone.runs + part.runs,
            remark: format!(
                " A part that brings {name} on its own was set aside, since the rest of the commit {doubt}."
            ),
            ..undone
        }),
        Err(error) => {
            part.remark =
                format!(" This may be half of a change, since the rest of the commit {doubt}.");
            if !part.is_cut_short {
                part.remark += &format!(" Undoing parts of the commit told no more: {error:#}");
            }
            Ok(part)
        }
    }
}

/// What the commit does without `part`, unless that is what its parent does.
fn doubt_about(extra: &mut ExtraRuns, part: &Part) -> Result<Option<&'static str>> {
    let rest = Job {
        patch: Some(part.diff.rest().render().0),
        ..Job::at_commit(extra.finding.parent()?.into())
    };
    let Guess::Rates { control, subject } = extra.effect.guess(&[], &[]) else {
        bail!("the search has no failure rates.");
    };
    let trusts_one_run = extra.finding.report.deterministic;
    let has_effect = |seen: &Seen| {
        let runs = tally(&seen.jobs[0].readings);
        let ln_odds = runs.ln_likelihood(subject) - runs.ln_likelihood(control);
        let is_clear = ln_odds.abs() >= ODDS.ln() || trusts_one_run && runs.runs() > 0;
        is_clear.then_some(ln_odds > 0.0)
    };
    let seen = extra.trials(
        "Trying the commit without that part",
        1.0,
        &[rest],
        |seen| {
            let is_open = has_effect(seen).is_none() && seen.jobs[0].untestable().is_none();
            is_open.then_some(Next::Run(0))
        },
    )?;
    match has_effect(&seen) {
        Some(false) => Ok(None),
        Some(true) => Ok(Some("brings it too")),
        None if seen.jobs[0].untestable().is_some() => Ok(Some("cannot be tested without it")),
        None => bail!("the budget was used up. {GO_ON}"),
    }
}

/// Reduces by passes and failures, starting from the rates that the search has seen.
fn reduce_outcome(extra: &mut ExtraRuns, way: Way, searched: &[&Run<String>]) -> Result<Part> {
    let effect = extra.effect;
    let seeks_pass = effect.fix != (way == Way::Undone);
    let [mut without, mut with] = [&effect.before, &effect.after].map(|it| sought(it, seeks_pass));
    if way == Way::Undone {
        (without, with) = (with, without);
    }
    let mut method = method_of(extra.finding.settings);
    (method.proof, method.seen) = (Proof::between(without, with, method.confidence), with);
    // Only the claim that no less will do rests on this, and it is the dearest part to prove.
    method.confidence = method.confidence.min(Method::default().confidence);
    // If the parent fails too, the first failure may not be the commit's.
    method.same_failure &= without.failures == 0 && !seeks_pass;
    method.has_groups = way == Way::Undone;
    let symptoms = if method.same_failure {
        Symptoms::of(extra.finding, searched)
    } else {
        Symptoms::default()
    };
    let warnings = BuildWarnings::of(searched, &extra.finding.dir.logs());
    let test = effect.test.as_deref().unwrap_or_default();
    let (finding, cases) = (extra.finding, extra.finding.cases().join("\n"));
    let rule = OutcomeRule {
        name: [test, &cases, if seeks_pass { "passes" } else { "" }].concat(),
        apply: &|seen: &mut Observation, logs: &Path| {
            finding.judge(seen);
            effect.keep_to_test(seen);
            warnings.hold(seen, logs);
            symptoms.hold(seen, logs);
            for outcome in &mut seen.outcomes {
                if seeks_pass && let Some(failed) = outcome.failed() {
                    *outcome = Outcome::from_failed(!failed);
                }
            }
        },
    };
    reduce(extra, way, method, rule, PatchUnit::Line)?
        .map_err(|reason| anyhow!("the change was not reproduced: {reason}."))
}

/// The runs of one side, with those that show what is sought as the failures.
fn sought(side: &[Reading], seeks_pass: bool) -> Tally {
    let Tally { passes, failures } = tally(side);
    if seeks_pass {
        Tally {
            passes: failures,
            failures: passes,
        }
    } else {
        Tally { passes, failures }
    }
}

/// The inner error says how all the changes did not fail under `rule`, or none of them did.
pub fn reduce(
    extra: &mut ExtraRuns,
    way: Way,
    method: Method,
    rule: OutcomeRule,
    finest: PatchUnit,
) -> Result<Result<Part, String>> {
    let (finding, id) = (extra.finding, &extra.finding.culprit.id);
    let reducer = Reducer {
        purpose: ReducedFor::Step {
            dir: finding.dir,
            budget: extra.budget(SHARE_OF_BUDGET)?,
            as_searched: &|job| finding.as_searched(job),
        },
        method,
        settings: finding.settings,
        repo: Some(finding.repo),
        setup: finding.setup.clone(),
        rule: Some(rule),
        breakdowns: Breakdowns::default(),
    };
    let (from, to, doing) = match way {
        Way::Applied => (finding.parent()?, &**id, "Reducing"),
        Way::Undone => (&**id, finding.parent()?, "Undoing parts of"),
    };
    let (units, origin) = read_change(finding.repo, from, to, finest)?;
    extra.context.ui.note(&format!("{doing} {}.", short_id(id)));
    let reduced = reducer.run(extra.context, units, &origin)?;
    let reduction = summarize(&origin, &reduced);
    if let Some(probe) = &reduced.probe {
        extra.spend(probe.spent.runs, probe.spent.builds);
    }
    // Of one line there is nothing more to take away.
    let is_least = reduction.minimal == 1 && reduction.original > 1;
    let is_cut_short = reduction.verdict == ReductionVerdict::Inconclusive && !is_least;
    extra.is_cut_short |= is_cut_short;
    let best = reduced.minimizer.best().filter(|it| !it.kept.is_empty());
    let best = best.map(|best| reduced.minimizer.units(&best).part(&best.kept));
    if extra.effect.unit.is_some() {
        // These runs were judged by the machine's speed at the time, and serve no later attempt.
        reduced.leave()?;
    } else {
        extra.reductions.push(reduced);
    }
    match (reduction.verdict, best) {
        (ReductionVerdict::NotReproduced, _) => Ok(Err(reduction.warnings.join("; "))),
        (ReductionVerdict::Aborted, _) => bail!(
            "the probe aborted. {}",
            reduction.notes.join(" ").lines().next().unwrap_or_default()
        ),
        (_, Some(diff)) if !is_cut_short || reduction.minimal < reduction.original => {
            Ok(Ok(Part {
                diff,
                way,
                of: reduction.original,
                is_cut_short,
                runs: reduction.runs,
                remark: String::new(),
            }))
        }
        _ => bail!("it was cut short before any part was ruled out. {GO_ON}"),
    }
}

/// Describes the part, and keeps it as a patch.
pub fn report(extra: &ExtraRuns, part: &Part) -> Result<StepResult> {
    let (patch, hunks) = part.diff.render();
    let size = format!(
        "{} of {}, in {}",
        part.diff.changes.len(),
        count(part.of, "changed line"),
        count(hunks.len(), "hunk")
    );
    let (parent, runs) = (short_id(extra.finding.parent()?), count(part.runs, "run"));
    let (file, experiment, mut result) = match part.way {
        Way::Applied => (
            "minimal.patch",
            format!("Applied parts of the commit to its parent {parent}, in {runs}."),
            format!("It takes {size}."),
        ),
        Way::Undone => (
            "undo.patch",
            format!("Applied parts of the commit to {parent}, then undid parts of it, in {runs}."),
            format!(
                "Undoing {size}, makes {} go away. The patch below undoes that.",
                extra.effect.name()
            ),
        ),
    };
    result += &part.remark;
    if part.is_cut_short {
        result += &format!(" It was cut short, so fewer may do. {GO_ON}");
    }
    let path = extra.finding.dir.path().join(file);
    write_atomically(&path, &patch)?;
    let mut detail = head(&patch, &format!("the whole patch is in {}", path.display()));
    // Lines out of their hunk can look like nonsense.
    let widened = part.diff.widened_to_hunks().render().0;
    if part.way == Way::Applied && changed_text(&widened) > changed_text(&patch) {
        detail += "\nThe commit has this as part of:\n";
        detail += &head(&widened, "`git show` has the rest");
    }
    Ok(StepResult {
        experiment,
        result,
        detail: Some(detail),
    })
}

/// How many lines the patch adds or removes, blank ones aside.
fn changed_text(patch: &[u8]) -> usize {
    let changed = regex::bytes::regex!(r"(?m-u)^[+-][ \t]*\S");
    changed.find_iter(patch).count()
}

fn head(patch: &[u8], rest: &str) -> String {
    let patch = decode(patch);
    let head: String = patch.split_inclusive('\n').take(MOST_LINES).collect();
    if head.len() < patch.len() {
        format!("{head}[{rest}]\n")
    } else {
        head
    }
}
