//! `run` and `resume`: deciding which search to carry on, and with what probe.

use anyhow::{Result, bail, ensure};

use super::drive::carry_on;
use super::plan::{self, NothingOnPaths};
use super::project::{Place, Typed};
use super::report::{Report, Verdict, publish};
use super::stored::{Begin, Ends, Entry, PastResult, Said, Stored, Word};
use crate::config::Options;
use crate::formats::history;
use crate::output::{Context, SCHEMA, targets};
use crate::repo::{BisectSession, Repo};
use crate::sys::clock::now;
use crate::text::count;
use crate::workers::probe_setup::{self, Rig, is_in_path};

/// A result, and the exit status that goes with it.
pub struct Finished {
    pub report: Report,
    pub status: u8,
}

pub fn run(context: &mut Context, typed: &Typed) -> Result<u8> {
    let place = Place::find(context, typed)?;
    let finished = search(context, &place)?;
    publish::publish(context, &finished.report, &place.options)?;
    Ok(finished.status)
}

/// Runs the search that the place's options describe, going on with it if it is unfinished.
pub(super) fn search(context: &mut Context, place: &Place) -> Result<Finished> {
    let mut options = place.options.clone();
    ensure!(
        options
            .run
            .as_ref()
            .is_some_and(|command| !command.is_empty()),
        "there is no probe to run. Give its command after --, or `run` in bisect.toml (`git culprit init` writes one)"
    );
    refuse_revision_as_probe(&place.repo, &options)?;
    targets::check_targets(&options)?;
    let adopted = if options.good.is_none() {
        place.repo.bisect_session()?
    } else {
        None
    };
    if let Some(session) = &adopted {
        context.ui.note("Taking over the git bisect in progress.");
        adopt(&mut options, session)?;
    }
    let mut begin = place.begin(context, options)?;
    begin.adopted = adopted.is_some();
    begin.terms = adopted.as_ref().map(|session| session.terms.clone());
    let ends = Ends::of(&begin.options);
    let loaded = match place.deepening(context, &begin.options, || {
        plan::load(&place.repo, &begin.options, &ends)
    }) {
        Err(error) if error.is::<NothingOnPaths>() => {
            return nothing_on_paths(&begin.options, &error);
        }
        loaded => loaded?,
    };
    let rig = new_rig(&place.repo, &begin.options, &ends)?;
    begin.fingerprint = Some(rig.fingerprint());
    let (history, warning) = read_history(&place.repo, &begin.options)?;

    let _lock = place.store.lock()?;
    let mut stored = match unfinished(place, &begin) {
        Some(mut stored) => {
            announce_resume(context, &stored);
            begin.options.seed = begin.options.seed.or(stored.options().seed);
            begin.by_hand = stored.begin.by_hand;
            stored.append(Entry::Begin(Box::new(begin)))?;
            stored
        }
        None => place.create(begin)?,
    };
    rig.save(&stored.dir)?;
    let previous = place.store.current();
    place.store.set_current(&stored.dir)?;
    let is_news = !stored
        .entries
        .iter()
        .any(|entry| matches!(entry, Entry::History { .. }));
    if is_news && !history.is_empty() {
        stored.append(Entry::History { results: history })?;
    }
    if let Some(session) = adopted.filter(|session| !session.skipped.is_empty()) {
        stored.append(Entry::Said(Said {
            word: Word::Skip,
            commits: session.skipped,
            ends: None,
        }))?;
    }
    let loaded = Some(loaded).filter(|_| stored.ends() == ends);
    let finished = carry_on(context, place, &mut stored, rig, loaded, warning);
    // A search that could not start must not take the place of the last one.
    if finished.is_err() && stored.runs().next().is_none() && !stored.begin.by_hand {
        place.store.remove(&stored.dir)?;
        previous
            .filter(|dir| *dir != stored.dir)
            .map(|dir| place.store.set_current(&dir))
            .transpose()?;
    }
    finished
}

pub fn resume(context: &mut Context, typed: &Typed) -> Result<u8> {
    let place = Place::find(context, typed)?;
    let (mut stored, _lock) = place.open_current()?;
    let has_probe = stored.begin.fingerprint.is_some();
    ensure!(
        !has_probe || typed.flags.run.is_none() && typed.flags.probe.is_none(),
        "this search has a probe already. `git culprit run` starts one with another"
    );
    // A search by hand takes its probe from here. Otherwise the file was read once, at the start.
    let given = if has_probe {
        typed.flags.clone()
    } else {
        place.options.clone().without_range()
    };
    let mut options = given.or(carried_over(&stored.begin, &place));
    options.make_paths_absolute()?;
    plan::plan(&options)?;
    targets::check_targets(&options)?;
    let rig = match &options.run {
        _ if has_probe => Rig::load(&stored.dir)?,
        Some(_) => new_rig(&place.repo, &options, &stored.ends())?,
        None => {
            bail!("this search has no probe. Go on by hand, or give one: git culprit resume -- CMD")
        }
    };
    rig.save(&stored.dir)?;
    announce_resume(context, &stored);
    let fingerprint = stored
        .begin
        .fingerprint
        .clone()
        .or_else(|| Some(rig.fingerprint()));
    let home = place.repo.common_dir().to_owned();
    let begin = Begin {
        at: now(),
        options: options.clone(),
        fingerprint,
        home,
        ..stored.begin.clone()
    };
    stored.append(Entry::Begin(Box::new(begin)))?;
    let finished = carry_on(context, &place, &mut stored, rig, None, None)?;
    publish::publish(context, &finished.report, &options)?;
    Ok(finished.status)
}

