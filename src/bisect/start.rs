//! `run` and `resume`: deciding which search to carry on, and with what probe.

use anyhow::{Result, bail, ensure};

use super::drive::{Finished, Start, carry_on};
use super::finding::Explainer;
use super::hints::Hints;
use super::live_search::LiveSearch;
use super::plan::{self, NothingOnPaths};
use super::project::{IDENTITY, Project};
use super::report::{Report, Verdict, publish};
use super::stored::{Begin, Ends, Entry, Said, Stored, Word};
use super::{adopted, by_hand, descent, history};
use crate::config::{Options, Range, Settings};
use crate::output::{Context, SCHEMA, targets};
use crate::repo::Repo;
use crate::sys::clock::now;
use crate::text::count;
use crate::workers::probe_setup::{ProbeSetup, is_in_path};

/// Replaces `--stress auto` with the condition that pays. It is built on the search, so the command
/// line hands it in.
pub type ChooseStress = fn(&mut Context, &Repo, Options) -> Result<Options>;

pub fn run(
    context: &mut Context,
    project: &Project,
    explainer: Explainer,
    choose_stress: ChooseStress,
) -> Result<u8> {
    let finished = search(context, project, explainer, choose_stress)?;
    publish::publish(context, &finished.report, &project.settings)?;
    Ok(finished.status)
}

/// Runs the search that the project's options describe, going on with it if it is unfinished.
pub(super) fn search(
    context: &mut Context,
    project: &Project,
    explainer: Explainer,
    choose_stress: ChooseStress,
) -> Result<Finished> {
    let mut options = project.options.clone();
    ensure!(
        !project.settings.probe.run.is_empty() || !project.settings.probe.measuring.needs_probe(),
        "there is no probe to run. Give its command after --, or `run` in bisect.toml (`git culprit init` writes one)"
    );
    targets::check_targets(&project.settings)?;
    let mut adopted = None;
    if !options.has("good") {
        refuse_revision_as_probe(&project.repo, &project.settings.probe.run)?;
        adopted = project.repo.bisect_session()?;
    }
    if let Some(session) = &adopted {
        context.ui.note("Taking over the git bisect in progress.");
        options = adopted::options(options, &project.settings, session)?;
        if project.repo.has_hook("post-checkout") {
            context.ui.warn("your post-checkout hook no longer runs from here on. If the probe needs it, call it with --build");
        }
    }
    let hints = Hints::read(&project.settings)?;
    let mut begin = project.begin(context, options)?;
    begin.options = choose_stress(context, &project.repo, begin.options)?;
    begin.adopted = adopted.is_some();
    begin.adopted_start = adopted.as_ref().and_then(|session| session.started);
    begin.terms = adopted.as_ref().map(|session| session.terms.clone());
    let settings = begin.options.settings()?;
    let ends = Ends::of(&settings.range);
    let loaded = match project.deepening(context, &settings, || {
        plan::load(&project.repo, &settings, &ends)
    }) {
        Err(error) if error.is::<NothingOnPaths>() => {
            return nothing_on_paths(&settings, &error);
        }
        loaded => loaded?,
    };
    let setup = project.new_setup(&settings, &ends)?;
    begin.fingerprint = Some(setup.fingerprint());
    begin.written_cases.clone_from(&setup.written_cases);
    let (history, warning) = history::read(&project.repo, &settings)?;

    let _lock = project.store.lock()?;
    let mut stored = match unfinished(project, &begin, &settings) {
        Some(mut stored) => {
            announce_resume(context, &stored);
            begin.options = begin.options.or(stored.begin.options.only(&["seed"]));
            begin.by_hand = stored.begin.by_hand;
            stored.append(Entry::Begin(Box::new(begin)))?;
            stored
        }
        None => project.create(begin)?,
    };
    setup.save(&stored.dir)?;
    let previous = project.store.current();
    project.store.set_current(&stored.dir)?;
    replace_history(context, &mut stored, history)?;
    if let Some(session) = adopted.filter(|session| !session.skipped.is_empty()) {
        stored.append(Entry::Said(Said::new(Word::Skip, session.skipped)))?;
    }
    let start = Start {
        loaded: (stored.ends() == ends).then_some(loaded),
        hints,
        warnings: Vec::from_iter(warning),
    };
    let finished = carry_on(context, project, &mut stored, setup, start, explainer);
    // A search that could not start must not take the place of the last one.
    if finished.is_err() && stored.runs_as_made.is_empty() && !stored.begin.by_hand {
        let previous = previous.filter(|dir| *dir != stored.dir);
        project.store.remove(&stored.close())?;
        previous
            .map(|dir| project.store.set_current(&dir))
            .transpose()?;
    }
    finished
}

