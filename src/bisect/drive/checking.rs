//! Asking, between runs, whether checkouts show the failure that the user has.

use std::cell::Cell;

use anyhow::Result;

use super::{Running, take_guessed_build};
use crate::bisect::judgement::Spoiled;
use crate::bisect::steering::drop_runs;
use crate::bisect::stored::Stop;
use crate::bisect::{early_stop, forgotten_build, same_test};
use crate::engine::bisect::Conclusion;
use crate::engine::search::Observation;
use crate::workers::probe_setup::SideRun;

impl Running<'_, '_> {
    /// Gives a new end that misses a file the project's own build, or else may stop the search.
    pub(super) fn check_checkout(&mut self) -> Result<Option<Stop>> {
        let run = forgotten_build::run_that_misses_a_file(self.stored, &self.live);
        let Some(run) = run.filter(|_| !self.has_checked_checkout).cloned() else {
            return Ok(None);
        };
        self.has_checked_checkout = true;
        let (repo, own) = (&self.project.repo, self.run_on_own_files());
        let mut runs = u64::from(own.is_some());
        let run_with = |build: &str| {
            let seen = self.side_run().with_build(&run.subject, build)?;
            runs += u64::from(seen.probe_starts);
            Some(seen)
        };
        let (setup, stored) = (&self.setup, &*self.stored);
        let build =
            forgotten_build::build_that_helps(&run, own.as_ref(), repo, setup, stored, run_with);
        self.session.aborted_runs += runs;
        let Some(build) = build else {
            return Ok(own.and_then(|own| forgotten_build::stop(&run, &own, repo, self.stored)));
        };
        let note = format!(
            "The tests do not load without `{}`, so each commit is built with that.",
            build.name
        );
        let cause = Spoiled::Unbuilt(build.command);
        drop_runs(cause, note, self.context.ui, self.stored, &mut self.live)?;
        self.steering.start_over(self.stored);
        take_guessed_build(&mut self.setup, self.stored).map(|()| None)
    }

    pub(super) fn early_stop(&mut self, was_paused: bool) -> Option<Stop> {
        if let Some(stop) = early_stop::for_empty_submodule(&self.live, self.stored) {
            return Some(stop);
        }
        let (conclusion, uncommitted) = (self.live.search.conclusion(), self.setup.uncommitted());
        let runs = Cell::new(0);
        let counted = |seen: Option<Observation>| seen.inspect(|_| runs.update(|it| it + 1));
        let mut run = || counted(self.run_on_own_files());
        let aside = |job| counted(self.side_run().in_used_worktree(job));
        let stop = match &conclusion {
            None if was_paused && early_stop::only_passes(&self.live, self.stored, &self.setup) => {
                early_stop::for_uncommitted(&uncommitted, &mut run)
            }
            None => None,
            Some(Conclusion::Found(culprit)) => {
                let (repo, live) = (&self.project.repo, &self.live);
                early_stop::for_unread_change(*culprit, repo, live, self.stored, &self.setup)
                    .or_else(|| {
                        early_stop::for_lacked_file(*culprit, repo, live, self.stored, &mut run)
                    })
                    .or_else(|| {
                        // The commits of a submodule or of a list cannot be checked out beside their search.
                        if self.project.is_part() || self.checked_culprit == Some(*culprit) {
                            return None;
                        }
                        same_test::stop(*culprit, repo, live, self.stored, &self.setup, &aside)
                    })
            }
            Some(conclusion) => {
                early_stop::for_conclusion(conclusion, self.stored, &uncommitted, &mut run)
            }
        };
        self.session.aborted_runs += runs.get();
        if let Some(Conclusion::Found(culprit)) = conclusion {
            self.checked_culprit = Some(culprit);
        }
        stop
    }

    /// The user's files tell something only if they are those of the new end, with the same packages.
    fn run_on_own_files(&self) -> Option<Observation> {
        let repo = &self.project.repo;
        let has_own_packages = self.stored.needs_clean_builds()
            && self.setup.has_own_packages(repo, &self.live.ends.new);
        if self.project.is_part() || has_own_packages {
            return None;
        }
        repo.resolve("HEAD")
            .ok()
            .filter(|head| *head == self.live.ends.new)?;
        self.side_run().on_own_files()
    }

    fn side_run(&self) -> SideRun<'_> {
        SideRun {
            setup: &self.setup,
            settings: &self.stored.settings,
            repo: &self.project.repo,
            logs: self.stored.dir.logs(),
            run: self.session.next_run(),
            signal: self.context.signal,
        }
    }
}
