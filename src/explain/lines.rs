//! Ranking the lines of the culprit's hunks by which runs execute them.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::extra_runs::ExtraRuns;
use super::hunks::{Part, Way};
use super::line_tracing::{Tracer, WatchedFile};
use super::step_result::StepResult;
use super::trials::Next;
use crate::engine::confirm::tally;
use crate::locate::{Counts, Formula, Ranking, Sources, Spectrum, TestCommand, is_cargo_test};
use crate::reduce::{ChangedLines, Diff, DiffSide};
use crate::repo::{Checkout, Switched};
use crate::text::{count, decode, short_id};

pub const HYPOTHESIS: &str = "Failing runs execute particular lines of the change.";

/// Nobody reads further down a list of suspects.
const SHOWN: usize = 10;

/// So many failing and passing runs of a flaky probe show which lines set them apart.
const RUNS_OF_EACH: u64 = 5;

/// A short search can miss that a probe is flaky, so one that always failed runs this often.
const STEADY_RUNS: u64 = 3;

/// Tracing gets at least this many runs to see both outcomes.
const LEAST_ALLOWANCE: u64 = 20;

/// `minimal` is the part of the culprit that matters, if that is known.
pub fn rank(extra: &mut ExtraRuns, minimal: Option<&Part>) -> Result<StepResult> {
    extra.budget(1.0)?;
    let finding = extra.finding;
    let (part, way, what) = match minimal {
        Some(part) => (part.diff.clone(), part.way, "this part"),
        None => {
            let whole = finding
                .repo
                .diff(Some(finding.parent()?), &finding.culprit.id, 0)?;
            (Diff::parse(&whole)?, Way::Applied, "the commit")
        }
    };
    let (of_culprit, of_parent) = match way {
        Way::Applied => (DiffSide::New, DiffSide::Old),
        Way::Undone => (DiffSide::Old, DiffSide::New),
    };
    let mut sides = [
        (of_culprit, &*finding.culprit.id, "adds"),
        (of_parent, finding.parent()?, "removes"),
    ];
    sides.rotate_left(extra.effect.fix.into());
    // The lines to rank are those of the side that fails. A change may have none there.
    let has_lines = !part.lines(sides[0].0).is_empty();
    let (side, commit, verb) = sides[usize::from(!has_lines)];
    let mut files = Vec::new();
    for ChangedLines { path, lines } in part.lines(side) {
        if let Some(bytes) = finding.repo.file_at(commit, &path)? {
            let text = decode(&bytes).into_owned();
            files.push(WatchedFile { path, text, lines });
        }
    }
    ensure!(!files.is_empty(), "the change has no lines of text.");

    let (spectrum, how) = if is_cargo_test(&finding.setup.probe.command) {
        (cargo(extra, commit, &files)?, "each test".to_owned())
    } else {
        files.retain(WatchedFile::can_be_traced);
        ensure!(
            !files.is_empty(),
            "coverage can be had here for Python, shell scripts and a plain `cargo test`. With \
             per-test coverage of your own, use `git culprit locate --commit {}`.",
            short_id(&finding.culprit.id)
        );
        trace(extra, commit, &files, has_lines)?
    };
    let texts: BTreeMap<String, String> = files.into_iter().map(|it| (it.path, it.text)).collect();
    let ranking = spectrum.rank(Formula::Ochiai, &texts);
    let (result, detail) = if has_lines {
        suspects(&ranking)?
    } else {
        lost(&ranking)?
    };
    Ok(StepResult {
        experiment: format!(
            "Followed the lines that {what} {verb} through {how} at {}.",
            short_id(commit)
        ),
        result,
        detail: Some(detail),
    })
}

fn trace(
    extra: &mut ExtraRuns,
    commit: &str,
    files: &[WatchedFile],
    fails_there: bool,
) -> Result<(Spectrum, String)> {
    let tracer = Tracer::new(extra.finding, commit, files)?;
    let effect = extra.effect;
    let failing_side = tally(if effect.fix {
        &effect.before
    } else {
        &effect.after
    });
    let steady_runs = if extra.finding.report.deterministic {
        1
    } else {
        STEADY_RUNS
    };
    // Tracing can hide a race for good, so it ends at twice the runs that should have been enough.
    let rarer = failing_side.failures.min(failing_side.passes).max(1);
    let most_runs = (2 * RUNS_OF_EACH * failing_side.runs() / rarer).max(LEAST_ALLOWANCE);
    let doing = format!("Tracing the changed lines at {}", short_id(commit));
    let seen = extra.trials(&doing, 1.0, std::slice::from_ref(&tracer.job), |seen| {
        let traced = tally(&seen.jobs[0].readings);
        let is_enough = if !fails_there {
            traced.passes > 0
        } else if (failing_side + traced).passes == 0 {
            traced.failures >= steady_runs
        } else {
            traced.failures.min(traced.passes) >= RUNS_OF_EACH
        };
        let is_blind = traced.failures > 0 && !tracer.has_notes(&seen.jobs[0]);
        let is_over = is_blind || is_enough || traced.runs() >= most_runs;
        (!is_over).then_some(Next::Run(0))
    })?;
    let seen = &seen.jobs[0];
    if let Some(reason) = seen.untestable() {
        bail!("the probe cannot be run with tracing: {reason}");
    }
    ensure!(
        tracer.has_notes(seen),
        "tracing saw nothing of the change. The probe may use an installed copy, run on another \
         machine, or set PYTHONPATH anew."
    );
    Ok((tracer.spectrum(seen), count(seen.numbers.len(), "run")))
}

