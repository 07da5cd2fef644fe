//! Lists of removals to try in order: classic ddmin, single units, and groups of neighbours for
//! probes that are not monotone.

use std::ops::Range;

use super::evidence::RunEvidence;
use super::selection::Selection;
use super::stage::{UnitStage, Units};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MovePlan {
    /// Zeller and Hildebrandt's: each of so many parts alone, then without each.
    Ddmin { parts: usize },
    /// Each unit that can go alone.
    Singles,
    /// A few runs of neighbours, in case the probe is less monotone than it looks.
    Brief,
    /// Runs of neighbours of many lengths, and in a small input every pair or subset.
    Thorough,
}

struct Move {
    /// Moves are tried by this key, and after a success the list goes on from it.
    order: (usize, usize),
    ranks: Selection,
    /// Whether `ranks` is what stays rather than what goes.
    keeps: bool,
}

pub struct Moves {
    pub plan: MovePlan,
    best: Selection,
    /// The units that the ranks count.
    among: Selection,
    moves: Vec<Move>,
    next: usize,
    /// Whether the move at `next` has needed a run.
    asked: bool,
    /// Whether any move has succeeded.
    pub progressed: bool,
}

impl Moves {
    pub fn new<U: Units>(plan: MovePlan, stage: &UnitStage<U>, best: &Selection) -> Self {
        let leaves = stage.leaves(best);
        let among = match plan {
            MovePlan::Ddmin { .. } => best.clone(),
            // Cutting a long chain of dependencies at every link would take too many runs.
            MovePlan::Thorough if best.len() <= 4 * leaves.len() + 200 => best.clone(),
            _ => leaves,
        };
        Self {
            plan,
            best: best.clone(),
            moves: list(plan, among.len()),
            among,
            next: 0,
            asked: false,
            progressed: false,
        }
    }

    /// The same plan, going on from a smaller selection that has failed.
    pub fn after<U: Units>(&self, stage: &UnitStage<U>, best: &Selection) -> Self {
        let mut next = match self.plan {
            MovePlan::Ddmin { parts } => {
                let one_part = best.len() <= self.best.len().div_ceil(parts);
                let parts = if one_part { 2 } else { (parts - 1).max(2) };
                Self::new(MovePlan::Ddmin { parts }, stage, best)
            }
            plan => {
                let mut next = Self::new(plan, stage, best);
                let reached = self.moves.get(self.next).map_or((0, 0), |at| at.order);
                next.next = next.moves.partition_point(|other| other.order < reached);
                next
            }
        };
        next.progressed = true;
        next
    }

    /// The next round of ddmin, if its parts can get smaller.
    pub fn finer(&self) -> Option<MovePlan> {
        match self.plan {
            MovePlan::Ddmin { parts } if parts < self.best.len() => Some(MovePlan::Ddmin {
                parts: (2 * parts).min(self.best.len()),
            }),
            _ => None,
        }
    }

    fn candidate<U: Units>(&self, stage: &UnitStage<U>, step: &Move) -> Option<Selection> {
        let units = self.among.pick(&step.ranks);
        let kept = match self.plan {
            _ if step.keeps => stage.closure(&units),
            MovePlan::Singles | MovePlan::Brief => self.best.without(&units),
            _ => stage.remove(&self.best, &units),
        };
        (kept != self.best).then_some(kept)
    }

    /// Passes the moves that are answered.
    pub fn settle<U: Units>(
        &mut self,
        stage: &UnitStage<U>,
        evidence: &mut RunEvidence,
        cache: bool,
    ) -> Settled {
        while let Some(step) = self.moves.get(self.next) {
            if let Some(kept) = self.candidate(stage, step) {
                if !cache && !self.asked {
                    evidence.forget();
                }
                let answers = evidence.answers(stage.units.identity(&kept));
                if answers.failures == 0 && evidence.wanted(answers) > 0 {
                    self.asked = true;
                    return Settled::Waiting;
                }
                evidence.cache_hits += u64::from(!self.asked);
                if answers.failures > 0 {
                    return Settled::Failed(kept);
                }
            }
            self.next += 1;
            self.asked = false;
        }
        Settled::Exhausted
    }

    pub fn propose<U: Units>(
        &self,
        stage: &UnitStage<U>,
        evidence: &RunEvidence,
        pending: &[&Selection],
    ) -> Option<Selection> {
        let ahead = self.moves[self.next..].iter().take(4 * pending.len() + 1);
        let mut ahead = ahead.filter_map(|step| self.candidate(stage, step));
        ahead.find(|kept| {
            let answers = evidence.answers(stage.units.identity(kept));
            let running = pending.iter().filter(|other| **other == kept).count();
            answers.failures == 0 && evidence.wanted(answers) > running as u64
        })
    }
}

pub enum Settled {
    Waiting,
    /// The cache knows that this smaller selection fails.
    Failed(Selection),
    Exhausted,
}

fn list(plan: MovePlan, count: usize) -> Vec<Move> {
    let windows = |width: usize, step: usize| -> Vec<Selection> {
        let starts = (0..count.saturating_sub(width - step)).step_by(step);
        let window = |start: usize| Selection::from(start..(start + width).min(count));
        starts.map(window).collect()
    };
    let mut passes: Vec<(usize, Vec<Selection>)> = Vec::new();
    // Wider windows come first, whatever the count has shrunk to.
    let by_width = |width: usize| usize::MAX / 2 - width;
    match plan {
        MovePlan::Ddmin { parts } => return ddmin(parts.min(count), count),
        MovePlan::Singles => passes.push((0, windows(1, 1))),
        MovePlan::Brief if (4..=8).contains(&count) => passes.push((0, windows(2, 1))),
        MovePlan::Brief => {}
        MovePlan::Thorough => {
            let slide_up_to = if count <= 16 { count } else { 6 };
            for width in (1..count).rev() {
                if width <= slide_up_to && count <= 400 {
                    passes.push((by_width(width), windows(width, 1)));
                } else if width.is_power_of_two() {
                    passes.push((by_width(width), windows(width, width)));
                }
            }
            if count <= 12 {
                let chosen = |mask: u32| (0..count).filter(move |rank| mask >> rank & 1 == 1);
                let masks = (1..(1u32 << count) - 1).filter(|m| count <= 6 || m.count_ones() == 2);
                let subsets = masks.map(|mask| chosen(mask).collect::<Selection>());
                let apart = subsets.filter(|ranks| ranks.ranges().len() > 1);
                passes.push((usize::MAX, apart.collect()));
            }
        }
    }
    let mut moves = Vec::new();
    for (pass, removals) in passes {
        let numbered = removals.into_iter().enumerate();
        moves.extend(numbered.map(|(place, ranks)| Move {
            order: (pass, place),
            ranks,
            keeps: false,
        }));
    }
    moves
}

fn ddmin(parts: usize, count: usize) -> Vec<Move> {
    let part =
        |index: usize| -> Range<usize> { index * count / parts..(index + 1) * count / parts };
    let moves = [true, false].into_iter().flat_map(|keeps| {
        (0..parts).map(move |index| Move {
            order: (usize::from(!keeps), index),
            ranks: part(index).into(),
            keeps,
        })
    });
    moves.collect()
}
