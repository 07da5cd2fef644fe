//! A search in which a person tests: `start`, `pass`, `fail`, `value`, `good`, `bad`, `skip` and `undo`.

use std::fs::File;

use anyhow::{Context as _, Result, ensure};

use super::hints::Hints;
use super::live_search::LiveSearch;
use super::project::Project;
use super::report::{CommitSummary, Report, publish};
use super::result::{conclude, so_far};
use super::stored::{Begin, Ends, Entry, Said, Stop, Stored, Word};
use super::stored_trial::StoredToss;
use super::{follow_ups, history};
use crate::config::Options;
use crate::engine::bisect::{Purpose, Trial};
use crate::engine::search::{Measurement, Request, Search};
use crate::output::{Context, escape};
use crate::repo::Repo;
use crate::text::{count, short_id};

pub fn start(context: &mut Context, flags: &Options) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let hints = Hints::read(&project.settings)?;
    let mut begin = project.begin(context, project.options.clone())?;
    let settings = begin.options.settings()?;
    let setup = (flags.has("run") || flags.has("probe"))
        .then(|| project.new_setup(&settings, &Ends::of(&settings.range)));
    let setup = setup.transpose()?;
    let (history, warning) = history::read(&project.repo, &settings)?;
    for warning in warning.iter().chain(&hints.warnings) {
        context.ui.warn(warning);
    }
    begin.fingerprint = setup.as_ref().map(|setup| setup.fingerprint());
    let (mut stored, mut live, _lock) = begin_by_hand(&project, begin, Vec::from_iter(history))?;
    if !hints.is_empty() && !live.is_stepping_back() {
        let prior = hints.weigh(&project.repo, &settings, live.search.commits(), None);
        stored.append(Entry::Hints(prior))?;
        live.catch_up(&stored)?;
    }
    setup.map(|setup| setup.save(&stored.dir)).transpose()?;
    go_on(context, &project, &mut stored, live)
}

/// Stores a new search, unless its range or its first entries are at fault.
pub(super) fn begin_by_hand(
    project: &Project,
    begin: Begin,
    entries: Vec<Entry>,
) -> Result<(Stored, LiveSearch, File)> {
    let lock = project.store.lock()?;
    let mut stored = project.create(Begin {
        by_hand: true,
        ..begin
    })?;
    let appended = entries
        .into_iter()
        .try_for_each(|entry| stored.append(entry));
    let live = appended.and_then(|()| LiveSearch::replay_for_a_person(&project.repo, &stored));
    match live {
        Ok(live) => {
            project.store.set_current(&stored.dir)?;
            Ok((stored, live, lock))
        }
        Err(error) => project.store.remove(&stored.close()).and(Err(error)),
    }
}

/// Puts HEAD back where it was before a search by hand, if one has moved it.
pub(super) fn come_home(context: &mut Context, repo: &Repo) -> Result<()> {
    if let Some(warning) = repo.about_leaving_head() {
        context.ui.warn(&warning);
    }
    if let Some(start) = repo.return_home()? {
        context.ui.note(&format!("Back on {start}."));
    }
    Ok(())
}

