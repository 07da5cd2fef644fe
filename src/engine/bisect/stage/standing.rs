//! What one stage concludes, and what it must run before it may.

use crate::engine::bisect::evidence::{Class, Evidence, Side};
use crate::engine::bisect::graph::{Kind, Node};
use crate::engine::bisect::posterior::{Belief, Model, Posterior};
use crate::engine::bisect::shortlist::Shortlist;
use crate::engine::bisect::trial::Pair;

/// Below this probability a commit no longer leads, and its experiment ends.
const LEAST_LEAD: f64 = 0.3;

/// With this share of the probability of the suspects that no run has told apart, one leads alone.
const STANDING_OUT: f64 = 0.9;

/// Untestable commits are all tried before they are called candidates, so that waits for more.
const LEAST_LEAD_AMONG_SKIPS: f64 = 0.9;

/// While no commit has been untestable only at times, this many get a second try.
const SECOND_TRIES: usize = 4;

/// An end that contradicts its label this many times in a row is worth a warning.
pub const DOUBTFUL_END_RUNS: u64 = 5;

/// With this many commits untestable and none testable, the probe is taken to be at fault.
const HOPELESS_SKIPS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Culprit(Node),
    /// Untestable commits keep these from being told apart.
    Among(Vec<Node>),
    /// Nothing changed where tests could be run. These lie beyond, behind an untestable end.
    Hidden(Vec<Node>),
    NoChange,
    Untestable,
}

/// A finding that holds once a coin has confirmed each of its pairs.
#[derive(Clone)]
pub struct Lead {
    pub finding: Finding,
    pub pairs: Vec<Pair>,
    pub probability: f64,
}

#[derive(Clone)]
pub(super) enum Standing {
    Open,
    Leads(Lead),
    Confirmed(Lead),
    /// The rule is met, but these must be run before anything is said.
    Owes(Vec<Node>),
    Settled(Finding),
}

#[derive(Clone)]
pub struct Stage {
    pub model: Model,
    pub(super) evidence: Evidence,
    /// These two are `None` once the evidence has changed.
    pub(super) posterior: Option<Posterior>,
    standing: Option<Standing>,
    pub(super) shortlist: Shortlist,
    /// The old ends, then the new end.
    ends: Vec<Node>,
    merge_bases: Vec<Node>,
    /// Merge bases included.
    boundaries: Vec<Node>,
    /// The last commit whose neighbours were given its weight.
    levelled: Option<Node>,
    /// Whether the old end is only the farthest that the search may go.
    pub open_ended: bool,
    /// Whether a culprit is put to the coin.
    pub confirms: bool,
    pub is_settled: bool,
}

