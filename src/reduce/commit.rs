//! `reduce commit`, as a command and as a step of `run --explain`.

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::output::Output;
use super::rejudged::Rule;
use super::report::{Kept, Listing, Reduction, Verdict};
use super::session::Session;
use super::stored::Fingerprint;
use super::summary::summarize;
use super::units::patch::{CONTEXT_LINES, Part, Patch};
use super::{Kind, Request};
use crate::bisect::finding::Finding;
use crate::config::Budget;
use crate::engine::reduce::{Method, Proof, Selection};
use crate::engine::stats::Tally;
use crate::output::Context;
use crate::probe::Job;
use crate::repo::Repo;
use crate::text::short_id;
use crate::workers::probe_setup::Ends;

struct Commit {
    id: String,
    parent: String,
}

impl Commit {
    /// The commit, its change against its first parent, and the fingerprint of that.
    fn read(repo: &Repo, revision: &str) -> Result<(Self, Patch, Fingerprint)> {
        let id = repo.resolve(revision)?;
        let parent = repo.resolve_all(&[format!("{id}^1")])?.pop().flatten();
        let parent = parent.with_context(|| {
            format!(
                "{} has no parent here to apply its changes to. If the clone is shallow, deepen it; \
                 otherwise `reduce file` takes a folder",
                short_id(&id)
            )
        })?;
        let diff = repo.diff(Some(&parent), &id, CONTEXT_LINES as u32)?;
        ensure!(
            !diff.is_empty(),
            "{} changes no file, so there is nothing to reduce",
            short_id(&id)
        );
        let fingerprint = Fingerprint::default()
            .with("commit")
            .with(&parent)
            .with(&diff);
        Ok((Self { id, parent }, Patch::new(&diff)?, fingerprint))
    }
}

pub fn commit(context: &mut Context, request: &Request, revision: &str) -> Result<u8> {
    let place = request.place(context, Some(Repo::discover()?), true)?;
    let (settings, repo) = (
        &place.settings,
        place.repo.as_ref().context("there is no repository")?,
    );
    let (commit, units, fingerprint) = Commit::read(repo, revision)?;
    request.check_outputs(settings, &[], &Output::File(Vec::new(), None))?;
    let ends = Ends {
        old: std::slice::from_ref(&commit.parent),
        new: &commit.id,
    };
    let ran = request
        .session(&commit, units, &place, fingerprint, Some(ends))?
        .run(context)?;
    request.finish(context, &commit, settings, &ran)
}

/// The smallest part of a commit that has been seen to do what the commit does.
pub struct Narrowed {
    /// Its verdict says whether that part is minimal.
    pub reduction: Reduction,
    /// Applies to the first parent. Empty unless the change was reproduced.
    pub patch: Vec<u8>,
    pub hunks: Vec<Part>,
    /// How many of its runs and builds an earlier command made.
    pub resumed_after: (u64, u64),
}

/// Reduces a culprit with the failure rates that its search learned, and prints no result. With
/// `--find fix` in the settings, it looks for the part that makes the parent pass.
pub fn narrow_commit(context: &mut Context, case: &Finding, budget: Budget) -> Result<Narrowed> {
    let settings = case.settings;
    let (commit, units, fingerprint) = Commit::read(case.repo, &case.culprit.id)?;
    let fix = settings.range.seeks_fix();
    let sought = |side: Tally| match fix {
        true => Tally {
            failures: side.passes,
            passes: side.failures,
        },
        false => side,
    };
    let (old, new) = case.sides();
    let (without, with) = (sought(old), sought(new));
    let usual = super::method(settings)?;
    let method = Method {
        proof: Proof::between(without, with, usual.confidence),
        seen: with,
        // If the parent fails too, the first failure may not be the commit's.
        same_failure: usual.same_failure && without.failures == 0 && !fix,
        ..usual
    };
    let rule = fix.then_some(Rule::Passes);
    let session = Session {
        kind: &commit,
        units,
        method,
        settings,
        repo: Some(case.repo),
        setup: case.setup.clone(),
        rule,
        fingerprint,
        budget,
        out: None,
        within: Some(case.dir),
    };
    let ran = session.run(context)?;
    ran.mark_if_finished()?;
    let reduction = summarize(&commit, &ran);
    let best = ran
        .minimizer
        .best()
        .filter(|_| reduction.verdict != Verdict::NotReproduced);
    let (patch, hunks) = best
        .map(|best| ran.minimizer.units(&best).render(&best.kept))
        .unwrap_or_default();
    Ok(Narrowed {
        resumed_after: ran.ledger.resumed_after,
        reduction,
        patch,
        hunks,
    })
}

impl Kind for Commit {
    type Units = Patch;

    const EMPTY: (&'static str, Verdict) = (
        "the empty patch fails too: the parent fails without this commit. Name the failure with \
         --match, or look for an earlier commit with `git culprit run`",
        Verdict::NotReproduced,
    );

    const CHECKS_OUT: bool = true;

    fn name(&self) -> String {
        format!("commit {}", short_id(&self.id))
    }

    fn job(&self, units: &Patch, kept: &Selection) -> Job {
        Job {
            patch: Some(units.render(kept).0).filter(|patch| !patch.is_empty()),
            ..Job::at_commit(self.parent.clone())
        }
    }

    fn output(&self, units: &Patch, kept: &Selection) -> Output {
        Output::File(units.render(kept).0, None)
    }

    fn size(&self, units: &Patch, kept: &Selection) -> (usize, &'static str) {
        (units.size(kept), "changed line")
    }

    fn describe(&self, units: &Patch, kept: &Selection, reduction: &mut Reduction) {
        let (patch, hunks) = units.render(kept);
        reduction.kept = Kept::Items(hunks.iter().map(|hunk| json!(hunk)).collect());
        reduction
            .details
            .insert("commit".into(), self.id.clone().into());
        reduction
            .details
            .insert("parent".into(), self.parent.clone().into());
        reduction.listing = Listing::Patch(String::from_utf8_lossy(&patch).into());
    }
}
