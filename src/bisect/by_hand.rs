//! A search in which a person tests: `start`, `pass`, `fail`, `good`, `bad`, `skip` and `undo`.

use std::fs::File;

use anyhow::{Context as _, Result, ensure};

use super::project::Project;
use super::report::{CommitSummary, Report, publish};
use super::result::{assemble, verdict_of};
use super::session::Session;
use super::start::{new_setup, read_history};
use super::stored::{Begin, Ends, Entry, Said, Stop, Stored, Word};
use crate::config::Options;
use crate::engine::search::{Request, Search};
use crate::output::Context;
use crate::text::{count, short_id};

pub fn start(context: &mut Context, flags: &Options) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let mut begin = project.begin(context, project.options.clone())?;
    let settings = begin.options.settings()?;
    let setup = flags
        .has("run")
        .then(|| new_setup(&project.repo, &settings, &Ends::of(&settings.range)));
    let setup = setup.transpose()?;
    let (history, warning) = read_history(&project.repo, &settings)?;
    warning.iter().for_each(|warning| context.ui.warn(warning));
    begin.fingerprint = setup.as_ref().map(|setup| setup.fingerprint());
    let (mut stored, session, _lock) = begin_by_hand(&project, begin, Vec::from_iter(history))?;
    setup.map(|setup| setup.save(&stored.dir)).transpose()?;
    go_on(context, &project, &mut stored, session)
}

/// Stores a new search, unless its range or its first entries are at fault.
pub(super) fn begin_by_hand(
    project: &Project,
    begin: Begin,
    entries: Vec<Entry>,
) -> Result<(Stored, Session, File)> {
    let lock = project.store.lock()?;
    let mut stored = project.create(Begin {
        by_hand: true,
        ..begin
    })?;
    let appended = entries
        .into_iter()
        .try_for_each(|entry| stored.append(entry));
    let session = appended.and_then(|()| Session::replay(&project.repo, &stored, true));
    match session {
        Ok(_) => project.store.set_current(&stored.dir)?,
        Err(_) => project.store.remove(&stored.dir)?,
    }
    Ok((stored, session?, lock))
}

pub fn say(context: &mut Context, flags: &Options, word: Word, revisions: &[String]) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let (mut stored, _lock) = project.open_current()?;
    let mut session = Session::replay(&project.repo, &stored, true)?;
    let mut commits = Vec::new();
    for revision in revisions {
        commits.extend(if word == Word::Skip {
            project.repo.list(revision)?
        } else {
            vec![project.repo.resolve(revision)?]
        });
    }
    if revisions.is_empty() {
        commits.push(match stored.settings.checkouts.no_checkout {
            true => next_commit(&stored, &mut session)
                .context("no commit is waiting to be tested: name one")?,
            _ => project.repo.resolve("HEAD")?,
        });
    }
    let ends = moved_ends(&session, word, &commits);
    if ends.is_none() {
        let stranger = commits
            .iter()
            .find(|id| !is_in_search(&session, id))
            .cloned();
        commits.retain(|id| is_in_search(&session, id));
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
    let entry = Entry::Said(Said {
        word,
        commits,
        ends: ends.clone(),
    });
    // Nothing is stored unless the search can take it.
    if ends.is_some() {
        let mut draft = stored.draft()?;
        draft.append(entry.clone())?;
        session = Session::replay(&project.repo, &draft, true)?;
    } else {
        session.take(&entry)?;
    }
    stored.append(entry)?;
    context
        .ui
        .note(&format!("Recorded: {} {which}", word.name()));
    go_on(context, &project, &mut stored, session)
}

fn is_in_search(session: &Session, id: &str) -> bool {
    session
        .find(id)
        .is_some_and(|commit| session.search.can_use(commit))
}

/// While no old end is known, `good` gives one, and `bad` may give another new end.
fn moved_ends(session: &Session, word: Word, commits: &[String]) -> Option<Ends> {
    let Ends { old, new } = session.ends.clone();
    match (word, commits) {
        _ if !session.is_looking_back() => None,
        (Word::Good, _) => Some(Ends {
            old: commits.to_vec(),
            new,
        }),
        (Word::Bad, [id]) if !is_in_search(session, id) => Some(Ends {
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
    context.ui.note(&format!(
        "Took back: {} {}",
        said.word.name(),
        ids.join(" ")
    ));
    let session = Session::replay(&project.repo, &stored, true)?;
    go_on(context, &project, &mut stored, session)
}

/// Gives the verdict if there is one, or else the next commit to test.
pub(super) fn go_on(
    context: &mut Context,
    project: &Project,
    stored: &mut Stored,
    mut session: Session,
) -> Result<u8> {
    if let Some(ends) = session.found_ends() {
        stored.append(Entry::Ends(ends))?;
        session = Session::replay(&project.repo, stored, true)?;
    }
    let checks_out = stored.begin.by_hand && !stored.settings.checkouts.no_checkout;
    if let Some(conclusion) = session.search.conclusion() {
        let way_back =
            checks_out.then(|| "`git culprit reset` returns to where you started.".to_owned());
        let stop = Stop {
            verdict: verdict_of(&conclusion, &session),
            notes: way_back.into_iter().collect(),
            ..Stop::default()
        };
        stored.append(Entry::Stop(stop))?;
        let report = assemble(&project.repo, stored, &mut session)?;
        publish::print(context, &report);
        return Ok(report.verdict.exit_status());
    }
    let report = standing(project, stored, &mut session)?;
    if let Some(next) = report.next.as_ref().filter(|_| checks_out) {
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
        context
            .ui
            .print(&prompt(&report, stored, session.search.suspects_left()));
    }
    Ok(0)
}

/// The result so far, with the commit to test next.
pub(super) fn standing(
    project: &Project,
    stored: &Stored,
    session: &mut Session,
) -> Result<Report> {
    let mut report = assemble(&project.repo, stored, session)?;
    if let Some(id) = next_commit(stored, session) {
        let subject = project.repo.subject(&id)?;
        report.next = Some(CommitSummary { id, subject });
    }
    Ok(report)
}

fn next_commit(stored: &Stored, session: &mut Session) -> Option<String> {
    let observed = stored
        .last_said()
        .filter(|said| matches!(said.word, Word::Pass | Word::Fail));
    let current = observed.and_then(|said| session.find(said.commits.last()?));
    let request = Request {
        worker: 0,
        machine: None,
        current: current.as_ref(),
        pending: &[],
        workers: 1,
    };
    let next = session.search.propose(&request)?;
    Some(session.id(next))
}

pub(super) fn prompt(report: &Report, stored: &Stored, suspects_left: usize) -> String {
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
    let left = match report.range.old.is_empty() {
        true => "No good commit is known yet; `git culprit good REV` names one".to_owned(),
        false => format!("{} left", count(suspects_left, "suspect")),
    };
    format!(
        "{left}. Test {}:\n[{}] {}\nThen say `git culprit pass{which}` or `fail` for one run, `good` or `bad` if you are certain, or `skip`.\n",
        if again {
            "this commit once more"
        } else {
            "this commit"
        },
        next.id,
        crate::output::escape::terminal(&crate::output::escape::one_line(&next.subject)),
    )
}
