//! Deciding, once for a search, which file each word of the probe and the build stands for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::pinning::{Pinned, is_edited};
use super::uncommitted::laid_over;
use crate::environment::Link;
use crate::language::Language;
use crate::probe::{Carried, Mention, Role};
use crate::repo::tree_files::is_test;
use crate::repo::{FileStatus, Repo};
use crate::sys::files::FileCopy;
use crate::sys::paths::{Canonical, has_folder, has_root};
use crate::text::short_id;
use crate::workers::plan::FileLocation;

/// What is in these differs by the process or the machine that reads it, so it is never sent.
const PER_PROCESS: [&str; 6] = [
    "/proc",
    "/sys",
    "/dev/fd",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
];

/// The ends of the range, as full ids. `old` is empty while none is known.
#[derive(Clone, Copy)]
pub struct Ends<'a> {
    pub old: &'a [String],
    pub new: &'a str,
}

/// A file that stays where it is, whichever commit is checked out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutsideFile {
    /// Where it was when the search began.
    pub path: PathBuf,
    /// Its content then, if it is a script that the command runs. Other files may be the probe's
    /// own notes, whose changes do not make it another probe.
    pub script: Option<FileCopy>,
}

/// What the words of a command lead to, by the word as it was typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NamedFiles {
    pub outside: BTreeMap<String, OutsideFile>,
    /// Words that lead into the user's tree, and would from a worktree too.
    pub redirected: BTreeMap<String, FileLocation>,
}

pub struct Resolver<'a> {
    /// `None` if the probe runs where the user stands.
    pub repo: Option<&'a Repo>,
    pub here: PathBuf,
    pub ends: Option<Ends<'a>>,
    pub in_place: bool,
    pub has_build: bool,
    /// Files that the options or earlier words have named as output.
    pub written: Vec<PathBuf>,
    pub files: NamedFiles,
    pub pins: Pinned,
    pub carried: &'a Carried,
    pub links: &'a [Link],
    pub adapted: Vec<String>,
    pub warnings: Vec<String>,
}