/// `value` goes with `pass`.
pub fn say(
    context: &mut Context,
    flags: &Options,
    word: Word,
    value: Option<Measurement>,
    revisions: &[String],
) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let (mut stored, _lock) = project.open_current()?;
    let mut live = LiveSearch::replay_for_a_person(&project.repo, &stored)?;
    if matches!(word, Word::Pass | Word::Fail) {
        check_kind(&stored, &live, value.as_ref())?;
    }
    let asked = next_trial(&stored, &mut live);
    let mut commits = Vec::new();
    for revision in revisions {
        commits.extend(if word == Word::Skip {
            project.repo.list(revision)?
        } else {
            vec![project.repo.resolve(revision)?]
        });
    }
    if revisions.is_empty() {
        commits.push(if stored.settings.checkouts.no_checkout {
            let asked = asked
                .as_ref()
                .context("no commit is waiting to be tested: name one")?;
            live.id(asked.commit)
        } else {
            project.repo.resolve("HEAD")?
        });
    }
    let ends = moved_ends(&live, word, &commits);
    if ends.is_none() {
        let stranger = commits.iter().find(|id| !is_in_search(&live, id)).cloned();
        commits.retain(|id| is_in_search(&live, id));
        ensure!(
            stranger.is_none() && !commits.is_empty() || word == Word::Skip && !commits.is_empty(),
            "{} is not among the commits of this search. `git culprit status` names one to test",
            stranger.as_deref().map_or("that", short_id)
        );
    }
    let which = if let [id] = &commits[..] {
        short_id(id).to_owned()
    } else {
        count(commits.len(), "commit")
    };
    let tossed = asked
        .as_ref()
        .filter(|trial| commits == [live.id(trial.commit)])
        .and_then(|trial| trial.tossed());
    let said = Said {
        ends: ends.clone(),
        toss: tossed.map(|tossed| StoredToss::new(tossed, live.search.commits())),
        value: value.map(|it| (it.value, it.unit)),
        ..Said::new(word, commits)
    };
    let (name, is_first_number) = (said.name(), said.value.is_some() && stored.unit().is_none());
    let entry = Entry::Said(said);
    // Nothing is stored unless the search can take it.
    if ends.is_some() || is_first_number {
        let mut draft = stored.draft()?;
        draft.append(entry.clone())?;
        live = LiveSearch::replay_for_a_person(&project.repo, &draft)?;
    } else {
        live.take(&entry)?;
    }
    stored.append(entry)?;
    context.ui.note(&format!("Recorded: {name} {which}"));
    go_on(context, &project, &mut stored, live)
}

/// One search holds numbers of one unit, or else passes and failures.
fn check_kind(stored: &Stored, live: &LiveSearch, value: Option<&Measurement>) -> Result<()> {
    let seeks_number = live.search.plan().question.measure.is_some();
    let Some(value) = value else {
        ensure!(
            !seeks_number,
            "this search is for a number. Say `git culprit value NUMBER`, or `skip`"
        );
        return Ok(());
    };
    ensure!(
        seeks_number || live.log.runs == 0,
        "this search has passes and failures. `git culprit start` begins one for a number"
    );
    let unit = stored.unit().unwrap_or(&value.unit);
    ensure!(
        unit == value.unit,
        "the earlier numbers are in `{unit}` and this one is in `{}`. Give each in the same kind of unit",
        value.unit
    );
    Ok(())
}

fn is_in_search(live: &LiveSearch, id: &str) -> bool {
    live.find(id)
        .is_some_and(|commit| live.search.can_use(commit))
}

/// While no old end is known, `good` gives one, and `bad` may give another new end.
fn moved_ends(live: &LiveSearch, word: Word, commits: &[String]) -> Option<Ends> {
    let Ends { old, new } = live.ends.clone();
    match (word, commits) {
        _ if !live.is_stepping_back() => None,
        (Word::Good, _) => Some(Ends {
            old: commits.to_vec(),
            new,
        }),
        (Word::Bad, [id]) if !is_in_search(live, id) => Some(Ends {
            old,
            new: id.clone(),
        }),
        _ => None,
    }
}

pub fn undo(context: &mut Context, flags: &Options) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let (mut stored, _lock) = project.open_current()?;
    let said = stored
        .last_said()
        .cloned()
        .context("nothing was marked by hand, so there is nothing to undo")?;
    stored.append(Entry::Undo)?;
    let ids: Vec<&str> = said.commits.iter().take(3).map(|id| short_id(id)).collect();
    context
        .ui
        .note(&format!("Took back: {} {}", said.name(), ids.join(" ")));
    let live = LiveSearch::replay_for_a_person(&project.repo, &stored)?;
    go_on(context, &project, &mut stored, live)
}

