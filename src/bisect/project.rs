//! Where a command finds the repository, the options and the stored searches.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::plan;
use super::stored::{Begin, Stored};
use crate::config::{self, Options};
use crate::journal::{SearchDir, Store};
use crate::output::Context;
use crate::repo::Repo;
use crate::sys::clock::now;

/// What the user typed.
#[derive(Clone, Debug, Default)]
pub struct Typed {
    pub flags: Options,
    pub config: Option<PathBuf>,
}

pub struct Place {
    pub repo: Repo,
    /// The flags over `bisect.toml`.
    pub options: Options,
    pub store: Store,
}

impl Place {
    pub fn find(context: &mut Context, typed: &Typed) -> Result<Self> {
        let repo = Repo::discover()?;
        // First, so that bisect.toml is read from the user's own tree.
        if let Some(note) = repo.recover_in_place()? {
            context.ui.note(&note);
        }
        let options = config::resolve(typed.flags.clone(), typed.config.as_deref(), repo.top())?;
        context.json |= options.json == Some(true);
        let root = options
            .state_dir
            .clone()
            .unwrap_or_else(|| repo.common_dir().join("culprit"));
        Ok(Self {
            store: Store::new(std::path::absolute(root)?),
            repo,
            options,
        })
    }

    fn current(&self) -> Result<SearchDir> {
        self.store.current().context(
            "there is no search here. Start one with `git culprit run` or `git culprit start`",
        )
    }

    pub fn read_current(&self) -> Result<Stored> {
        Stored::read(self.current()?)
    }

    /// The current search, and the lock that must be held while it is written to.
    pub fn open_current(&self) -> Result<(Stored, File)> {
        self.current()?;
        let lock = self.store.lock()?;
        Ok((Stored::open(self.current()?)?, lock))
    }

    /// Runs `action`, and once more after fetching the history that a shallow clone lacks, if
    /// that is allowed.
    pub fn deepening<T>(
        &self,
        context: &mut Context,
        options: &Options,
        action: impl Fn() -> Result<T>,
    ) -> Result<T> {
        match action() {
            Err(_) if self.deepen(context, options)? => action(),
            result => result,
        }
    }

    /// Returns whether more history was fetched.
    pub fn deepen(&self, context: &mut Context, options: &Options) -> Result<bool> {
        if options.deepen != Some(true) || !self.repo.is_shallow() {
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
    pub fn begin(&self, context: &mut Context, mut options: Options) -> Result<Begin> {
        let repo = &self.repo;
        plan::plan(&options)?;
        ensure!(
            options.in_place != Some(true) || options.no_checkout != Some(true),
            "--in-place and --no-checkout exclude each other"
        );
        let resolve = |revision: &str| repo.resolve(revision);
        let (mut good, bad) = self.deepening(context, &options, || {
            let good = options
                .good
                .iter()
                .flatten()
                .map(|revision| resolve(revision));
            Ok((
                good.collect::<Result<Vec<_>>>()?,
                resolve(options.bad.as_deref().unwrap_or("HEAD"))?,
            ))
        })?;
        good.sort();
        good.dedup();
        (options.good, options.bad) = (Some(good), Some(bad));
        let priors = options
            .prior
            .iter_mut()
            .flatten()
            .map(|prior| &mut prior.pathspec);
        for pathspec in options.path.iter_mut().flatten().chain(priors) {
            *pathspec = repo.pathspec_at_top(pathspec)?;
        }
        options.make_paths_absolute()?;
        Ok(Begin {
            at: now(),
            options,
            home: repo.common_dir().to_owned(),
            ..Begin::default()
        })
    }

    /// Stores a new search, with a seed of its own unless it was given one.
    pub fn create(&self, mut begin: Begin) -> Result<Stored> {
        begin
            .options
            .seed
            .get_or_insert_with(|| fastrand::u32(..).into());
        Stored::create(self.store.create()?, begin)
    }
}
