//! Ranking the lines of the culprit's hunks by which runs execute them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::StepResult;
use super::extra_runs::Lab;
use super::line_tracing::{Tracer, Watched};
use crate::bisect::finding::Finding;
use crate::engine::stats::Tally;
use crate::locate::changes::{self, ChangedLine, FileChange};
use crate::locate::gather::{Tests, is_cargo_test};
use crate::locate::{Counts, Formula, Ranking, Sources, Spectrum, table};
use crate::repo::{Checkout, Switched};
use crate::text::{count, decode, short_id};

const SHOWN: usize = 10;

/// How many failing and passing runs of a flaky probe are traced.
const RUNS_OF_EACH: u64 = 5;

/// A short search can miss that a probe is flaky, so one that always failed runs this often.
const STEADY_RUNS: u64 = 3;

/// The file as it is after the culprit, or before it.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Added,
    Removed,
}

impl Side {
    fn of(self, change: &FileChange) -> (&String, &[ChangedLine]) {
        match self {
            Self::Added => (&change.new_path, &change.added),
            Self::Removed => (&change.old_path, &change.removed),
        }
    }
}

/// `minimal` is the part of the culprit that matters, if that is known.
pub fn rank(lab: &mut Lab, minimal: Option<&[u8]>) -> Result<StepResult> {
    lab.budget()?;
    let case = lab.case;
    let whole = changes::parse(&case.repo.diff(Some(case.parent()?), &case.culprit.id, 0)?);
    let part = minimal.map_or_else(|| whole.clone(), changes::parse);
    // The lines to rank are those of the side that fails. A change may have none there.
    let (failing, passing) = match case.report.range.fix {
        false => (Side::Added, Side::Removed),
        true => (Side::Removed, Side::Added),
    };
    let has_lines = part.iter().any(|change| {
        failing
            .of(change)
            .1
            .iter()
            .any(|line| !line.text.is_empty())
    });
    let side = if has_lines { failing } else { passing };
    let commit = if side == Side::Added {
        &case.culprit.id
    } else {
        case.parent()?
    };
    let mut files = watched(case, commit, side, &part, &whole)?;
    ensure!(!files.is_empty(), "the change has no lines of text.");

    let (spectrum, how) = if is_cargo_test(&case.setup.probe.command) {
        (cargo(lab, commit, &files)?, "each test".to_owned())
    } else {
        files.retain(Watched::can_be_traced);
        ensure!(
            !files.is_empty(),
            "coverage can be had here for Python, shell scripts and a plain `cargo test`. With \
             per-test coverage of your own, use `git culprit locate --commit {}`.",
            short_id(&case.culprit.id)
        );
        trace(lab, commit, &files, has_lines)?
    };
    let texts: BTreeMap<String, String> = files.into_iter().map(|it| (it.path, it.text)).collect();
    let ranking = spectrum.rank(Formula::Ochiai, &texts);
    let verb = if side == Side::Added {
        "adds"
    } else {
        "removes"
    };
    let what = if minimal.is_some() {
        "this part"
    } else {
        "the commit"
    };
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
        detail,
    })
}

/// The lines of `part` on one side, numbered as `commit` has them.
fn watched(
    case: &Finding,
    commit: &str,
    side: Side,
    part: &[FileChange],
    whole: &[FileChange],
) -> Result<Vec<Watched>> {
    let mut files = Vec::new();
    for change in part.iter().filter(|change| !side.of(change).1.is_empty()) {
        let Some(full) = whole.iter().find(|full| full.is_of_same_file(change)) else {
            continue;
        };
        let (path, all) = side.of(full);
        // A part shares its old numbers with the whole, but not its new ones.
        let mut lines = BTreeSet::new();
        for line in side.of(change).1 {
            let twins = all.iter().filter(|twin| twin.text == line.text);
            let numbers = twins.map(|twin| {
                (
                    twin.old.abs_diff(line.old),
                    if side == Side::Added {
                        twin.new
                    } else {
                        twin.old
                    },
                )
            });
            lines.extend(
                numbers
                    .filter(|(_, number)| !lines.contains(number))
                    .min()
                    .map(|(_, number)| number),
            );
        }
        if let Some(bytes) = case.repo.file_at(commit, path)? {
            files.push(Watched {
                path: path.clone(),
                text: decode(&bytes).into_owned(),
                lines,
            });
        }
    }
    Ok(files)
}

