//! The receiving end: a bare repository that packs are added to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::messages::{KnownCommits, Origin, PackHeader, is_plain};
use crate::repo::folders::{entries, remove_free, take_free};
use crate::repo::git::Git;
use crate::repo::repository::Repo;
use crate::sys::machine::cache_dir;

/// A commit has a ref here once all of it has arrived.
const RECEIVED: &str = "refs/culprit/";

/// One launched worker's copy of the repository, which stays for the next search.
pub struct Mirror {
    pub repo: Repo,
    /// Holds the copy, and has room for its worktree.
    pub folder: PathBuf,
    origin: Origin,
    _lock: File,
}

impl Mirror {
    /// Takes the first copy on `machine` that no other worker is using.
    pub fn take(origin: Origin, machine: &str, work_dir: Option<&Path>) -> Result<Self> {
        // Machines that share a home folder may not share its locks.
        let pool = Path::new(&format!("{}-{}", origin.name, origin.key)).join(machine);
        ensure!(is_plain(&pool), "{} is not a plain path", pool.display());
        let pool = mirrors_folder(work_dir).join(pool);
        let (folder, _lock) = take_free(&pool).with_context(|| {
            format!(
                "cannot write to {}; name another --work-dir",
                pool.display()
            )
        })?;
        let dir = folder.join(format!("{}.git", origin.name));
        let repo = Repo {
            git: Git::new(dir.clone(), None),
            prefix: PathBuf::new(),
            common_dir: dir,
            libgit2_reads: false,
        };
        let mirror = Self {
            repo,
            folder,
            origin,
            _lock,
        };
        let git = mirror.store(Path::new(""))?;
        // Each commit arrives as a pack of its own.
        let collect = git.run(["-c", "gc.auto=6700", "-c", "gc.autoDetach=false"]);
        let _ = collect.args(["gc", "--auto", "--quiet"]).done();
        Ok(mirror)
    }

    pub fn has(&self, commit: &str) -> bool {
        self.repo.git.has_commit(&format!("{RECEIVED}{commit}"))
    }

    pub fn holdings(&self) -> Result<KnownCommits> {
        let mut known = KnownCommits::new();
        let mut waiting = vec![self.repo.common_dir.clone()];
        while let Some(dir) = waiting.pop() {
            if !dir.join("HEAD").is_file() {
                waiting.extend(entries(&dir));
                continue;
            }
            let newest = [
                "for-each-ref",
                "--format=%(objectname)",
                "--sort=-committerdate",
                "--count=64",
                RECEIVED,
            ];
            let commits = Git::new(dir.clone(), None).run(newest).lines()?;
            known.insert(dir.strip_prefix(&self.repo.common_dir)?.into(), commits);
            waiting.push(dir.join("modules"));
        }
        Ok(known)
    }

    /// Where a pack is to be written before `receive`.
    pub fn inbox(&self) -> PathBuf {
        self.folder.join("incoming.pack")
    }

    pub fn receive(&self, header: &PackHeader) -> Result<()> {
        let git = self.store(&header.module)?;
        let index = git.run(["index-pack", "--stdin", "--fix-thin"]);
        index.input_file(File::open(self.inbox())?).done()?;
        fs::remove_file(self.inbox())?;

        let list = git.dir().join("shallow");
        let mut shallow = fs::read_to_string(&list).unwrap_or_default();
        for id in &header.shallow {
            if !shallow.contains(id) {
                shallow += &format!("{id}\n");
            }
        }
        if !shallow.is_empty() {
            fs::write(list.with_extension("new"), shallow)?;
            fs::rename(list.with_extension("new"), list)?;
        }
        // The copy is ours alone, so a lock in it was left by a worker that was killed.
        let received = format!("{RECEIVED}{}", header.commit);
        let refs = || {
            header
                .tags
                .iter()
                .map(|(id, name)| (id, name))
                .chain([(&header.commit, &received)])
        };
        for (_, name) in refs().filter(|(_, name)| is_plain(Path::new(name))) {
            let _ = fs::remove_file(git.dir().join(format!("{name}.lock")));
        }
        let updates = refs().map(|(id, name)| format!("update {name} {id}"));
        git.run(["update-ref", "--stdin"])
            .input_lines(updates)
            .done()
    }

    /// The repository at `module`, made if need be.
    fn store(&self, module: &Path) -> Result<Git> {
        ensure!(is_plain(module), "{} is not a plain path", module.display());
        let git = Git::new(
            self.repo.common_dir.join(module).components().collect(),
            None,
        );
        fs::create_dir_all(git.dir())?;
        let _ = fs::remove_file(git.dir().join("config.lock"));
        let format = format!("--object-format={}", self.origin.object_format);
        git.run(["init", "--quiet", "--bare", "--template=", &format])
            .done()?;
        for (key, value) in &self.origin.settings {
            git.run(["config", key, value]).done()?;
        }
        Ok(git)
    }
}

/// Removes the copies with these names that no worker is using, and returns how many there were.
pub fn remove_mirrors(names: &[String], work_dir: Option<&Path>) -> Result<usize> {
    let mut removed = 0;
    for name in names {
        ensure!(
            !name.is_empty() && is_plain(Path::new(name)),
            "{name} is not a plain path"
        );
        let folder = mirrors_folder(work_dir).join(name);
        for machine in entries(&folder) {
            removed += remove_free(&machine, |_| Ok(()))?;
        }
        // This only succeeds once it is empty.
        let _ = fs::remove_dir(folder);
    }
    Ok(removed)
}

fn mirrors_folder(work_dir: Option<&Path>) -> PathBuf {
    let base = work_dir.map_or_else(cache_dir, Path::to_owned);
    base.join("workers")
}
