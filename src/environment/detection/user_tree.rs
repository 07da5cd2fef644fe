//! What detection looks at, and what it comes to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::environment::plan::{EnvironmentPlan, Link, LinkKind};
use crate::probe::{CommandLine, Mention, ProbeSpec, Role};
use crate::repo::{Repo, tree_files};
use crate::sys::files::read_at_most;
use crate::sys::paths::Canonical;

/// A larger file is a program.
const LARGEST_SCRIPT: u64 = 1 << 20;

/// Paths are from the top.
pub struct UserTree<'a> {
    pub repo: &'a Repo,
    pub top: &'a Path,
    /// Where the user stands.
    pub here: PathBuf,
    pub probe: &'a ProbeSpec,
    /// The words of the build and the probe.
    pub mentions: Vec<Mention>,
    pub tracked: Vec<PathBuf>,
    /// Those of them that every commit gets today's copy of.
    pub pinned: Vec<PathBuf>,
    /// The outermost files and folders that are neither tracked nor pinned.
    pub untracked: Vec<PathBuf>,
}

impl<'a> UserTree<'a> {
    /// A bare repository counts as having an empty tree.
    pub fn read(
        repo: &'a Repo,
        probe: &'a ProbeSpec,
        is_pinned: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let list = |files: fn(&Path) -> _| repo.top().map_or(Ok(Vec::new()), files);
        let top = repo.top().unwrap_or(repo.common_dir());
        let build = probe.build.iter().map(|line| CommandLine::shell(line));
        let commands = build.chain([CommandLine::new(&probe.command)]);
        let mut untracked = list(tree_files::untracked)?;
        untracked.retain(|path| !is_pinned(path));
        let tracked = list(tree_files::tracked)?;
        Ok(Self {
            repo,
            top,
            here: top.join(repo.prefix()),
            probe,
            mentions: commands.flat_map(|command| command.mentions()).collect(),
            pinned: tracked.iter().filter(|it| is_pinned(it)).cloned().collect(),
            tracked,
            untracked,
        })
    }

    /// The value that the probe would get.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let chosen = self.probe.env.get(name).map(Into::into);
        chosen.or_else(|| std::env::var_os(name))
    }

    /// The programs that the commands take from `PATH`: each one's name, and where it is.
    pub fn programs(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let words = self.mentions.iter();
        let words = words.filter(|word| word.role == Role::Program && !word.names_file());
        words.filter_map(|word| {
            let found = which::which_in(&word.path, self.variable("PATH"), &self.here);
            Some((&*word.path, found.ok()?))
        })
    }

    /// Where a whole path really leads, from the top, if that is in the tree.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        Some(path.canonical().ok()?.strip_prefix(self.top).ok()?.into())
    }

    /// Whether the probe, or a script that it names, reads the user's tree on purpose.
    pub fn means_users_tree(&self) -> bool {
        let scripts = self
            .mentions
            .iter()
            .filter(|word| word.role.is_executed() && word.names_file());
        let scripts = scripts
            .map(|word| self.here.join(&word.path))
            .filter(|file| file.is_file());
        let scripts = scripts.flat_map(|file| read_at_most(&file, LARGEST_SCRIPT));
        let texts = scripts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        texts
            .chain(self.probe.command.clone())
            .any(|text| text.contains("CULPRIT_REPO"))
    }

    /// Whether the build or the probe plainly installs packages.
    pub fn installs(&self) -> bool {
        let is_verb = |word: &Mention| matches!(&*word.path, "install" | "ci" | "sync" | "develop");
        let is_make = |word: &Mention| word.path.ends_with("make");
        self.mentions
            .windows(2)
            .any(|pair| is_verb(&pair[1]) && !is_make(&pair[0]))
    }
}

#[derive(Default)]
pub struct Findings {
    pub plan: EnvironmentPlan,
    /// The folders that hold the user's Python packages.
    pub(super) python_sites: Vec<PathBuf>,
    pub adapted: Vec<String>,
    pub warnings: Vec<String>,
}

impl Findings {
    /// Adds a link to a path of the user's tree, unless another covers it. Returns whether it did.
    pub fn link(&mut self, path: &Path, kind: LinkKind) -> bool {
        let is_new = !self.is_linked(path);
        if is_new {
            self.plan.links.retain(|link| !link.path.starts_with(path));
            self.plan.links.push(Link {
                path: path.into(),
                outside: None,
                kind,
            });
        }
        is_new
    }

    pub fn is_linked(&self, path: &Path) -> bool {
        self.plan
            .links
            .iter()
            .any(|link| path.starts_with(&link.path))
    }
}