fn trace(
    lab: &mut Lab,
    commit: &str,
    files: &[Watched],
    fails_there: bool,
) -> Result<(Spectrum, String)> {
    let tracer = Tracer::new(lab.case, commit, files)?;
    let (old, new) = lab.case.sides();
    let failing_side = if lab.case.report.range.fix { old } else { new };
    let steady_runs = if lab.case.trusts_single_runs() {
        1
    } else {
        STEADY_RUNS
    };
    let is_enough = |tally: Tally| match fails_there {
        false => tally.passes > 0,
        true if (failing_side + tally).passes == 0 => tally.failures >= steady_runs,
        true => tally.failures.min(tally.passes) >= RUNS_OF_EACH,
    };
    let doing = format!("Tracing the changed lines at {}", short_id(commit));
    let arms = lab.trials(&doing, std::slice::from_ref(&tracer.job), |arms| {
        let (tally, runs) = (arms[0].tally, &arms[0].runs);
        let is_blind = tally.failures > 0 && !runs.iter().any(|&(run, _)| tracer.has_notes(run));
        (!is_blind && !is_enough(tally)).then_some(0)
    })?;
    let arm = &arms[0];
    if let Some(reason) = arm.untestable() {
        bail!("the probe cannot be run with tracing: {reason}");
    }
    ensure!(
        arm.runs.iter().any(|&(run, _)| tracer.has_notes(run)),
        "no run was seen to execute the change. The probe may use an installed copy, run on \
         another machine, or set PYTHONPATH anew."
    );
    Ok((tracer.spectrum(arm), count(arm.runs.len(), "run")))
}

fn cargo(lab: &mut Lab, commit: &str, files: &[Watched]) -> Result<Spectrum> {
    let (case, budget) = (lab.case, lab.budget()?);
    let mut checkout = Checkout::worktree(
        case.repo,
        case.settings.state.work_dir.as_deref(),
        case.setup.overlay(),
    )?;
    if let Switched::Untestable(reason) = checkout.switch(commit, None)? {
        bail!("{reason}");
    }
    lab.spend(1, 1);
    let env: Vec<_> = case.setup.probe.env.clone().into_iter().collect();
    let tests = Tests {
        words: &case.setup.probe.command,
        dir: &checkout.root().join(case.setup.folder()),
        env: &env,
        timeout: case.settings.judging.timeout,
        deadline: budget.time.map(|time| Instant::now() + time),
    };
    let mut spectrum = tests
        .gather(lab.context)
        .or_else(|error| lab.budget().and(Err(error)))?;
    Sources::find(&mut spectrum, checkout.root(), None);
    spectrum.retain(|path, lines| {
        let file = files.iter().find(|file| file.path == path);
        lines.retain(|line, _| file.is_some_and(|file| file.lines.contains(line)));
    });
    Ok(spectrum)
}

fn suspects(ranking: &Ranking) -> Result<(String, Option<String>)> {
    ensure!(
        ranking.failed > 0,
        "no run failed while coverage was measured."
    );
    let executed = ranking.suspects.iter().take_while(|it| it.counts.ef > 0);
    let shown: Vec<_> = executed.take(SHOWN).cloned().collect();
    let Some(best) = shown.first() else {
        return Ok(("No failing run executes any of them.".into(), None));
    };
    let Counts { ef, ep, nf, np } = best.counts;
    let lead = match (shown.len(), best.rank_worst) {
        (1, _) => "is the only one that failures execute".into(),
        (_, 1) => "is the most suspect".into(),
        (_, tied) => format!("is first of {tied} that tie as the most suspect"),
    };
    let passes = match ep + np {
        0 => String::new(),
        passed => format!(" and {ep} of {passed} passes"),
    };
    let result = format!(
        "{}:{} {lead}. It ran in {ef} of {} failures{passes}.",
        best.file,
        best.line,
        ef + nf
    );
    Ok((result, Some(table(&shown))))
}

/// The lines that only the passing side has.
fn lost(ranking: &Ranking) -> Result<(String, Option<String>)> {
    ensure!(
        ranking.passed > 0,
        "no run passed while coverage was measured."
    );
    let mut executed: Vec<_> = ranking
        .suspects
        .iter()
        .filter(|it| it.counts.ep > 0)
        .collect();
    executed.sort_by_key(|it| (&it.file, it.line));
    let rows = executed
        .iter()
        .take(SHOWN)
        .map(|it| format!("{}:{}  {}\n", it.file, it.line, it.text));
    let result = format!(
        "The failure comes of code that is missing: a passing run executes {} that the failing side lacks.",
        count(executed.len(), "line")
    );
    Ok((
        result,
        Some(rows.collect()).filter(|_| !executed.is_empty()),
    ))
}
