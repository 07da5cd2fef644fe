//! The dependencies in one worktree: copies of the user's, and what `--setup` installs.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Result, ensure};
use regex::regex;
use walkdir::{DirEntry, WalkDir};

use super::cargo_packages::copy_built_packages;
use super::copying::{Copier, Rewritten};
use super::neighbours::Neighbours;
use super::node_packages::{copies_of_own_packages, is_installed};
use super::own_packages::{Request, requests};
use super::plan::{EnvironmentPlan, Link, LinkKind};
use super::python_imports::{make_layer, watch_isolated_runs};
use super::python_scripts::fit_scripts;
use super::relocation::{Moves, by_way_of};
use super::setup_cache::CachedSetup;
use super::shelf::Shelf;
use super::todays_code::TodaysCode;
use super::variables::programs_folder;
use crate::repo::{Checkout, Overlay, tree_files};
use crate::sys::files::{remove_all, write_atomically};
use crate::sys::paths::{Canonical, symlink};
use crate::sys::permissions::set_executable;

pub struct Dependencies {
    /// The plan that is in force.
    plan: EnvironmentPlan,
    set_aside: Option<SetAside>,
    user_top: PathBuf,
    root: PathBuf,
    cache: PathBuf,
    stop: Arc<AtomicUsize>,
    shelf: Shelf,
    neighbours: Neighbours,
    /// `None` if there is nothing to watch.
    pub todays_code: Option<TodaysCode>,
    /// The files of the commit that is checked out.
    tracked: Vec<PathBuf>,
    pinned: Vec<PathBuf>,
    /// The links whose copies have been brought up to date.
    copied: HashSet<PathBuf>,
    /// The key of the setup whose results this worktree has, and their paths.
    installed: Option<(String, Vec<PathBuf>)>,
    /// Whether the checkout was made for a job that asked for a clean one.
    pub is_clean: bool,
    /// Whether a build follows, which can make again what an installer has built.
    has_build: bool,
    warnings: Vec<String>,
}

/// What is kept while the commit has its own packages.
struct SetAside {
    usual: EnvironmentPlan,
    /// A file that asks for them.
    file: PathBuf,
    has_optional: bool,
}

impl Dependencies {
    /// `cache` is the folder that holds the results of `--setup`.
    pub fn new(
        plan: EnvironmentPlan,
        user_top: &Path,
        root: &Path,
        cache: PathBuf,
        has_build: bool,
        stop: Arc<AtomicUsize>,
    ) -> Self {
        Self {
            todays_code: (!plan.twins.is_empty())
                .then(|| TodaysCode::new(&plan.twins, user_top, root)),
            neighbours: Neighbours::new(user_top, root),
            plan,
            set_aside: None,
            user_top: user_top.into(),
            root: root.into(),
            cache,
            stop,
            shelf: Shelf::beside(root),
            tracked: Vec::new(),
            pinned: Vec::new(),
            copied: HashSet::new(),
            installed: None,
            is_clean: false,
            has_build,
            warnings: Vec::new(),
        }
    }

    /// Comes before a change of commit. With `renew`, what runs have done to the copies is undone.
    pub fn take_out(&mut self, renew: bool) -> Result<()> {
        let aside = self.set_aside.take();
        if renew || aside.is_some() {
            self.copied.clear();
            self.neighbours.renew();
            self.installed = None;
        }
        if let Some(aside) = aside {
            self.plan = aside.usual;
        }
        self.shelf.take_back()
    }

