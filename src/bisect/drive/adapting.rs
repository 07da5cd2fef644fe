//! Changing the range or the settings of a search, by what its runs have shown.

use anyhow::Result;

use super::Running;
use crate::bisect::judgement::{Spoiled, has_passed};
use crate::bisect::steering::drop_runs;
use crate::bisect::stored::{Begin, Entry};
use crate::bisect::{added_test, adopted, first_pass, renamed_cases, without_a_pass};
use crate::engine::bisect::{Conclusion, Crowded};
use crate::sys::clock::now;
use crate::text::short_id;

impl Running<'_, '_> {
    /// Returns whether the range is now another.
    pub(super) fn move_ends(&mut self) -> Result<bool> {
        if let Some(ends) = self.live.found_ends() {
            self.context.ui.note(&format!(
                "{} is from before the change.",
                short_id(&ends.old[0])
            ));
            self.stored.append(Entry::moving_to(ends))?;
        } else if let Some(ends) = first_pass::ends(self.stored, &self.live) {
            self.context
                .ui
                .note(&without_a_pass::note(self.stored, &ends));
            let is_guess = true;
            self.stored.append(Entry::Ends { ends, is_guess })?;
        } else if first_pass::is_in_doubt(self.stored) {
            self.context.ui.note(first_pass::GIVEN_UP);
            let ends = self.stored.widest_ends();
            self.stored.append(Entry::moving_to(ends))?;
        } else if let Some((ends, warning)) = adopted::wider_ends(self.stored) {
            self.audience.warn(self.context.ui, &warning);
            self.warnings.push(warning);
            self.stored.append(Entry::moving_to(ends))?;
        } else if let Some(ends) =
            without_a_pass::ends(&self.project.repo, self.stored, &mut self.live)
        {
            self.context
                .ui
                .note(&without_a_pass::note(self.stored, &ends));
            self.stored.append(Entry::moving_to(ends))?;
        } else {
            let is_cut_short =
                matches!(self.live.search.conclusion(), Some(Conclusion::CutShort(_)));
            return Ok(is_cut_short && self.project.deepen(self.context, &self.stored.settings)?);
        }
        if !self.stored.begin.adopted {
            self.steering.note_new_range(self.stored);
        }
        Ok(true)
    }

    /// Goes on with one worker if the probe has only ever failed beside another run. Returns
    /// whether it does.
    pub(super) fn stop_crowding(&mut self) -> Result<bool> {
        if self.stored.settings.running.jobs() == 1 || self.live.search.crowded() != Crowded::Yes {
            return Ok(false);
        }
        let note = "The probe failed whenever it ran beside another run, so the search went on with --jobs 1. \
            To run it in parallel, keep its ports and files apart by $CULPRIT_WORKER."
            .to_owned();
        self.set_option("jobs", "1")?;
        drop_runs(
            Spoiled::Crowding,
            note,
            self.context.ui,
            self.stored,
            &mut self.live,
        )?;
        self.steering.start_over(self.stored);
        Ok(true)
    }

    /// Returns whether the search goes on, with more names for its cases.
    pub(super) fn follow_renamed_cases(&mut self) -> Result<bool> {
        let names = renamed_cases::former_names(&self.project.repo, self.stored, &mut self.live);
        let Some((old, today)) = names.first_key_value() else {
            return Ok(false);
        };
        let how = if old == today {
            "in another file".into()
        } else {
            format!("as `{old}`")
        };
        self.context.ui.note(&format!(
            "The case `{today}` fails at more commits, {how}. So the search goes on."
        ));
        self.begin_again(|begin| begin.former_names = names)?;
        // An old end that was found by stepping back may have passed only under the new name.
        let ends = self.stored.widest_ends();
        let old = &self.live.ends.old;
        let still_passes = self
            .stored
            .runs()
            .any(|run| old.contains(&run.subject) && has_passed(&run.observation));
        if ends.old.is_empty() && !still_passes {
            self.stored.append(Entry::moving_to(ends))?;
        }
        Ok(true)
    }

    /// Returns whether the search goes on with fewer cases.
    pub(super) fn leave_out_added_cases(&mut self) -> Result<bool> {
        let repo = &self.project.repo;
        let Some(added_cases) = added_test::cases_to_leave_out(repo, self.stored, &mut self.live)
        else {
            return Ok(false);
        };
        self.context.ui.note(&format!(
            "The first commit that fails only added the case `{}`. So the search goes on with the cases that broke later.",
            added_cases[0]
        ));
        self.begin_again(|begin| begin.added_cases = added_cases)?;
        self.live.catch_up(self.stored)?;
        Ok(true)
    }

    /// A crash may be the runner's, so it stops a search. But one at the end that should
    /// fail is the failure. Returns whether the search goes on with it.
    pub(super) fn follow_crash(&mut self) -> Result<bool> {
        if !self
            .stored
            .has_first_crash(&self.live.id(self.live.failing_end()))
        {
            return Ok(false);
        }
        (self.live.is_paused, self.live.pauses_on_leaving) = (false, false);
        let note = "The probe crashes where it should fail, so a crash counts as the failure.";
        self.context.ui.note(note);
        self.setup.add_adapted(note);
        self.setup.save(&self.stored.dir)?;
        self.set_option("on-crash", "fail")?;
        Ok(true)
    }

    /// Goes on as `resume` would with this flag.
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        self.begin_again(|begin| begin.options = begin.options.clone().with(name, [value]))
    }

    /// Stores the search's settings anew, with a change that holds from here on.
    fn begin_again(&mut self, change: impl FnOnce(&mut Begin)) -> Result<()> {
        let mut begin = self.stored.begin.clone();
        begin.at = now();
        change(&mut begin);
        self.stored.append(Entry::Begin(Box::new(begin)))
    }
}
