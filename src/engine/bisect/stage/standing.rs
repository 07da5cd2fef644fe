//! What one stage concludes, and what it must run before it may.

use super::shortlist::Shortlist;
use crate::engine::bisect::model::{Evidence, Kind, Model, Node, Posterior, Side};
use crate::engine::bisect::trial::Pair;

/// Below this probability a commit no longer leads, and its experiment ends.
const LEAST_LEAD: f64 = 0.3;

/// Untestable commits are all tried before they are called candidates, so that waits for more.
pub(super) const LEAST_LEAD_AMONG_SKIPS: f64 = 0.9;

/// An end that contradicts its label this many times in a row is worth a warning.
pub const DOUBTFUL_END_RUNS: u64 = 5;

/// What it takes to name a culprit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Coin,
    /// The stopping rule.
    Rule,
    /// Nothing: the likeliest answer is the conclusion.
    Likeliest,
}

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
    pub(super) proof: Proof,
    /// Whether the old end is only the farthest that the search may go.
    pub open_ended: bool,
    pub(super) evidence: Evidence,
    /// These two are `None` once the evidence has changed.
    pub(super) posterior: Option<Posterior>,
    standing: Option<Standing>,
    pub(super) shortlist: Shortlist,
    /// The old ends, then the new end.
    pub(super) ends: Vec<Node>,
    merge_bases: Vec<Node>,
    /// Merge bases included.
    pub(super) boundaries: Vec<Node>,
    /// The last commit whose neighbours were given its weight.
    levelled: Option<Node>,
}