impl Stage {
    pub fn new(model: Model, evidence: Evidence) -> Self {
        let graph = &evidence.graph;
        Self {
            ends: graph.of_kind(Kind::Old).chain([graph.tip()]).collect(),
            merge_bases: graph.of_kind(Kind::MergeBase).collect(),
            boundaries: graph
                .of_kind(Kind::Boundary)
                .chain(graph.of_kind(Kind::MergeBase))
                .collect(),
            posterior: None,
            standing: None,
            shortlist: Shortlist::default(),
            levelled: None,
            open_ended: false,
            confirms: false,
            is_settled: false,
            model,
            evidence,
        }
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    pub fn evidence_mut(&mut self) -> &mut Evidence {
        (self.posterior, self.standing) = (None, None);
        &mut self.evidence
    }

    pub fn view(&mut self) -> (&Model, &Evidence, &Posterior) {
        let posterior = self
            .posterior
            .get_or_insert_with(|| Posterior::new(&self.model, &self.evidence));
        (&self.model, &self.evidence, posterior)
    }

    pub fn ends(&self, side: Side) -> &[Node] {
        let (old, new) = self.ends.split_at(self.ends.len() - 1);
        if side == Side::Old { old } else { new }
    }

    /// The end that should fail more, and the one that should fail less.
    pub fn failing_and_passing_sides(&self) -> (Side, Side) {
        if self.model.fix {
            (Side::Old, Side::New)
        } else {
            (Side::New, Side::Old)
        }
    }

    /// A commit from before the range that cannot be run gets the benefit of the doubt, as in git.
    pub fn trust_untestable_boundaries(&mut self) {
        let evidence = &self.evidence;
        let doubted =
            |&&node: &&Node| evidence.graph.prior(node) > 0.0 && evidence.is_untestable(node);
        let untestable: Vec<Node> = self.boundaries.iter().filter(doubted).copied().collect();
        untestable
            .into_iter()
            .for_each(|node| self.evidence_mut().rule_out(node));
    }

    /// Gives the parents and children of a commit at least its weight, and returns whether any had
    /// less. A prior may steer the search, but only runs may clear a culprit's neighbours.
    pub fn level_neighbours(&mut self, culprit: Node) -> bool {
        if self.levelled.replace(culprit) == Some(culprit) {
            return false;
        }
        let graph = &self.evidence.graph;
        let prior = graph.prior(culprit);
        let children = (culprit + 1..graph.len())
            .filter(|&node| graph.parents(node).any(|parent| parent == culprit));
        let is_lighter = |&node: &Node| graph.prior(node) > 0.0 && graph.prior(node) < prior;
        let lighter: Vec<Node> = graph
            .parents(culprit)
            .chain(children)
            .filter(is_lighter)
            .collect();
        if !lighter.is_empty() {
            self.evidence_mut().reweigh(&lighter, prior);
        }
        !lighter.is_empty()
    }

    pub fn finding(&mut self) -> Option<Finding> {
        match self.standing() {
            Standing::Settled(finding) | Standing::Confirmed(Lead { finding, .. }) => Some(finding),
            _ => None,
        }
    }

    /// The finding that is waiting for the coin.
    pub fn lead(&mut self) -> Option<Lead> {
        match self.standing() {
            Standing::Leads(lead) => Some(lead),
            _ => None,
        }
    }

    /// Turns the lead into the finding, until the evidence next changes.
    pub fn accept(&mut self, lead: Lead) {
        self.standing = Some(Standing::Confirmed(lead));
    }

    pub fn confirmed_pairs(&mut self) -> Vec<Pair> {
        match self.standing() {
            Standing::Confirmed(lead) => lead.pairs,
            _ => Vec::new(),
        }
    }

    pub fn reachable_ends(&self, side: Side) -> &[Node] {
        if self.open_ended && side == Side::Old {
            &[]
        } else {
            self.ends(side)
        }
    }

    pub(super) fn refresh_shortlist(&mut self) {
        let posterior = self
            .posterior
            .get_or_insert_with(|| Posterior::new(&self.model, &self.evidence));
        self.shortlist
            .refresh(&self.evidence, posterior, &self.ends);
    }

    /// Merge bases come first, as in git. A deterministic search tests the ends as well, and
    /// one for a number needs them to compare with.
    pub(super) fn obligations(&self) -> Vec<Node> {
        let mut due: Vec<Node> = self.untried(&self.merge_bases).collect();
        if self.model.steady || self.model.measure.is_some() {
            due.extend(self.untried(self.ends(Side::New)));
            due.extend(self.untried(self.reachable_ends(Side::Old)));
        }
        due
    }

    pub(super) fn untried(&self, nodes: &[Node]) -> impl Iterator<Item = Node> {
        nodes.iter().copied().filter(|&node| {
            !self.evidence.is_barred(node)
                && self
                    .evidence
                    .site(node)
                    .is_none_or(|site| site.attempts() == 0 && site.mark.is_none())
        })
    }

    pub(super) fn standing(&mut self) -> Standing {
        let standing = self.standing.take().unwrap_or_else(|| self.judge());
        self.standing.insert(standing).clone()
    }

    fn judge(&mut self) -> Standing {
        if let Some(standing) = self.standing_by_marks() {
            return standing;
        }
        if self.is_hopeless() {
            return Standing::Settled(Finding::Untestable);
        }
        if self.is_settled {
            return Standing::Settled(self.likeliest_finding());
        }
        if !self.obligations().is_empty() {
            return Standing::Open;
        }
        let hidden = self.hidden_classes();
        let is_flat =
            |this: &mut Self| this.evidence.is_exhausted(&hidden) && this.is_flat_outside(&hidden);
        if !(self.model.ignores_small_changes && is_flat(self)) {
            if let Some(standing) = self.standing_of_leader() {
                return standing;
            }
            if !is_flat(self) {
                return Standing::Open;
            }
        }
        match self.evidence.members(&hidden) {
            members if members.is_empty() => owing(self.unseen_ends(), Finding::NoChange),
            members => owing(self.retries(&hidden), Finding::Hidden(members)),
        }
    }

    fn likeliest_finding(&mut self) -> Finding {
        let hidden = self.hidden_classes();
        let (_, evidence, posterior) = self.view();
        if evidence.total.runs() == 0 {
            return Finding::Untestable;
        }
        let alike = evidence.lookalikes(posterior.leader);
        if hidden[posterior.leader] || posterior.of(&alike) < 0.5 {
            return match evidence.members(&hidden) {
                members if members.is_empty() => Finding::NoChange,
                members => Finding::Hidden(members),
            };
        }
        let likeliest = evidence.classes[posterior.leader].likeliest;
        let members = evidence.members(&alike);
        if members.len() > 1 && posterior.of_node(likeliest, evidence) < 0.9 * posterior.of(&alike)
        {
            return Finding::Among(members);
        }
        Finding::Culprit(likeliest)
    }

    /// Whether the runs rule out a change in all classes but these.
    pub(super) fn is_flat_outside(&mut self, hidden: &[bool]) -> bool {
        let (model, evidence, posterior) = self.view();
        evidence.total.runs() > 0 && posterior.proves_no_change_outside(hidden, model, evidence)
    }

    /// Whether all that is left is to try the commits behind an untestable end.
    pub(super) fn waits_for_hidden(&mut self) -> bool {
        let hidden = self.hidden_classes();
        !self.evidence.is_exhausted(&hidden) && self.is_flat_outside(&hidden)
    }

    fn standing_of_leader(&mut self) -> Option<Standing> {
        let confirms = self.confirms;
        let (_, evidence, posterior) = self.view();
        let named = evidence.lookalikes(posterior.leader);
        let probability = posterior.of(&named);
        let suspect = evidence.classes[posterior.leader].likeliest;
        // The coin tells a commit from a much less likely one too, such as a merge with its tree.
        let stands_out = confirms
            && !evidence.is_untestable(suspect)
            && posterior.of_node(suspect, evidence) > STANDING_OUT * probability;
        let is_exhausted = evidence.is_exhausted(&named);
        if probability < LEAST_LEAD || !(is_exhausted || stands_out) {
            return None;
        }
        let sizes = evidence
            .classes
            .iter()
            .zip(&named)
            .filter(|(_, named)| **named);
        let is_alone = sizes.map(|(class, _)| class.size).sum::<usize>() == 1;
        let pairs = if confirms {
            self.pairs_around(suspect)
        } else {
            Vec::new()
        };
        if pairs.is_empty() {
            // With nothing to compare it with, the stopping rule alone must do.
            let (model, evidence, posterior) = self.view();
            let is_proved = is_exhausted && posterior.proves_culprit_among(&named, model, evidence);
            return is_proved.then(|| self.name(&named));
        }
        let finding = match is_alone || !is_exhausted {
            true => Finding::Culprit(suspect),
            false if probability < LEAST_LEAD_AMONG_SKIPS => return None,
            false => match self.name(&named) {
                Standing::Settled(finding) => finding,
                owed => return Some(owed),
            },
        };
        Some(Standing::Leads(Lead {
            finding,
            pairs,
            probability,
        }))
    }

    /// Runs on one end can rule a change out. A few on the other show whether it went the other way.
    fn unseen_ends(&self) -> Vec<Node> {
        let ends = self
            .reachable_ends(Side::Old)
            .iter()
            .take(1)
            .chain(self.ends(Side::New))
            .copied();
        let is_unseen = |&end: &Node| {
            self.evidence.tally(end).runs() < DOUBTFUL_END_RUNS && !self.evidence.is_untestable(end)
        };
        if self.model.steady {
            Vec::new()
        } else {
            ends.filter(is_unseen).collect()
        }
    }

    /// Certain marks alone may leave one suspect, with no need to know any rate.
    fn standing_by_marks(&mut self) -> Option<Standing> {
        let evidence = &self.evidence;
        let marked = |side| evidence.sites.iter().any(|site| site.mark == Some(side));
        let unmarked: Vec<Side> = [Side::Old, Side::New]
            .into_iter()
            .filter(|&side| !marked(side))
            .collect();
        if unmarked.len() == 2 {
            return None;
        }
        let left = self.every_class();
        let first = left.iter().position(|&possible| possible)?;
        let members = evidence.members(&left);
        if evidence.lookalikes(first) != left || members.len() > 1 && !evidence.is_exhausted(&left)
        {
            return None;
        }
        if let Some(&side) = unmarked.first() {
            let ends: Vec<Node> = self.untried(self.ends(side)).collect();
            return (!ends.is_empty()).then_some(Standing::Owes(ends));
        }
        Some(match members[..] {
            [culprit] => Standing::Settled(Finding::Culprit(culprit)),
            _ => owing(self.retries(&left), Finding::Among(members)),
        })
    }

    /// What is still to do once the culprit is known to be in these classes.
    fn name(&mut self, classes: &[bool]) -> Standing {
        let members = self.evidence.members(classes);
        if let [culprit] = members[..] {
            let own: Vec<Node> = self
                .evidence
                .graph
                .parents(culprit)
                .chain([culprit])
                .collect();
            return owing(self.untried(&own).collect(), Finding::Culprit(culprit));
        }
        // A branch that forks from among the candidates can still tell them apart.
        self.refresh_shortlist();
        let splits = |shares: &[f64]| {
            let of_members = || shares.iter().zip(classes).filter(|(_, chosen)| **chosen);
            of_members().any(|(&share, _)| share > 0.0)
                && of_members().any(|(&share, _)| share < 1.0 - 1e-9)
        };
        let forks = self
            .shortlist
            .candidates
            .iter()
            .filter(|candidate| splits(&candidate.shares));
        let mut due: Vec<Node> = forks.map(|candidate| candidate.node).collect();
        due.extend(self.retries(classes));
        owing(due, Finding::Among(members))
    }

    /// A few untestable members get a second try, and all get more if commits are untestable only
    /// at times.
    pub(super) fn retries(&self, classes: &[bool]) -> Vec<Node> {
        let evidence = &self.evidence;
        let testable = || evidence.sites.iter().filter(|site| site.tally.runs() > 0);
        let skips: f64 = testable().map(|site| f64::from(site.skips)).sum();
        let attempts: f64 = testable().map(|site| site.attempts() as f64).sum();
        let tries = (0.001_f64.ln() / (skips / attempts.max(1.0)).ln()).clamp(2.0, 30.0);
        let due = evidence.sites.iter().filter(|site| {
            (classes[evidence.class_of(site.node)] || self.ends.contains(&site.node))
                && site.tally.runs() == 0
                && site.mark.is_none()
                && f64::from(site.skips) < tries
                && !evidence.is_barred(site.node)
        });
        let tried_twice = evidence.sites.iter().filter(|site| site.skips > 1).count();
        let allowed = if skips > 0.0 {
            usize::MAX
        } else {
            SECOND_TRIES.saturating_sub(tried_twice)
        };
        let (untried, once): (Vec<_>, Vec<_>) = due.partition(|site| site.skips == 0);
        untried
            .into_iter()
            .chain(once.into_iter().take(allowed))
            .map(|site| site.node)
            .collect()
    }

    pub(super) fn every_class(&self) -> Vec<bool> {
        self.evidence
            .classes
            .iter()
            .map(|class| class.is_possible())
            .collect()
    }

    /// The classes that have runs on one side only, because the end on the other is untestable.
    pub(super) fn hidden_classes(&mut self) -> Vec<bool> {
        let blocked = |side| {
            self.ends(side)
                .iter()
                .all(|&end| self.evidence.is_untestable(end))
        };
        let (old, new) = (blocked(Side::Old), blocked(Side::New));
        let (model, evidence, posterior) = self.view();
        let is_hidden = |(class, belief): (&Class, &Belief)| {
            let after = class.after.runs();
            (old && after == evidence.total.runs() || new && after == 0)
                && match model.measure {
                    // No measurement speaks against a step where there is none to compare.
                    Some(_) => class.is_possible(),
                    None => belief.probability > model.risk * 1e-3,
                }
        };
        evidence
            .classes
            .iter()
            .zip(&posterior.classes)
            .map(is_hidden)
            .collect()
    }

    fn is_hopeless(&self) -> bool {
        let evidence = &self.evidence;
        let skipped = evidence.sites.iter().filter(|site| site.skips > 0).count();
        evidence.total.runs() == 0
            && skipped > 0
            && evidence.sites.iter().all(|site| site.mark.is_none())
            && (skipped >= HOPELESS_SKIPS
                || evidence
                    .graph
                    .nodes()
                    .all(|node| evidence.is_untestable(node)))
    }
}

fn owing(due: Vec<Node>, finding: Finding) -> Standing {
    if due.is_empty() {
        Standing::Settled(finding)
    } else {
        Standing::Owes(due)
    }
}