    /// Comes after a change of commit.
    pub fn put_in(&mut self, checkout: &Checkout, overlay: &Overlay) -> Result<()> {
        if self.is_clean {
            self.choose_own_packages(|_| true);
        }
        if !self.plan.links.is_empty() || self.plan.setup.is_some() {
            self.tracked = checkout.tracked_files()?;
            self.pinned = overlay.pinned_paths().cloned().collect();
        }
        for folder in self.plan.siblings.iter().filter(|folder| folder.is_dir()) {
            self.neighbours.bring(folder, &self.stop)?;
        }
        for (name, file) in &self.plan.programs {
            // Where the commit lacks the file, a link would let `PATH` lead on to today's.
            let file = self.root.join(file);
            let script = format!(
                "#!/bin/sh\nexec {} \"$@\"\n",
                shell_words::quote(&file.to_string_lossy())
            );
            let stand_in = programs_folder(&self.root).join(name);
            write_atomically(&stand_in, script.as_bytes())?;
            set_executable(&stand_in, true)?;
        }
        if !self.plan.cargo_folders.is_empty() {
            // Those who build elsewhere may not ignore it, and then each checkout would remove it.
            fs::write(
                Overlay::make_way(&self.root, "target/.gitignore".as_ref())?,
                "*\n",
            )?;
        }
        if let Some(target) = &self.plan.cargo_target
            && !(self.is_clean || overlay.clean)
        {
            copy_built_packages(&self.user_top, target, &self.root, &self.stop);
        }
        self.place_links()
    }

    fn choose_own_packages(&mut self, is_wanted: fn(&Request) -> bool) {
        let mut wanted = requests(&self.plan.locks, |file| fs::read(self.root.join(file)).ok());
        wanted.retain(is_wanted);
        let Some(named) = wanted.iter().min_by_key(|it| it.is_optional()) else {
            return;
        };
        let (own, file) = (self.plan.with_own_packages(&wanted), named.file.clone());
        self.set_aside = Some(SetAside {
            has_optional: wanted.iter().any(Request::is_optional),
            usual: std::mem::replace(&mut self.plan, own),
            file,
        });
    }

    /// Follows a failed install. Returns whether less is asked for now.
    fn do_without_optional(&mut self) -> Result<bool> {
        let Some(aside) = self.set_aside.take_if(|it| it.has_optional) else {
            return Ok(false);
        };
        self.remove_results()?;
        self.plan = aside.usual;
        self.copied.clear();
        self.choose_own_packages(|it| !it.is_optional());
        self.place_links().map(|()| true)
    }

    /// Whether the checkout has the commit's own packages, in place of the user's.
    pub fn are_its_own(&self) -> bool {
        self.set_aside.is_some()
    }

    pub fn has_setup(&self) -> bool {
        self.plan.setup.is_some()
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.append(&mut self.neighbours.warnings);
        std::mem::take(&mut self.warnings)
    }

    /// Whether a run or a build has removed any of them, as `git clean` does.
    pub fn are_missing(&self) -> bool {
        self.shelf.placed().any(|path| !self.shelf.is_placed(path))
    }

    /// Puts in the copies that are not there.
    fn place_links(&mut self) -> Result<()> {
        // `--setup` installs into the virtual environment, which makes that one of its results.
        let has_setup = self.plan.setup.is_some();
        let mut links = self.plan.links.clone();
        links.retain(|link| !(has_setup && link.is_venv()));
        links.iter().try_for_each(|link| self.place(link))
    }