pub fn resume(
    context: &mut Context,
    project: Project,
    flags: &Options,
    explainer: Explainer,
) -> Result<u8> {
    let (mut stored, _lock) = project.open_current()?;
    // A probe that has never run may have been mistyped.
    let is_corrected = stored.begin.by_hand && stored.runs_as_made.is_empty() && flags.has("run");
    let has_probe = stored.begin.fingerprint.is_some() && !is_corrected;
    ensure!(
        !has_probe || !flags.has("run"),
        "this search has a probe already. `git culprit run` starts one with another"
    );
    // A search by hand takes its probe from here. Otherwise the file was read once, at the start.
    let given = if has_probe {
        flags.clone()
    } else {
        let of_start = stored.begin.options.only(&["Certainty"]);
        let asked = flags.only(&["descend", "Certainty"]).or(of_start);
        asked.or(project.options.clone().without(IDENTITY))
    };
    let options = given
        .without(&["search"])
        .or(carried_over(&stored.begin, &project))
        .with_absolute_paths()?;
    let settings = options.settings()?;
    plan::check_resumed(&settings)?;
    targets::check_targets(&settings)?;
    let setup = match options.has("run") {
        _ if has_probe => ProbeSetup::load(&stored.dir)?,
        true => {
            // The probe's files and tests are today's, and not those of the commit under test.
            if project.repo.home_by_hand().is_some()
                && let Err(error) = by_hand::come_home(context, &project.repo)
            {
                context.ui.warn(&format!("{error:#}"));
            }
            project.new_setup(&settings, &stored.ends())?
        }
        false
            if ["confirm", "all-steps", "descend"]
                .iter()
                .any(|it| flags.has(it)) =>
        {
            stored.append(Entry::Begin(Box::new(Begin {
                at: now(),
                options,
                ..stored.begin.clone()
            })))?;
            let live = LiveSearch::replay_for_a_person(&project.repo, &stored)?;
            return by_hand::go_on(context, &project, &mut stored, live);
        }
        false => {
            bail!("this search has no probe. Go on by hand, or give one: git culprit resume -- CMD")
        }
    };
    setup.save(&stored.dir)?;
    announce_resume(context, &stored);
    let known = stored.begin.fingerprint.clone().filter(|_| has_probe);
    let fingerprint = known.or_else(|| Some(setup.fingerprint()));
    let home = project.repo.common_dir().to_owned();
    let begin = Begin {
        at: now(),
        options,
        fingerprint,
        home,
        ..stored.begin.clone()
    };
    stored.append(Entry::Begin(Box::new(begin)))?;
    let finished = carry_on(
        context,
        &project,
        &mut stored,
        setup,
        Start::default(),
        explainer,
    )?;
    publish::publish(context, &finished.report, &settings)?;
    Ok(finished.status)
}

/// Rows that the user has since corrected or withdrawn must no longer count.
fn replace_history(
    context: &mut Context,
    stored: &mut Stored,
    history: Option<Entry>,
) -> Result<()> {
    let none = Entry::History {
        results: Vec::new(),
        values: Vec::new(),
    };
    let (known, given) = (stored.history().unwrap_or(&none), history.as_ref());
    if known == given.unwrap_or(&none) {
        return Ok(());
    }
    if *known != none {
        context
            .ui
            .note("--history has changed, so its earlier rows no longer count.");
    }
    stored.append(history.unwrap_or(none))
}

/// `git bisect start` takes the ends as plain arguments, and `run` would take them for its probe.
fn refuse_revision_as_probe(repo: &Repo, words: &[String]) -> Result<()> {
    let ends = words.iter().position(|word| word == "--");
    let ends = &words[..ends.unwrap_or(0)];
    ensure!(
        ends.is_empty() || is_in_path(ends[0].as_ref()) || repo.resolve_all(ends)?.contains(&None),
        "the ends of the range need their flags: git culprit run --good OLD --bad NEW -- CMD"
    );
    Ok(())
}

/// The options that outlast an invocation. Budgets do not; paths do only in the same clone.
fn carried_over(begin: &Begin, project: &Project) -> Options {
    const PATHS: &[&str] = &["report", "events", "otlp-file", "work-dir"];
    let options = begin.options.clone().without(&["Budget"]);
    if begin.home == project.repo.common_dir() {
        return options;
    }
    project.options.only(PATHS).or(options.without(PATHS))
}

/// The newest unfinished search of the same range with the same probe, or with none yet.
fn unfinished(project: &Project, begin: &Begin, settings: &Settings) -> Option<Stored> {
    let identity = |settings: &Settings| Range {
        deepen: false,
        all_steps: false,
        ..settings.range.clone()
    };
    let is_same = |stored: &Stored| {
        identity(&stored.settings) == identity(settings)
            && (stored.begin.fingerprint == begin.fingerprint || stored.begin.fingerprint.is_none())
    };
    if settings.state.fresh {
        return None;
    }
    let mut searches = project
        .store
        .searches()
        .into_iter()
        .filter_map(|dir| Stored::read(dir).ok());
    let newest = searches
        .find(is_same)
        .filter(|stored| !stored.is_finished() || descent::is_open(stored))?;
    Stored::open(newest.dir).ok()
}

fn announce_resume(context: &mut Context, stored: &Stored) {
    let runs: u64 = stored
        .runs_as_made
        .iter()
        .map(|run| u64::from(run.observation.probe_starts))
        .sum();
    let runs = count(runs, "run");
    context.ui.note(&if stored.is_finished() {
        format!(
            "This search had finished, after {runs}. It goes on only if more is asked of it now."
        )
    } else {
        format!("Resuming the search, with {runs} done.")
    });
}

fn nothing_on_paths(options: &Settings, error: &anyhow::Error) -> Result<Finished> {
    let verdict = Verdict::Untestable;
    let mut report = Report {
        schema: SCHEMA,
        verdict,
        confidence: options.certainty.confidence,
        notes: vec![error.to_string()],
        ..Report::default()
    };
    Ends {
        old: report.range.old,
        new: report.range.new,
    } = Ends::of(&options.range);
    Ok(Finished {
        report,
        status: verdict.exit_status(),
    })
}
