//! Asking, between runs, whether checkouts show the failure that the user has.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::{Running, take_amendments};
use crate::bisect::judgement::{Helpers, Spoiled};
use crate::bisect::live_search::LiveSearch;
use crate::bisect::same_test::{Doubt, SameTest};
use crate::bisect::steering::drop_runs;
use crate::bisect::stored::{Entry, Stop, Stored};
use crate::bisect::{early_stop, forgotten_build};
use crate::engine::bisect::Conclusion;
use crate::engine::search::Observation;
use crate::repo::Repo;
use crate::text::short_id;
use crate::workers::driver::Ending;
use crate::workers::probe_setup::{ProbeSetup, SideRun};
use crate::workers::session::Session;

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
        take_amendments(&mut self.setup, self.stored, repo).map(|()| None)
    }

    pub(super) fn early_stop(&mut self, was_paused: bool) -> Option<Stop> {
        if let Some(stop) = early_stop::at_once(&self.live, self.stored) {
            return Some(stop);
        }
        let (conclusion, uncommitted) = (self.live.search.conclusion(), self.setup.uncommitted());
        let mut aside = RunsAside::default();
        let mut run = || aside.count(self.run_on_own_files());
        let stop = match &conclusion {
            None if was_paused && early_stop::only_passes(&self.live, self.stored, &self.setup) => {
                early_stop::for_uncommitted(&uncommitted, &mut run)
            }
            None => None,
            Some(Conclusion::Found(culprit)) => {
                let (repo, live, stored) = (&self.project.repo, &self.live, &*self.stored);
                early_stop::for_unread_change(*culprit, repo, live, stored, &self.setup)
                    .or_else(|| early_stop::for_lacked_file(*culprit, repo, live, stored, &mut run))
                    .or_else(|| self.stop_for_unfinished(&aside))
            }
            Some(conclusion) => {
                early_stop::for_conclusion(conclusion, self.stored, &uncommitted, &mut run)
            }
        };
        self.session.aborted_runs += aside.made;
        stop
    }

    pub(super) fn doubt_about_test(&mut self) -> Option<Doubt> {
        let Conclusion::Found(culprit) = self.live.search.conclusion()? else {
            return None;
        };
        // The commits of a submodule or of a list cannot be checked out beside their search.
        if self.project.is_part() {
            return None;
        }
        let (id, mut aside) = (self.live.id(culprit), RunsAside::default());
        let (repo, stored, setup) = (&self.project.repo, &*self.stored, &self.setup);
        let mut note = Some(format!(
            "Checking that {} and its parent ran the same test.",
            short_id(&id)
        ));
        let mut run = |job| {
            let side_run = side_run(setup, stored, repo, &self.session, self.context.signal);
            if side_run.is_possible()
                && let Some(note) = note.take()
            {
                self.context.ui.note(&note);
            }
            aside.count(side_run.in_used_worktree(job))
        };
        let doubt = self
            .same_test
            .doubt(culprit, repo, &self.live, stored, setup, &mut run);
        self.session.aborted_runs += aside.made;
        doubt.or_else(|| Some(Doubt::Stop(Box::new(self.stop_for_unfinished(&aside)?))))
    }

    /// Starts over below the commit that was found, with its helpers at every commit.
    pub(super) fn start_over_with(&mut self, helpers: Helpers, note: String) -> Result<()> {
        let cause = Spoiled::Helpers(helpers);
        drop_runs(cause, note, self.context.ui, self.stored, &mut self.live)?;
        self.stored
            .append(Entry::moving_to(self.stored.widest_ends()))?;
        self.live = LiveSearch::replay(&self.project.repo, self.stored)?;
        self.steering.start_over(self.stored);
        self.same_test = SameTest::default();
        take_amendments(&mut self.setup, self.stored, &self.project.repo)
    }

    /// A verdict is stored for good, so it must not rest on a check that was cut short.
    fn stop_for_unfinished(&mut self, aside: &RunsAside) -> Option<Stop> {
        if !aside.lacks_one {
            return None;
        }
        let is_late = self.session.budget_left().time == Some(Duration::ZERO);
        let ending = match self.context.signal.load(Ordering::Relaxed) as i32 {
            0 if is_late => Ending::OutOfTime,
            0 => return None,
            signal => Ending::Interrupted { signal },
        };
        Some(self.stop_for(&ending))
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
        let (repo, signal) = (&self.project.repo, self.context.signal);
        side_run(&self.setup, self.stored, repo, &self.session, signal)
    }
}

fn side_run<'a>(
    setup: &'a ProbeSetup,
    stored: &'a Stored,
    repo: &'a Repo,
    session: &Session,
    signal: &'a AtomicUsize,
) -> SideRun<'a> {
    SideRun {
        setup,
        settings: &stored.settings,
        repo,
        logs: stored.dir.logs(),
        run: session.next_run(),
        signal,
    }
}

/// The runs that were asked for beside the search.
#[derive(Default)]
struct RunsAside {
    made: u64,
    /// Whether one could not be made, or was stopped.
    lacks_one: bool,
}

impl RunsAside {
    fn count(&mut self, seen: Option<Observation>) -> Option<Observation> {
        self.made += u64::from(seen.is_some());
        self.lacks_one |= seen.is_none();
        seen
    }
}