    fn place(&mut self, link: &Link) -> Result<()> {
        let (source, copy) = (link.source(&self.user_top), self.root.join(&link.path));
        let has_no_folder = !copy.parent().is_some_and(Path::is_dir);
        if self.shelf.is_placed(&link.path)
            || self.is_in_commit(&link.path)
            || link.kind == LinkKind::Found && has_no_folder
        {
            return Ok(());
        }
        let Ok(real) = source.canonical() else {
            let shown = source.display();
            ensure!(
                link.kind != LinkKind::Asked,
                "--link: {shown} is not on this machine. --pin sends files to workers, and --setup \
                 installs them there"
            );
            self.warnings.push(format!(
                "{shown} is not on a worker's machine, so its checkouts lack it. --setup would \
                 install dependencies there."
            ));
            return Ok(());
        };
        ensure!(
            !self.root.starts_with(&real),
            "cannot copy {} into a worktree that is inside it. Name another --work-dir",
            real.display()
        );
        if self.shelf.place(&link.path)? && self.copied.contains(&link.path) {
            return Ok(());
        }
        tracing::debug!(?source, ?copy, "copying dependencies");
        let copier = Copier {
            moves: Moves(vec![
                (real.clone(), copy.clone()),
                (by_way_of(&self.user_top, &source), copy.clone()),
                (source, copy.clone()),
                (self.user_top.clone(), self.root.clone()),
            ]),
            rewritten: match link.kind {
                LinkKind::Leftover => Rewritten::All,
                _ => Rewritten::Installed,
            },
            stop: &self.stop,
        };
        if link.kind == LinkKind::Layer {
            make_layer(&link.source(&self.user_top), &copy)?;
        } else {
            let links = copier.copy(&real, &copy)?;
            self.neighbours.turn_to_copies(&links, &self.stop)?;
        }
        if link.is_venv() {
            watch_isolated_runs(&copy)?;
        }
        if link.outside.is_some() {
            // No commit ignores this folder, and a probe may ask git whether the tree is clean.
            remove_all(&copy.join(".gitignore"))?;
            fs::write(copy.join(".gitignore"), "*\n")?;
        }
        self.copied.insert(link.path.clone());
        Ok(())
    }

    /// A commit that tracks a folder of dependencies keeps its own.
    fn is_in_commit(&self, path: &Path) -> bool {
        self.tracked.iter().any(|file| file.starts_with(path))
    }

    /// Puts in all that the checkout lacks. If that takes an install, `run` is given the command.
    /// It returns why the command failed, if it did, and so does this.
    pub fn complete(
        &mut self,
        mut run: impl FnMut(&str) -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        self.place_links()?;
        let mut failure = self.set_up(&mut run)?;
        if failure.is_some() && self.do_without_optional()? {
            failure = self.set_up(run)?;
        }
        self.fit_python_scripts()?;
        if self.plan.moves_variables {
            for (copy, source) in copies_of_own_packages(&self.root, &self.tracked) {
                remove_all(&copy).and_then(|()| symlink(source, &copy))?;
            }
        }
        let (Some(SetAside { file, .. }), Some(reason)) = (&self.set_aside, &failure) else {
            return Ok(failure);
        };
        let file = file.display();
        self.warnings.push(format!(
            "{file} changes, and a commit's own packages could not be installed ({reason}). \
             Name the command that installs them with --setup, or accept yours for every commit with --pin {file}"
        ));
        Ok(Some(format!(
            "its {file} asks for other packages than yours, and {reason}"
        )))
    }

    fn fit_python_scripts(&self) -> Result<()> {
        let packages = self.plan.python.iter().flatten();
        let projects: HashSet<_> = packages.map(|package| &package.project).collect();
        let venvs = self.plan.links.iter().filter(|link| link.is_venv());
        for venv in venvs.filter(|link| self.shelf.is_placed(&link.path)) {
            for project in &projects {
                fit_scripts(&self.root.join(&venv.path), &self.root.join(project))?;
            }
        }
        Ok(())
    }

    /// Puts in what the setup installs at this commit, from the cache if that has it.
    fn set_up(
        &mut self,
        run: impl FnOnce(&str) -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        let Some(setup) = self.plan.setup.clone() else {
            return Ok(None);
        };
        let key = setup.key(&self.root, self.tracked.iter().chain(&self.pinned));
        if let Some((_, paths)) = self.installed.take().filter(|(had, _)| *had == key)
            && self.place_again(&paths)?
        {
            self.installed = Some((key, paths));
            return Ok(None);
        }
        let entry = CachedSetup::take(&self.cache, &key, &self.stop)?;
        tracing::debug!(key, is_cached = entry.contents().is_some(), "setup");
        let paths = if let Some(contents) = entry.contents() {
            for path in &contents.paths {
                if !self.is_in_commit(path) {
                    self.shelf.place(path)?;
                    entry.restore(&contents, path, &self.root, &self.stop)?;
                }
            }
            contents.paths
        } else {
            // Only in an empty checkout can the command's results be told from all else.
            self.remove_results()?;
            for link in self.plan.links.clone().iter().filter(|link| link.is_venv()) {
                self.copied.remove(&link.path);
                self.place(link)?;
            }
            if let Some(reason) = run(&setup.command)? {
                return Ok(Some(reason));
            }
            self.remove_built_sources()?;
            let paths = self.results()?;
            paths.iter().try_for_each(|path| self.shelf.adopt(path))?;
            entry.store(&self.root, &paths, &self.stop)?;
            paths
        };
        self.installed = Some((key, paths));
        Ok(None)
    }