fn cargo(extra: &mut ExtraRuns, commit: &str, files: &[WatchedFile]) -> Result<Spectrum> {
    let (finding, budget) = (extra.finding, extra.budget(1.0)?);
    let mut checkout = Checkout::worktree(
        finding.repo,
        finding.settings.state.work_dir.as_deref(),
        finding.setup.overlay(),
    )?;
    if let Switched::Untestable(reason) = checkout.switch(commit, None)? {
        bail!("{reason}");
    }
    finding.carry_into(checkout.root(), commit)?;
    extra.spend(1, 1);
    let env: Vec<_> = finding.setup.probe.env.clone().into_iter().collect();
    let tests = TestCommand {
        words: &finding.setup.probe.command,
        dir: &checkout.root().join(finding.setup.folder()),
        env: &env,
        timeout: finding.settings.judging.timeout,
        deadline: budget.time.map(|time| Instant::now() + time),
    };
    let mut spectrum = tests
        .gather(extra.context)
        .or_else(|error| extra.budget(1.0).and(Err(error)))?;
    Sources::find(&mut spectrum, checkout.root(), None);
    spectrum.retain(|path, lines| {
        let file = files.iter().find(|file| file.path == path);
        lines.retain(|line, _| file.is_some_and(|file| file.lines.contains(line)));
    });
    Ok(spectrum)
}

fn suspects(ranking: &Ranking) -> Result<(String, String)> {
    ensure!(
        ranking.failed > 0,
        "no run failed while coverage was measured."
    );
    let executed = ranking.suspects.iter().take_while(|it| it.counts.ef > 0);
    let shown: Vec<_> = executed.take(SHOWN).cloned().collect();
    let Some(best) = shown.first() else {
        bail!(
            "the coverage of the failures shows none of these lines. It cannot show a declaration, \
             a comment or a file of data, nor work that an earlier test did for a failing one."
        );
    };
    let lead = match (shown.len(), best.rank_worst) {
        (1, _) => "is the only one that failures execute".into(),
        (_, 1) => "is the most suspect".into(),
        (_, tied) => format!("is first of {tied} that tie as the most suspect"),
    };
    let result = format!(
        "{}:{} {lead}. It ran in {}.",
        best.file,
        best.line,
        share_of_runs(best.counts)
    );
    let rows = shown.iter().map(|it| {
        format!(
            "{}:{}  {}  (ran in {})\n",
            it.file,
            it.line,
            it.text,
            share_of_runs(it.counts)
        )
    });
    Ok((result, rows.collect()))
}

fn share_of_runs(Counts { ef, ep, nf, np }: Counts) -> String {
    match ep + np {
        0 => format!("{ef} of {} failures", ef + nf),
        passes => format!("{ef} of {} failures and {ep} of {passes} passes", ef + nf),
    }
}

/// The lines that only the passing side has.
fn lost(ranking: &Ranking) -> Result<(String, String)> {
    ensure!(
        ranking.passed > 0,
        "no run passed while coverage was measured."
    );
    let mut executed: Vec<_> = ranking
        .suspects
        .iter()
        .filter(|it| it.counts.ep > 0)
        .collect();
    ensure!(
        !executed.is_empty(),
        "the coverage of a passing run shows none of these lines. It cannot show a declaration, a \
         comment or a file of data."
    );
    executed.sort_by_key(|it| (&it.file, it.line));
    let rows = executed
        .iter()
        .take(SHOWN)
        .map(|it| format!("{}:{}  {}\n", it.file, it.line, it.text));
    let result = format!(
        "The failure comes of code that is missing: a passing run executes {} that the failing side lacks.",
        count(executed.len(), "line")
    );
    Ok((result, rows.collect()))
}