/// `git bisect start` takes the ends as plain arguments, and `run` would take them for its probe.
fn refuse_revision_as_probe(repo: &Repo, options: &Options) -> Result<()> {
    let (Some(words), None) = (&options.run, &options.good) else {
        return Ok(());
    };
    let ends = words.iter().position(|word| word == "--");
    let ends = &words[..ends.unwrap_or(0)];
    ensure!(
        ends.is_empty() || is_in_path(ends[0].as_ref()) || repo.resolve_all(ends)?.contains(&None),
        "the ends of the range need their flags: git culprit run --good OLD --bad NEW -- CMD"
    );
    Ok(())
}

/// The options that outlast an invocation. Budgets do not; paths do only in the same clone.
fn carried_over(begin: &Begin, place: &Place) -> Options {
    let options = Options {
        max_runs: None,
        max_time: None,
        ..begin.options.clone()
    };
    if begin.home == place.repo.common_dir() {
        return options;
    }
    let Options {
        report,
        events,
        otlp_file,
        work_dir,
        ..
    } = place.options.clone();
    Options {
        report,
        events,
        otlp_file,
        work_dir,
        ..options
    }
}

/// Works in the user's tree, as `git bisect run` would, unless there are several workers.
fn adopt(options: &mut Options, session: &BisectSession) -> Result<()> {
    options.good = Some(session.good.clone());
    options.bad = options.bad.take().or(session.bad.clone());
    ensure!(
        options.bad.is_some() || session.good.is_empty(),
        "the git bisect in progress has no {0} commit. Name one with `git bisect {0} REV` or --bad",
        session.terms.new
    );
    if !session.pathspecs.is_empty() {
        options
            .path
            .get_or_insert_default()
            .extend(session.pathspecs.iter().cloned());
    }
    options.first_parent = options
        .first_parent
        .or(session.first_parent.then_some(true));
    options.no_checkout = options.no_checkout.or(session.no_checkout.then_some(true));
    if options.no_checkout != Some(true) && options.jobs()? == 1 && options.launcher.is_none() {
        options.in_place.get_or_insert(true);
    }
    Ok(())
}

pub(super) fn new_rig(repo: &Repo, options: &Options, ends: &Ends) -> Result<Rig> {
    Rig::new(
        options,
        Some(repo),
        Some(probe_setup::Ends {
            old: &ends.old,
            new: &ends.new,
        }),
    )
}

/// The newest unfinished search of the same range with the same probe, or with none yet.
fn unfinished(place: &Place, begin: &Begin) -> Option<Stored> {
    let identity = |options: &Options| {
        let Options {
            good,
            bad,
            find,
            path,
            first_parent,
            descend,
            ..
        } = options.clone();
        let scope = [first_parent, descend].map(Option::unwrap_or_default);
        (
            good,
            bad,
            find.unwrap_or_default(),
            path.unwrap_or_default(),
            scope,
        )
    };
    let is_same = |stored: &Stored| {
        identity(stored.options()) == identity(&begin.options)
            && (stored.begin.fingerprint == begin.fingerprint || stored.begin.fingerprint.is_none())
    };
    if begin.options.fresh == Some(true) {
        return None;
    }
    let mut searches = place
        .store
        .searches()
        .into_iter()
        .filter_map(|dir| Stored::read(dir).ok());
    let newest = searches
        .find(is_same)
        .filter(|stored| !stored.is_finished())?;
    Stored::open(newest.dir).ok()
}

fn announce_resume(context: &mut Context, stored: &Stored) {
    let runs: u64 = stored
        .runs()
        .map(|run| u64::from(run.observation.probe_starts))
        .sum();
    let runs = count(runs, "run");
    context.ui.note(&match stored.is_finished() {
        true => format!(
            "This search had finished, after {runs}. It goes on only if more is asked of it now."
        ),
        false => format!("Resuming the search, with {runs} done."),
    });
}

/// The usable results of `--history`, and a warning about the others.
fn read_history(repo: &Repo, options: &Options) -> Result<(Vec<PastResult>, Option<String>)> {
    let Some(path) = &options.history else {
        return Ok(Default::default());
    };
    let rows = history::read(path)?;
    if rows.is_empty() {
        let warning = format!("--history: {} holds no pass or failure", path.display());
        return Ok((Vec::new(), Some(warning)));
    }
    let revisions: Vec<String> = rows.iter().map(|(revision, _)| revision.clone()).collect();
    let ids = repo.resolve_all(&revisions)?;
    let unknown: Vec<&String> = revisions
        .iter()
        .zip(&ids)
        .filter(|(_, id)| id.is_none())
        .map(|(name, _)| name)
        .collect();
    let warning = unknown.first().map(|first| {
        format!(
            "--history: left out {} for unknown commits, such as {first}",
            count(unknown.len(), "result")
        )
    });
    let results = ids
        .into_iter()
        .zip(&rows)
        .filter_map(|(id, (_, outcome))| id.zip(outcome.failed()));
    Ok((results.collect(), warning))
}

fn nothing_on_paths(options: &Options, error: &anyhow::Error) -> Result<Finished> {
    let verdict = Verdict::Untestable;
    let mut report = Report {
        schema: SCHEMA,
        verdict,
        confidence: options.confidence()?,
        notes: vec![error.to_string()],
        ..Report::default()
    };
    Ends {
        old: report.range.old,
        new: report.range.new,
    } = Ends::of(options);
    Ok(Finished {
        report,
        status: verdict.exit_status(),
    })
}