    /// Returns whether all of them were still kept.
    fn place_again(&mut self, paths: &[PathBuf]) -> Result<bool> {
        for path in paths {
            if !(self.shelf.is_placed(path) || self.is_in_commit(path) || self.shelf.place(path)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What is in the checkout beside the commit, the pins and the links.
    fn results(&self) -> Result<Vec<PathBuf>> {
        let links = self.plan.links.iter().filter(|link| !link.is_venv());
        let kept = Vec::from_iter(links.map(|link| &link.path).chain(&self.pinned));
        let (mut waiting, mut results) = (tree_files::untracked(&self.root)?, Vec::new());
        while let Some(path) = waiting.pop() {
            match kept.iter().find(|kept| kept.starts_with(&path)) {
                None => results.push(path),
                Some(kept) if **kept == path => {}
                Some(_) => {
                    for entry in fs::read_dir(self.root.join(&path))? {
                        waiting.push(path.join(entry?.file_name()));
                    }
                }
            }
        }
        Ok(results)
    }

    fn remove_results(&self) -> Result<()> {
        for path in self.results()? {
            remove_all(&self.root.join(path))?;
        }
        Ok(())
    }

    /// Installers also build the project itself. Kept, that would stand in for every commit with
    /// the same key files.
    fn remove_built_sources(&mut self) -> Result<()> {
        let mut built = self.results()?;
        built.retain(|path| is_built_by_installer(&self.root, path));
        for path in &built {
            remove_all(&self.root.join(path))?;
        }
        if !self.has_build
            && let Some(path) = built.iter().min()
        {
            self.warnings.push(format!(
                "The install also builds {} from one commit's sources, so that is not kept. If \
                 the probe needs it, make it with --build.",
                path.display()
            ));
        }
        Ok(())
    }
}

/// Whether this result of the setup in the checkout at `root` is the project's own code.
fn is_built_by_installer(root: &Path, path: &Path) -> bool {
    let whole = root.join(path);
    if whole
        .extension()
        .is_some_and(|it| it == "so" || it == "pyd")
    {
        return whole.with_file_name("__init__.py").exists();
    }
    let builds_on_install = |folder: &Path| {
        let manifest = fs::read_to_string(root.join(folder).join("package.json"));
        manifest.is_ok_and(|it| regex!(r#""(prepare|prepublish|\w*install)"\s*:"#).is_match(&it))
    };
    let is_own = |entry: &DirEntry| !holds_packages(entry.path());
    let mut own = WalkDir::new(&whole)
        .into_iter()
        .filter_entry(is_own)
        .flatten();
    let built = regex!(r"^(dist|build|lib|out)$|\.([cm]?[jt]s|css|wasm|node)$");
    path.ancestors().skip(1).any(builds_on_install)
        && !path.ancestors().any(holds_packages)
        && own.any(|it| built.is_match(&it.file_name().to_string_lossy()))
}

/// Whether an installer keeps other people's code there.
fn holds_packages(path: &Path) -> bool {
    let folders = [
        "vendor",
        "deps",
        "third_party",
        "bower_components",
        ".pnpm-store",
        ".npm",
        ".cache",
    ];
    is_installed(path)
        || folders.iter().any(|it| path.ends_with(it))
        || path.join("pyvenv.cfg").exists()
}