impl Stage {
    pub fn new(model: Model, evidence: Evidence, proof: Proof) -> Self {
        let graph = &evidence.graph;
        let merge_bases = Vec::from_iter(graph.of_kind(Kind::MergeBase));
        Self {
            ends: graph.of_kind(Kind::Old).chain([graph.tip()]).collect(),
            boundaries: (graph.of_kind(Kind::Boundary).chain(merge_bases.clone())).collect(),
            merge_bases,
            posterior: None,
            standing: None,
            shortlist: Shortlist::default(),
            levelled: None,
            open_ended: false,
            model,
            evidence,
            proof,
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

    /// The ends that are run as such. Stepping back has no old one.
    pub fn reachable_ends(&self, side: Side) -> &[Node] {
        if self.open_ended && side == Side::Old {
            &[]
        } else {
            self.ends(side)
        }
    }

    /// The end that should fail more, and the one that should fail less.
    pub fn failing_and_passing_sides(&self) -> (Side, Side) {
        if self.model.fix {
            (Side::Old, Side::New)
        } else {
            (Side::New, Side::Old)
        }
    }

    /// Takes away what the prior did for a finding that no coin has confirmed, and returns whether
    /// it did anything. Hints are dropped, and a culprit's parents and children get its weight: a
    /// prior may steer the search, but only runs may clear a commit.
    pub fn level_prior(&mut self) -> bool {
        let Standing::Settled(finding) = self.standing() else {
            return false;
        };
        if self.evidence.graph.has_hints() {
            self.evidence_mut().drop_hints();
            return true;
        }
        let Finding::Culprit(culprit) = finding else {
            return false;
        };
        if self.levelled.replace(culprit) == Some(culprit) {
            return false;
        }
        let graph = &self.evidence.graph;
        let prior = graph.prior(culprit);
        let mut lighter = Vec::from_iter(graph.parents(culprit).chain(graph.children(culprit)));
        lighter.retain(|&node| graph.prior(node) > 0.0 && graph.prior(node) < prior);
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

    /// Whether hints steer the search, and every run so far fits a steady failure that the leader
    /// brings or ends.
    pub fn is_hinted_plain_break(&mut self) -> bool {
        let (model, evidence, posterior) = self.view();
        let sides = model.sides(evidence.classes[posterior.leader].after, evidence.total);
        let is_plain = sides.low.failures == 0 && sides.high.passes == 0;
        is_plain && model.measure.is_none() && evidence.graph.has_hints()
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

    /// Makes a node a site. Other workers can reckon with a pending run only once it is one.
    pub(super) fn opened(&mut self, node: Node) -> Node {
        if self.evidence.site(node).is_none() {
            self.evidence_mut().open_site(node);
        }
        node
    }

    pub(super) fn refresh_shortlist(&mut self) {
        let stretch = self.stretch_to_halve();
        let (_, evidence, posterior) = self.view();
        let (weights, leader) = match stretch {
            Some(stretch) => (
                evidence.masses_among(&stretch),
                stretch.iter().position(|&it| it).unwrap_or_default(),
            ),
            None => (
                Vec::from_iter(posterior.classes.iter().map(|it| it.probability)),
                posterior.leader,
            ),
        };
        self.shortlist
            .refresh(&self.evidence, &weights, leader, &self.ends);
    }

    /// What must be run before anything is concluded. Merge bases come first, as in git. A search
    /// that trusts single runs could otherwise never see the failure that it is about, and one for
    /// a number needs both ends to compare with.
    pub(super) fn obligations(&self) -> Vec<Node> {
        let mut due: Vec<Node> = self.untried(&self.merge_bases).collect();
        if self.model.steady || self.model.measure.is_some() {
            due.extend(self.untried(self.ends(Side::New)));
        }
        if self.model.measure.is_some() {
            due.extend(self.untried(self.reachable_ends(Side::Old)));
        }
        due
    }

    pub(super) fn untried(&self, nodes: &[Node]) -> impl Iterator<Item = Node> {
        nodes.iter().copied().filter(|&node| {
            let site = self.evidence.site(node);
            !self.evidence.is_barred(node)
                && site.is_none_or(|site| site.attempts() == 0 && site.mark.is_none())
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
        if self.proof == Proof::Likeliest {
            return Standing::Settled(self.likeliest_finding());
        }
        if !self.obligations().is_empty() {
            return Standing::Open;
        }
        let hidden = self.hidden_classes();
        let is_flat = self.evidence.is_exhausted(&hidden) && self.is_flat_outside(&hidden);
        if !(is_flat && self.model.ignores_small_changes)
            && let Some(standing) = self.standing_of_leader()
        {
            return standing;
        }
        if !is_flat {
            return Standing::Open;
        }
        let members = self.evidence.members(&hidden);
        if !members.is_empty() {
            let due = self.untried(&self.ends).chain(self.retries(&hidden));
            return owing(due.collect(), Finding::Hidden(members));
        }
        // Runs on one end can rule a change out. A few on the other show if it went the other way.
        let unseen = [Side::Old, Side::New].map(|side| self.end_short_of(side, DOUBTFUL_END_RUNS));
        owing(unseen.into_iter().flatten().collect(), Finding::NoChange)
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
        let share = posterior.of_node(likeliest, evidence) / posterior.of(&alike);
        if share < LEAST_LEAD_AMONG_SKIPS {
            return Finding::Among(evidence.members(&alike));
        }
        Finding::Culprit(likeliest)
    }

    /// Whether the runs rule out a change in all classes but these.
    pub(super) fn is_flat_outside(&mut self, hidden: &[bool]) -> bool {
        let (model, evidence, posterior) = self.view();
        evidence.total.runs() > 0 && posterior.proves_no_change_outside(hidden, model, evidence)
    }

    /// `None` if no commit is far enough ahead.
    fn standing_of_leader(&mut self) -> Option<Standing> {
        let proof = self.proof;
        let (model, evidence, posterior) = self.view();
        let named = evidence.lookalikes(posterior.leader);
        let suspect = evidence.classes[posterior.leader].likeliest;
        let is_exhausted = evidence.is_exhausted(&named);
        // The coin also tells a commit from neighbours that no run has tested, so a commit that is
        // likely enough by itself need not wait for those runs.
        let is_alone = evidence.size_of(&named) == 1 || !is_exhausted;
        let probability = if is_alone {
            posterior.of_node(suspect, evidence)
        } else {
            posterior.of(&named)
        };
        // Beside an untestable commit there are likely to be more, and tosses would try each in turn.
        let is_beside_skips = !is_exhausted
            && evidence
                .graph
                .parents(suspect)
                .chain([suspect])
                .any(|node| evidence.is_untestable(node));
        if probability < LEAST_LEAD || is_beside_skips {
            return None;
        }
        let is_proved = is_exhausted && posterior.proves_culprit_among(&named, model, evidence);
        let pairs = match proof {
            Proof::Coin => self.pairs_around(suspect),
            _ => Vec::new(),
        };
        if pairs.is_empty() {
            // With nothing to compare it with, the stopping rule alone must do.
            return is_proved.then(|| self.name(&named));
        }
        let finding = if is_alone {
            Finding::Culprit(suspect)
        } else if probability < LEAST_LEAD_AMONG_SKIPS {
            return None;
        } else {
            match self.name(&named) {
                Standing::Settled(finding) => finding,
                owed => return Some(owed),
            }
        };
        Some(Standing::Leads(Lead {
            finding,
            pairs,
            probability,
        }))
    }

    /// Certain marks alone may leave one suspect, with no need to know any rate.
    fn standing_by_marks(&mut self) -> Option<Standing> {
        let evidence = &self.evidence;
        let mut unmarked = vec![Side::Old, Side::New];
        unmarked.retain(|&side| evidence.sites.iter().all(|site| site.mark != Some(side)));
        if unmarked.len() == 2 {
            return None;
        }
        let left = self.every_class();
        let first = left.iter().position(|&possible| possible)?;
        if evidence.lookalikes(first) != left || !evidence.is_exhausted(&left) {
            return None;
        }
        if let Some(&side) = unmarked.first() {
            let ends: Vec<Node> = self.untried(self.ends(side)).collect();
            return (!ends.is_empty()).then_some(Standing::Owes(ends));
        }
        let members = evidence.members(&left);
        Some(match members[..] {
            [culprit] => Standing::Settled(Finding::Culprit(culprit)),
            _ => owing(self.retries(&left), Finding::Among(members)),
        })
    }

    /// What is still to do once the culprit is known to be in these classes. A culprit and its
    /// parents are always run, however sure the prior was.
    fn name(&mut self, classes: &[bool]) -> Standing {
        let members = self.evidence.members(classes);
        if let [culprit] = members[..] {
            let mut own = Vec::from_iter(self.evidence.graph.parents(culprit).chain([culprit]));
            // With no parent to compare it with, the blame rests on the new end being as it is said.
            if own.iter().any(|&node| self.evidence.is_untestable(node)) {
                own.extend(self.ends(Side::New));
            }
            return owing(self.untried(&own).collect(), Finding::Culprit(culprit));
        }
        // A branch that forks from among the candidates can still tell them apart.
        self.refresh_shortlist();
        let candidates = self.shortlist.candidates.iter();
        let forks = candidates.filter(|candidate| candidate.splits(classes));
        let mut due: Vec<Node> = forks.map(|candidate| candidate.node).collect();
        due.extend(self.retries(classes));
        owing(due, Finding::Among(members))
    }

    pub(super) fn every_class(&self) -> Vec<bool> {
        let classes = self.evidence.classes.iter();
        classes.map(|class| class.is_possible()).collect()
    }
}

fn owing(due: Vec<Node>, finding: Finding) -> Standing {
    if due.is_empty() {
        Standing::Settled(finding)
    } else {
        Standing::Owes(due)
    }
}
