//! Where a command finds the repository, the options and the stored searches.

use std::fs::File;

use anyhow::{Context as _, Result, ensure};

use super::plan;
use super::stored::{Begin, Ends, Stored};
use crate::config::{self, Options, Settings};
use crate::journal::{SearchDir, Store};
use crate::output::Context;
use crate::repo::Repo;
use crate::repo::dates::End;
use crate::sys::clock::now;
use crate::workers::probe_setup::{self, ProbeSetup};

/// The options that say which search this is.
pub const IDENTITY: &[&str] = &["Range", "-deepen", "-all-steps", "prior", "seed"];

pub struct Project {
    pub repo: Repo,
    /// The flags over `bisect.toml`.
    pub options: Options,
    pub settings: Settings,
    pub store: Store,
}

impl Project {
    pub fn find(context: &mut Context, flags: &Options) -> Result<Self> {
        let repo = Repo::discover()?;
        // First, so that bisect.toml is read from the user's own tree.
        if let Some(note) = repo.recover_in_place()? {
            context.ui.note(&note);
        }
        let options = config::resolve(flags.clone(), repo.top())?;
        let settings = options.settings()?;
        context.json |= settings.state.json;
        let root = settings.state.state_dir.clone();
        let root = root.unwrap_or_else(|| repo.common_dir().join("culprit"));
        Ok(Self {
            store: Store::new(std::path::absolute(root)?),
            repo,
            options,
            settings,
        })
    }

    /// The search that `--search` names, or else the one that was worked on last.
    pub fn chosen(&self) -> Result<Option<SearchDir>> {
        let Some(number) = self.settings.state.search else {
            return Ok(self.store.current());
        };
        let found = self
            .store
            .searches()
            .into_iter()
            .find(|dir| dir.number() == number);
        let unknown =
            || format!("there is no search {number}. `git culprit list` shows the stored ones");
        found.map(Some).with_context(unknown)
    }

    fn current(&self) -> Result<SearchDir> {
        self.chosen()?.context(
            "there is no search here. Start one with `git culprit run` or `git culprit start`",
        )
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
        let range = &settings.range;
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