/// Gives the verdict if there is one, or else the next commit to test.
pub(super) fn go_on(
    context: &mut Context,
    project: &Project,
    stored: &mut Stored,
    mut live: LiveSearch,
) -> Result<u8> {
    if let Some(ends) = live.found_ends() {
        stored.append(Entry::moving_to(ends))?;
        live = LiveSearch::replay_for_a_person(&project.repo, stored)?;
    }
    for note in follow_ups::start(&project.repo, stored, &mut live)? {
        context.ui.note(&note);
    }
    let checks_out = stored.begin.by_hand && !stored.settings.checkouts.no_checkout;
    if let Some(conclusion) = live.search.conclusion().filter(|_| !live.search.is_open()) {
        let way_back =
            checks_out.then(|| "`git culprit reset` returns to where you started.".to_owned());
        let stop = Stop {
            verdict: live.verdict_of(&conclusion),
            notes: way_back.into_iter().collect(),
            ..Stop::default()
        };
        let report = conclude(&project.repo, stored, &mut live, stop)?;
        publish::print(context, &report);
        return Ok(report.verdict.exit_status());
    }
    let report = standing(project, stored, &mut live)?;
    if let Some(next) = report.next.as_ref().filter(|_| checks_out) {
        if let Some(warning) = project.repo.about_leaving_head() {
            context.ui.warn(&warning);
        }
        project
            .repo
            .switch_by_hand(&next.id)
            .context("what you said is saved, but the next commit is not checked out")?;
    }
    if context.json {
        publish::print(context, &report);
    } else {
        report
            .warnings
            .iter()
            .for_each(|warning| context.ui.warn(warning));
        context.ui.print(&prompt(&report, stored, &mut live));
    }
    Ok(0)
}

/// The result so far, with the commit to test next.
pub(super) fn standing(
    project: &Project,
    stored: &Stored,
    live: &mut LiveSearch,
) -> Result<Report> {
    let mut report = so_far(&project.repo, stored, live)?;
    if let Some(trial) = next_trial(stored, live) {
        let id = live.id(trial.commit);
        let subject = project.repo.subject(&id)?;
        report.next = Some(CommitSummary { id, subject });
    }
    Ok(report)
}

fn next_trial(stored: &Stored, live: &mut LiveSearch) -> Option<Trial> {
    let observed = stored
        .last_said()
        .filter(|said| matches!(said.word, Word::Pass | Word::Fail));
    let current = observed.and_then(|said| live.find(said.commits.last()?));
    let current = current.map(|commit| Trial::new(commit, Purpose::Explore));
    let request = Request {
        worker: 0,
        machine: None,
        current: current.as_ref(),
        pending: &[],
        workers: 1,
    };
    live.search
        .is_open()
        .then(|| live.search.propose(&request))?
}

pub(super) fn prompt(report: &Report, stored: &Stored, live: &mut LiveSearch) -> String {
    let Some(next) = &report.next else {
        return "No commit that can still be tested would tell anything more.\n".into();
    };
    let again = stored
        .last_said()
        .is_some_and(|said| said.commits == [next.id.clone()]);
    let implied = stored.begin.by_hand || stored.settings.checkouts.no_checkout;
    let which = if implied {
        String::new()
    } else {
        format!(" {}", short_id(&next.id))
    };
    let trial = next_trial(stored, live);
    let tossed = trial.as_ref().and_then(|trial| trial.tossed());
    let state = match tossed {
        Some(tossed) => format!(
            "Confirming {}, in runs that a coin deals to it and its parent",
            live.short_id(tossed.pair.commit)
        ),
        None if report.range.old.is_empty() => {
            "No good commit is known yet; `git culprit good REV` names one".to_owned()
        }
        None => format!("{} left", count(live.search.suspects_left(), "suspect")),
    };
    let what = match (trial.as_ref().is_some_and(|trial| trial.fresh), again) {
        (true, _) => "this commit in a new build",
        (_, true) => "this commit once more",
        _ => "this commit",
    };
    let answer = match report.metric {
        Some(_) => format!("value NUMBER{which}`"),
        None => format!("pass{which}` or `fail`"),
    };
    let way_out = tossed.map_or(
        "",
        |_| "`git culprit resume --confirm off` goes on without confirming.\n",
    );
    format!(
        "{state}. Test {what}:\n[{}] {}\nThen say `git culprit {answer} for one run, `good` or `bad` if you are certain, or `skip`.\n{way_out}",
        next.id,
        escape::terminal(&escape::one_line(&next.subject)),
    )
}
