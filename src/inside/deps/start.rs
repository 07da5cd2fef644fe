//! Turning the user's project and two times into two commits, and wording what their search finds.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::args::DepsArgs;
use super::ends::{self, Language, When};
use super::{installing, python};
use crate::bisect::parts::Parts;
use crate::bisect::project::Place;
use crate::bisect::report::{Report, Searched, Verdict};
use crate::config::Options;
use crate::environment::{Link, LinkKind};
use crate::inside::packages::tools::Tools;
use crate::inside::packages::{self, Locked, check_out};
use crate::output::{Context, SCHEMA, targets};
use crate::probe::CommandLine;
use crate::repo::Repo;
use crate::sys::machine::cache_dir;
use crate::sys::paths::to_text;
use crate::workers::probe_setup::ProbeSetup;

/// Never part of the project, even where nothing tells git to ignore them.
const INSTALLED: [&str; 6] = [
    "node_modules",
    ".venv",
    "venv",
    "/target",
    "__pycache__",
    ".tox",
];

/// The options of `bisect.toml` that are for a search of commits.
const ONLY_FOR_COMMITS: &[&str] = &[
    "Range",
    "pin",
    "patch",
    "cherry-pick",
    "in-place",
    "no-checkout",
    "prior",
    "history",
    "each-test",
    "explain",
    "otlp-file",
    "-find",
];

/// What a search of `deps` is about.
#[derive(Serialize, Deserialize)]
pub struct Packages {
    locked: Locked,
    /// Where the project was copied to, if it is in no repository.
    copy: Option<PathBuf>,
}

impl Packages {
    pub fn repo(&self) -> Result<Repo> {
        self.copy
            .as_deref()
            .map_or_else(Repo::discover, Repo::open_copy)
    }
}

/// What a search of `deps` is started with.
pub fn prepare(
    context: &mut Context,
    place: &Place,
    args: &DepsArgs,
) -> Result<(Packages, Options, ProbeSetup)> {
    let bad = args.bad.as_deref().unwrap_or("today");
    let options = place
        .options
        .clone()
        .without(ONLY_FOR_COMMITS)
        .with_absolute_paths()?;
    let options = options.with("good", [&args.good]).with("bad", [bad]);
    let settings = options.settings()?;
    let words = CommandLine::new(&settings.probe_spec()?.command).mentions();
    let words = Vec::from_iter(words.into_iter().map(|word| word.path));
    ensure!(
        !words.is_empty(),
        "there is no probe to run. Give its command after --"
    );
    targets::check_targets_with(&settings, &[], &[args.good.as_ref(), bad.as_ref()])?;
    let today = args.bad.is_none().then_some(When::Today);
    let plain = [
        ends::read_plain(&args.good)?,
        today.or(ends::read_plain(bad)?),
    ];

    let here = std::env::current_dir()?;
    let (repo, copy) = match &place.repo {
        Ok(repo) => (repo.clone(), None),
        Err(_) => {
            let copy = Place::copy_folder()?;
            (
                Repo::create_copy(&here, &copy, &left_out(place, &here))?,
                Some(copy),
            )
        }
    };
    let (language, folder) = ends::project(&repo, &plain, &words)?;
    let mut whens = Vec::new();
    for (when, word) in plain.into_iter().zip([&args.good, bad]) {
        whens.push(when.map_or_else(|| ends::read_revision(&repo, word, language, &folder), Ok)?);
    }
    if let [When::Time(old), When::Time(new)] = &whens[..] {
        ensure!(old < new, "--good must be earlier than --bad");
    }

    let top = repo.top().unwrap_or(&here);
    let own_folder = if copy.is_some() {
        here.clone()
    } else {
        top.join(&folder)
    };
    let mut tools = Tools::new(&settings.probe.env.iter().cloned().collect(), &own_folder);
    let (format, name) = language.lock();
    format
        .tools()
        .iter()
        .try_for_each(|tool| tool.find().map(drop))?;
    let snapshot = repo.snapshot(&left_out(place, top))?;
    let checkout = check_out(&repo, &snapshot, &folder)?;
    let in_checkout = checkout.root().join(&folder);
    let mut project = python::Project::read(&in_checkout, &words)?;
    // One empty environment serves all searches of a project with one Python.
    let venv = hex::encode(&Sha256::digest(format!("{own_folder:?} {:?}", tools.venv))[..8]);
    let venv = cache_dir().join("venvs").join(venv);
    if language == Language::Python {
        tools.adopt_pips_registries();
        installing::create_venv(&tools, &in_checkout, &venv)?;
        project.find_dynamic_extras(&tools, &in_checkout);
    }

    let (path, mut commits) = (folder.join(name), Vec::new());
    for (end, word) in [&args.good, bad].into_iter().enumerate() {
        context
            .ui
            .note(&format!("Resolving the packages of {word}."));
        let text = match language {
            Language::Python => project.resolve(&tools, &in_checkout, &whens[end], &whens[1 - end]),
            _ => ends::resolve(&tools, language, &in_checkout, &whens[end]),
        };
        let text = text.with_context(|| format!("cannot resolve the packages of {word}"))?;
        commits.push(repo.commit_with(&snapshot, &[repo.store_file(&path, &text)?])?);
    }

    // The probe's words name files of the tree that it is to run in.
    std::env::set_current_dir(top.join(repo.prefix()))?;
    let setup = ProbeSetup::new(&settings, Some(&repo), None);
    std::env::set_current_dir(&here)?;
    let mut setup = setup?;
    installing::adapt(
        &mut setup.environment,
        &tools,
        (language, &folder),
        project.is_package,
        &venv,
    );
    let npmrc = folder.join(".npmrc");
    if top.join(&npmrc).is_file() {
        setup.environment.links.push(Link {
            path: npmrc,
            outside: None,
            kind: LinkKind::Found,
        });
    }
    let locked = Locked {
        format,
        paths: vec![path],
        new: commits.remove(1),
        old: commits.remove(0),
    };
    Ok((Packages { locked, copy }, options, setup))
}

