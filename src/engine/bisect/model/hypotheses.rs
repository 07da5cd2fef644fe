//! What a search takes to be possible before any run, and how much doubt it may leave.

use std::sync::Arc;

use super::machine::{Grid, MachineKind};
use super::rates::{Chance, Chances, RatePrior, Sides};
use super::worst_case::angle;
use crate::engine::bisect::plan::{Measure, Question};
use crate::engine::stats::Tally;

/// Deterministic results are settled when no other explanation has as few contradictions.
const STEADY_RISK: f64 = 1e-25;

/// What counts as faint is this share of the risk, or of the usual one if that is smaller.
const FAINT_SHARE: f64 = 2e-5;
const USUAL_RISK: f64 = 0.05;

/// The share of the prior in which workers may be bad, and how often a bad one then fails.
const BAD_WORKERS: f64 = 0.1;
const BAD_WORKER_FAILS: f64 = 0.8;

/// That share under `--deterministic`. A bad worker is believed once it explains three runs that
/// would otherwise contradict the rest.
const STEADY_BAD_WORKERS: f64 = 1e-100;

#[derive(Clone)]
pub struct Model {
    pub fix: bool,
    /// Whether single runs are trusted.
    pub steady: bool,
    /// Whether the user gave both rates.
    pub rates_told: bool,
    pub measure: Option<Measure>,
    pub has_several_workers: bool,
    /// The chance of a wrong conclusion that is allowed.
    pub risk: f64,
    /// Otherwise a change below the smallest of interest is still followed, once it seems likely.
    pub ignores_small_changes: bool,
    /// Whether a test that has never passed may be given up on before the stopping rule is met.
    pub stops_early: bool,
    /// The smallest change that `no-change` rules out, as an angle.
    pub(super) gap: f64,
    pub(super) rates: RatePrior,
    /// The log of the share of the prior in which nothing disturbs the runs.
    pub(super) ln_calm: f64,
    /// The disturbed machines, with a change and with none.
    pub(super) changed: Arc<Grid>,
    pub(super) unchanged: Arc<Grid>,
}

impl Model {
    pub fn new(question: &Question, risk: f64, has_several_workers: bool) -> Self {
        let (old, new) = (question.old_rate, question.new_rate);
        let (low, high) = if question.fix { (new, old) } else { (old, new) };
        let mut gap = angle(question.min_rate);
        if let Some(high) = high
            && high > low.unwrap_or(0.0)
        {
            gap = gap.min(angle(high) - angle(low.unwrap_or(0.0)));
        }
        let steady = question.deterministic && question.measure.is_none();
        let rates = if steady {
            RatePrior::steady()
        } else {
            RatePrior::flaky(low, high)
        };
        let kinds = machine_kinds(question, has_several_workers);
        let [changed, unchanged] = rates.on_grid(question.min_rate).map(|pairs| {
            let kinds = kinds.clone();
            Arc::new(Grid { kinds, pairs })
        });
        Self {
            fix: question.fix,
            steady,
            rates_told: old.and(new).is_some(),
            measure: question.measure,
            has_several_workers,
            risk: if steady { STEADY_RISK } else { risk },
            ignores_small_changes: false,
            stops_early: false,
            ln_calm: (-kinds.iter().map(|kind| kind.share).sum::<f64>()).ln_1p(),
            gap,
            rates,
            changed,
            unchanged,
        }
    }

    /// A hypothesis with less than this probability does not move any sum that a decision rests
    /// on. It falls with the risk, or a doubt that keeps the search open would get no runs.
    pub fn faint(&self) -> f64 {
        self.risk.min(USUAL_RISK) * FAINT_SHARE
    }

    /// The runs on each side of a change, from those after it and all of them.
    pub fn sides(&self, after: Tally, total: Tally) -> Sides {
        let before = total - after;
        let (low, high) = if self.fix {
            (after, before)
        } else {
            (before, after)
        };
        Sides { low, high }
    }

    /// The failure rates before and after the change.
    pub fn in_time_order(&self, rates: Chances) -> [Chance; 2] {
        [rates.on_side(self.fix), rates.on_side(!self.fix)]
    }
}

fn machine_kinds(question: &Question, has_several_workers: bool) -> Vec<MachineKind> {
    // The likelihood of a number has its own kinds of noise.
    if question.measure.is_some() {
        return Vec::new();
    }
    let (mut kinds, bad_workers) = if question.deterministic {
        (
            Vec::new(),
            MachineKind::bad_workers(STEADY_BAD_WORKERS, 1.0),
        )
    } else {
        let bad_workers = MachineKind::bad_workers(BAD_WORKERS, BAD_WORKER_FAILS);
        (MachineKind::usual(), bad_workers)
    };
    if has_several_workers {
        kinds.extend(bad_workers);
    }
    kinds
}