impl Resolver<'_> {
    pub fn resolve(&mut self, mention: &Mention, in_build: bool) -> Result<()> {
        let word = Path::new(&mention.path);
        let source = self.here.join(word);
        if !mention.names_file() && source.is_file() && !is_in_path(word) {
            let name = word.display();
            self.warnings.push(format!(
                "There is no {name} in PATH. For the file in this folder, write ./{name}"
            ));
        }
        if mention.role == Role::Output {
            self.written.push(source.clone());
        }
        let leaves_folder = word.is_absolute() || word.starts_with("..");
        let is_own = PER_PROCESS.iter().any(|folder| word.starts_with(folder));
        if !mention.names_file() || !(leaves_folder || source.exists()) || is_own {
            return Ok(());
        }
        if let Some(copy) = self.in_link(&source) {
            if leaves_folder {
                let location = FileLocation::InCheckoutIfBuilt(copy);
                self.files.redirected.insert(mention.path.clone(), location);
            }
            return Ok(());
        }
        let Some((repo, from_top)) = self
            .repo
            .and_then(|repo| Some((repo, repo.path_from_top(word)?)))
        else {
            return self.note_outside(mention, source);
        };
        if mention.role == Role::Output {
            return Ok(());
        }
        let is_pinned = self.pins.has(&from_top) || self.carried.has(&from_top);
        let mut location = FileLocation::InCheckout(from_top.clone());
        match repo.file_status(word)? {
            _ if is_pinned => {}
            FileStatus::Tracked
                if source.is_file()
                    && (mention.role.is_executed()
                        || !in_build && mention.role != Role::Subject) =>
            {
                self.check_tracked(repo, mention, &from_top, in_build)?;
            }
            FileStatus::Tracked => {}
            FileStatus::Untracked if source.is_file() => {
                self.pin_untracked(repo, mention, &from_top)?
            }
            status => {
                if status == FileStatus::Untracked
                    && !self.in_place
                    && !in_build
                    && has_folder(&mention.path)
                {
                    let word = word.display();
                    self.warnings.push(format!(
                        "The folder {word} is untracked, so no checkout has it. --pin {word} would lay it over every commit."
                    ));
                }
                location = FileLocation::InCheckoutIfBuilt(from_top);
            }
        }
        if leaves_folder {
            self.files.redirected.insert(mention.path.clone(), location);
        }
        Ok(())
    }

    /// Where a checkout has its copy of `path`, if a link covers it.
    fn in_link(&self, path: &Path) -> Option<PathBuf> {
        let (top, path) = (self.repo?.top()?, with_real_folder(path.into()));
        self.links.iter().find_map(|link| {
            let inside = path.strip_prefix(link.source(top).canonical().ok()?).ok()?;
            Some(link.path.iter().chain(inside).collect())
        })
    }

    fn note_outside(&mut self, mention: &Mention, path: PathBuf) -> Result<()> {
        // A bare repository's folder is full of names such as HEAD and config.
        let is_plain_word = !has_folder(&mention.path) && mention.path != "..";
        if self.repo.is_some()
            && (mention.path == "./" || is_plain_word && !mention.role.is_executed())
        {
            return Ok(());
        }
        let is_small = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= 16 << 20);
        // Such an argument is a part of the probe, as in `uv run ../check.py`.
        let is_script = Language::of(&path).is_some_and(Language::runs_from_source);
        let is_run = mention.role.is_executed() || mention.role == Role::Argument && is_script;
        let script = (is_run && is_small && !self.written.contains(&path))
            .then(|| FileCopy::read(&path, path.file_name().unwrap_or_default().into()).ok())
            .flatten()
            // An installed program, such as /usr/bin/python3, is each machine's own.
            .filter(|file| !has_root(&mention.path) || !file.bytes.contains(&0));
        let known = self.files.outside.entry(mention.path.clone());
        let file = known.or_insert(OutsideFile { path, script: None });
        file.script = script.or(file.script.take());
        Ok(())
    }

    fn pin_untracked(&mut self, repo: &Repo, mention: &Mention, from_top: &Path) -> Result<()> {
        // In the user's own tree, an untracked file is there already.
        let is_there = self.in_place && !mention.role.is_executed();
        if is_there || self.written.contains(&self.here.join(&mention.path)) {
            return Ok(());
        }
        self.pins.add(repo, Path::new(&mention.path))?;
        let is_compiled = self
            .pins
            .files
            .get(from_top)
            .is_some_and(FileCopy::is_compiled);
        if is_compiled && self.has_build {
            self.adapted.push(format!(
                "Each commit gets today's {}, unless its build makes its own.",
                mention.path
            ));
        } else if is_compiled {
            self.warnings.push(format!(
                "{} is untracked and not ignored, so today's copy is laid over every commit. If \
                 each commit should build its own, delete or ignore it.",
                mention.path
            ));
        } else if !self.in_place {
            self.adapted.push(laid_over(&mention.path));
        }
        Ok(())
    }

    fn check_tracked(
        &mut self,
        repo: &Repo,
        mention: &Mention,
        from_top: &Path,
        in_build: bool,
    ) -> Result<()> {
        let Some(Ends { old, new }) = self.ends else {
            return Ok(());
        };
        let word = &mention.path;
        let mut versions = Vec::new();
        for end in old.iter().map(String::as_str).chain([new]) {
            versions.push((end, repo.file_at(end, from_top)?));
        }
        let absent = versions.iter().find(|(_, bytes)| bytes.is_none());
        let ends_differ = versions.iter().any(|(_, bytes)| *bytes != versions[0].1);
        let pathspec = [format!(":(top,literal){}", from_top.display())];
        let finding = match absent {
            // A file in a submodule is in no commit of this repository.
            Some(_)
                if versions.iter().all(|(_, bytes)| bytes.is_none())
                    && repo.file_at("HEAD", from_top)?.is_none() =>
            {
                return Ok(());
            }
            Some((end, _)) => format!("is absent from {}", short_id(end)),
            // Each commit's own tests are the ones that fit it.
            None if !mention.role.is_executed() && is_test(from_top) => return Ok(()),
            // Each commit is meant to be built by its own scripts.
            None if in_build && ends_differ => return Ok(()),
            None if ends_differ
                || mention.role.is_executed()
                    && !old.is_empty()
                    && !repo.touching(old, new, &pathspec, false)?.is_empty() =>
            {
                "changes in the range".into()
            }
            None if mention.role.is_executed()
                && is_edited(&self.here.join(word), versions[0].1.as_deref()) =>
            {
                "differs from your copy".into()
            }
            None => return Ok(()),
        };
        let warning = format!(
            "{word} {finding}, and each commit uses its own. If it is part of the probe, --pin {word} lays today's copy over every commit."
        );
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        Ok(())
    }
}

/// Resolves `..` and links in the folder. The file keeps its name, which a program may look at.
pub fn with_real_folder(path: PathBuf) -> PathBuf {
    let folder = path.parent().and_then(|folder| folder.canonical().ok());
    match folder.zip(path.file_name()) {
        Some((folder, name)) => folder.join(name),
        None => path,
    }
}

pub fn is_in_path(program: &Path) -> bool {
    which::which(program).is_ok()
}