/// Patterns for git, of untracked files that are no part of the project: installed ones, and ours.
fn left_out(place: &Place, top: &Path) -> Vec<String> {
    let output = &place.settings.output;
    let ours = output
        .report
        .iter()
        .chain(&output.events)
        .chain(&place.settings.state.state_dir);
    let ours = ours.chain(&place.settings.state.work_dir).cloned();
    let ours = ours
        .chain([cache_dir()])
        .chain(std::env::var_os("VIRTUAL_ENV").map(PathBuf::from));
    let ours = ours.flat_map(std::path::absolute);
    let ours = ours.filter_map(|path| Some(format!("/{}", to_text(path.strip_prefix(top).ok()?))));
    INSTALLED
        .map(String::from)
        .into_iter()
        .chain(ours)
        .collect()
}

pub fn search(parts: &mut Parts, repo: &Repo, packages: &Packages) -> Result<Report> {
    let look_at_commits = "`git culprit run -- CMD` searches the project's own commits.";
    if packages.locked.old == packages.locked.new {
        return Ok(Report {
            schema: SCHEMA,
            verdict: Verdict::NoChange,
            confidence: parts.options.settings()?.certainty.confidence,
            searched: Searched::Releases,
            stopped_early: Some("Both ends have the same packages.".into()),
            notes: vec![format!("Try an earlier --good. Or {look_at_commits}")],
            packages: Some(Vec::new()),
            ..Report::default()
        });
    }
    let mut report = packages::search(parts, repo, &packages.locked)?;
    // What the setup says is of the user's installed packages and uncommitted files.
    report.adapted.clear();
    let has_failed = report.commits.iter().any(|tested| tested.failures > 0);
    if report.verdict == Verdict::NoChange && has_failed && !report.range.fix {
        report.notes = vec![format!(
            "The probe fails with the old packages too. Try an earlier --good, or look for the cause in the project: {look_at_commits}"
        )];
        let output = report.stopped_early.as_deref().unwrap_or_default();
        if output.contains("ModuleNotFoundError") {
            let advice = "If the probe needs a package that the project does not list, save `pip freeze` to a file and give that as --bad.";
            report.notes.push(advice.into());
        }
    }
    Ok(report)
}
