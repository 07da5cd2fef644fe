//! Where a command finds the repository, the options and the stored searches.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use sha2::{Digest, Sha256};

use super::finding::Descend;
use super::plan;
use super::report::events::EventLog;
use super::report::names::Names;
use super::stored::{Begin, Ends, Stored};
use crate::config::{self, Options, Settings};
use crate::journal::{SearchDir, Store};
use crate::output::Context;
use crate::probe::Job;
use crate::repo::Repo;
use crate::repo::dates::End;
use crate::sys::clock::now;
use crate::sys::machine::cache_dir;
use crate::text::short_id;
use crate::workers::probe_setup::{self, ProbeSetup};

/// The options that say which search this is.
pub const IDENTITY: &[&str] = &["Range", "-deepen", "-all-steps", "prior", "seed"];

/// The file that sets a search of `run --over` or `deps` apart, and says what it searches.
pub const QUESTION: &str = "question.json";

/// Where the user stands, which need not be in a repository.
pub struct Place {
    /// The error says why there is none.
    pub repo: Result<Repo>,
    /// The flags over `bisect.toml`.
    pub options: Options,
    pub settings: Settings,
    pub store: Store,
}

impl Place {
    pub fn find(context: &mut Context, flags: &Options) -> Result<Self> {
        let repo = Repo::discover();
        // First, so that bisect.toml is read from the user's own tree.
        if let Ok(repo) = &repo
            && let Some(note) = repo.recover_in_place()?
        {
            context.ui.note(&note);
        }
        let options = config::resolve(flags.clone(), repo.as_ref().ok().and_then(Repo::top))?;
        let settings = options.settings()?;
        context.json |= settings.state.json;
        let root = match (&settings.state.state_dir, &repo) {
            (Some(root), _) => root.clone(),
            (None, Ok(repo)) => repo.common_dir().join("culprit"),
            (None, Err(_)) => Self::cache()?,
        };
        Ok(Self {
            store: Store::new(std::path::absolute(root)?),
            repo,
            options,
            settings,
        })
    }

    /// Holds what belongs to the current folder, where that is in no repository.
    fn cache() -> Result<PathBuf> {
        let here = std::env::current_dir().context("cannot read the current folder")?;
        let hash = Sha256::digest(here.as_os_str().as_encoded_bytes());
        Ok(cache_dir().join("folders").join(hex::encode(&hash[..12])))
    }

    /// Where `deps` keeps a copy of the current folder as a repository. It has the same name.
    pub fn copy_folder() -> Result<PathBuf> {
        let here = std::env::current_dir()?;
        let name = here.file_name().unwrap_or("project".as_ref());
        Ok(Self::cache()?.join("copy").join(name))
    }

    /// The repository's git folder, if there is one.
    pub fn home(&self) -> PathBuf {
        let home = self.repo.as_ref().map(|repo| repo.common_dir().to_owned());
        home.unwrap_or_default()
    }

    pub fn chosen(&self) -> Result<Option<SearchDir>> {
        chosen(&self.store, &self.settings)
    }

    /// The chosen search, if it is one of `run --over` or `deps`.
    pub fn chosen_question(&self) -> Result<Option<SearchDir>> {
        Ok(self.chosen()?.filter(is_question))
    }
}

/// The `--work-dir` of the checkouts in which package resolvers run. Those are cleaned each time, so
/// they are kept apart from the ones that hold builds.
pub fn resolving_folder() -> PathBuf {
    cache_dir().join("resolving")
}

pub fn is_question(dir: &SearchDir) -> bool {
    dir.path().join(QUESTION).exists()
}

/// The search that `--search` names, or else the one that was worked on last.
fn chosen(store: &Store, settings: &Settings) -> Result<Option<SearchDir>> {
    let Some(number) = settings.state.search else {
        return Ok(store.current());
    };
    let mut searches = store.searches().into_iter();
    let found = searches
        .find(|dir| dir.number() == number)
        .with_context(|| {
            format!("there is no search {number}. `git culprit list` shows the stored ones")
        })?;
    Ok(Some(found))
}

/// What workers are given for one commit of a search.
#[derive(Clone, Debug, PartialEq)]
pub enum Tested {
    /// A commit to check out, or a line where there is no repository.
    Id(String),
    /// Nothing, for this reason.
    Untestable(String),
}

pub type WhatIsTested = Rc<dyn Fn(&str) -> Result<Tested>>;

/// What is tested in place of the commits of a search that is part of a larger question.
pub struct StandIns {
    /// The repository that workers check out.
    pub repo: Option<Repo>,
    pub tested: WhatIsTested,
    pub variables: Vec<(String, String)>,
    pub builds_clean: bool,
    /// Set if the commits mean nothing by themselves.
    pub names: Option<Rc<Names>>,
}

/// The repository whose commits are searched, with the options and the stored searches.
pub struct Project {
    pub repo: Repo,
    /// The flags over `bisect.toml`.
    pub options: Options,
    pub settings: Settings,
    pub store: Store,
    pub stand_ins: Option<StandIns>,
    /// Set if the search may go on inside its culprit.
    pub descend: Option<Descend>,
}

impl Project {
    pub fn find(context: &mut Context, flags: &Options) -> Result<Self> {
        Self::at(Place::find(context, flags)?, None)
    }

    pub fn at(place: Place, descend: Option<Descend>) -> Result<Self> {
        Ok(Self {
            repo: place.repo?,
            options: place.options,
            settings: place.settings,
            store: place.store,
            stand_ins: None,
            descend,
        })
    }

