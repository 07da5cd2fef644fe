//! `reduce commit`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use serde_json::json;

use super::output::Content;
use super::reducible::{Origin, Reducible};
use super::report::{Kept, Listing, Reduction, ReductionVerdict};
use super::task::CommonArgs;
use super::units::patch::{CONTEXT_LINES, Diff, Patch, PatchUnit};
use crate::config::flags;
use crate::engine::reduce::Selection;
use crate::output::Context;
use crate::repo::Repo;
use crate::text::short_id;
use crate::workers::session::Fingerprint;

flags!(CheckoutFlags: "Checkouts", "-in-place", "-no-checkout");

#[derive(Args)]
pub struct CommitArgs {
    /// A merge is compared with its first parent
    rev: String,
    /// Where to write the patch, and the best one so far
    #[arg(long, short, value_name = "PATCH")]
    out: PathBuf,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    checkouts: CheckoutFlags,
}

impl CommitArgs {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let task = self
            .common
            .resolve(context, self.out, Some(self.checkouts.0))?;
        let repo = task.repo.as_ref().context("there is no repository")?;
        let id = repo.resolve(&self.rev)?;
        let parent = repo.resolve_all(&[format!("{id}^1")])?.pop().flatten();
        let parent = parent.with_context(|| {
            format!(
                "{} has no parent here to apply its changes to. If the clone is shallow, deepen \
                 it; otherwise `reduce file` takes a folder",
                short_id(&id)
            )
        })?;
        let (units, origin) = read_change(repo, &parent, &id, PatchUnit::Line)?;
        task.check_outputs(&[], None)?;
        task.run(context, units, &origin)
    }
}

/// The changes that lead from the commit `from` to the commit `to`.
pub fn read_change(
    repo: &Repo,
    from: &str,
    to: &str,
    finest: PatchUnit,
) -> Result<(Patch, Origin)> {
    let short = short_id(to);
    let diff = repo.diff(Some(from), to, CONTEXT_LINES as u32)?;
    ensure!(
        !diff.is_empty(),
        "{short} changes no file, so there is nothing to reduce"
    );
    let origin = Origin {
        name: format!("commit {short}"),
        fingerprint: Fingerprint::default().with("commit").with(from).with(&diff),
        commits: Some([to.into(), from.into()]),
        ..Origin::default()
    };
    Ok((Patch::new(Diff::parse(&diff)?, finest), origin))
}

impl Reducible for Patch {
    const EMPTY: (&'static str, ReductionVerdict) = (
        "the empty patch fails too: the parent fails without this commit. Name the failure with \
         --match, or look for an earlier commit with `git culprit run`",
        ReductionVerdict::NotReproduced,
    );

    fn noun(&self) -> &'static str {
        self.unit_name()
    }

    fn content(&self, kept: &Selection) -> Content {
        Content::File(self.part(kept).render().0)
    }

    fn size(&self, kept: &Selection) -> (usize, &'static str) {
        (self.part(kept).changes.len(), "changed line")
    }

    fn describe(&self, kept: &Selection, reduction: &mut Reduction) {
        let (patch, hunks) = self.part(kept).render();
        reduction.kept = Kept::Items(hunks.iter().map(|hunk| json!(hunk)).collect());
        reduction.listing = Listing::Patch(String::from_utf8_lossy(&patch).into());
    }
}