    pub fn is_part(&self) -> bool {
        self.stand_ins.is_some()
    }

    /// The repository that workers check out.
    pub fn tested_repo(&self) -> Option<&Repo> {
        match &self.stand_ins {
            Some(stand_ins) => stand_ins.repo.as_ref(),
            None => Some(&self.repo),
        }
    }

    /// `job`, with what its commits stand for in their place.
    pub fn job(&self, mut job: Job) -> Result<Job> {
        let Some(stand_ins) = &self.stand_ins else {
            return Ok(job);
        };
        job.clean |= stand_ins.builds_clean;
        job.env.extend(stand_ins.variables.iter().cloned());
        for id in [&mut job.commit, &mut job.rival] {
            match id.take().map(|id| (stand_ins.tested)(&id)).transpose()? {
                Some(Tested::Id(tested)) => *id = Some(tested),
                Some(Tested::Untestable(reason)) => job.untestable = Some(reason),
                None => {}
            }
        }
        Ok(job)
    }

    pub fn event_log(&self, path: &Path, is_resumed: bool) -> Result<EventLog> {
        match &self.stand_ins {
            Some(stand_ins) => EventLog::of_part(path, stand_ins.names.clone()),
            None => EventLog::create(path, is_resumed),
        }
    }

    pub fn chosen(&self) -> Result<Option<SearchDir>> {
        chosen(&self.store, &self.settings)
    }

    fn current(&self) -> Result<SearchDir> {
        let dir = self.chosen()?.context(
            "there is no search here. Start one with `git culprit run` or `git culprit start`",
        )?;
        ensure!(
            !is_question(&dir),
            "this command is for a search of commits, and search {} is one of lines or packages. \
             Name another with --search",
            dir.number()
        );
        Ok(dir)
    }

    pub fn read_current(&self) -> Result<Stored> {
        Stored::read(self.current()?)
    }

    /// The chosen search, which becomes the current one, and the lock to hold while it is written to.
    pub fn open_current(&self) -> Result<(Stored, File)> {
        self.current()?;
        let lock = self.store.lock()?;
        let stored = Stored::open(self.current()?)?;
        self.store.set_current(&stored.dir)?;
        Ok((stored, lock))
    }

    /// Runs `action`, and once more after fetching the history that a shallow clone lacks, if
    /// that is allowed.
    pub fn deepening<T>(
        &self,
        context: &mut Context,
        options: &Settings,
        action: impl Fn() -> Result<T>,
    ) -> Result<T> {
        match action() {
            Err(_) if self.deepen(context, options)? => action(),
            result => result,
        }
    }

    /// Returns whether more history was fetched.
    pub fn deepen(&self, context: &mut Context, options: &Settings) -> Result<bool> {
        if !options.range.deepen || !self.repo.is_shallow() {
            return Ok(false);
        }
        context.ui.note(&format!(
            "The history is cut short. Running `{}`",
            self.repo.deepen_command()
        ));
        self.repo.deepen()?;
        Ok(!self.repo.is_shallow())
    }

    /// The settings of a new search: checked, and meaning the same from any folder at any time.
    pub fn begin(&self, context: &mut Context, options: Options) -> Result<Begin> {
        let (repo, settings) = (&self.repo, options.settings()?);
        plan::plan(&settings)?;
        ensure!(
            !(settings.checkouts.in_place && settings.checkouts.no_checkout),
            "--in-place and --no-checkout exclude each other"
        );
        let mut range = settings.range.clone();
        if !options.has("bad")
            && let Some(home) = repo.end_of_search_in_tree()
        {
            context.ui.note(&format!(
                "HEAD is only the commit that another search is testing, so the new end is {}.",
                short_id(&home)
            ));
            range.bad = home;
        }
        let (mut good, bad) = self.deepening(context, &settings, || {
            let bad = repo.resolve_end(&range.bad, End::New, "HEAD")?;
            let good = range.good.iter();
            let good = good.map(|name| repo.resolve_end(name, End::Old, &bad));
            Ok((good.collect::<Result<Vec<_>>>()?, bad))
        })?;
        good.sort();
        good.dedup();
        let paths = range.path.iter().map(|path| repo.pathspec_at_top(path));
        let priors = settings.knowledge.prior.iter().map(|prior| {
            let pathspec = repo.pathspec_at_top(&prior.pathspec)?;
            Ok(format!("{pathspec}={}", prior.weight))
        });
        // A hint may hold secrets, so only the prior that it gives is stored.
        let options = options
            .without(&["hint", "hint-file"])
            .with("good", good)
            .with("bad", [bad])
            .with("path", paths.collect::<Result<Vec<_>>>()?)
            .with("prior", priors.collect::<Result<Vec<_>>>()?);
        Ok(Begin {
            at: now(),
            options: options.with_absolute_paths()?,
            home: repo.common_dir().to_owned(),
            ..Begin::default()
        })
    }

    pub fn new_setup(&self, settings: &Settings, ends: &Ends) -> Result<ProbeSetup> {
        let ends = probe_setup::Ends {
            old: &ends.old,
            new: &ends.new,
        };
        ProbeSetup::new(settings, Some(&self.repo), Some(ends))
    }

    /// Stores a new search, with a seed of its own unless it was given one.
    pub fn create(&self, mut begin: Begin) -> Result<Stored> {
        let random = Options::default().with("seed", [fastrand::u32(..)]);
        begin.options = begin.options.or(random);
        Stored::create(self.store.create()?, begin)
    }
}
