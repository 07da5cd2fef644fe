//! Carrying commits to a machine that shares no file system with the repository.
//!
//! The sender makes packs of what the receiver lacks; the receiver keeps them in a bare
//! repository of its own, laid out so that checkouts find submodules in it as in any clone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::git::Git;
use super::{Repo, cache_dir, entries};
use crate::text::short_id;

/// A history up to this size is sent whole, so that builds and probes that ask git about it work.
const SMALL_HISTORY_KIB: u64 = 64 << 10;

/// Settings that change what a checkout writes.
const CHECKOUT_SETTINGS: [&str; 3] = ["core.autocrlf", "core.eol", "core.symlinks"];

/// A commit has a ref here once all of it has arrived.
const RECEIVED: &str = "refs/culprit/";

/// What a receiver must know of the repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    name: String,
    /// Tells repositories apart, and the ways of sending one.
    key: String,
    object_format: String,
    with_history: bool,
    settings: BTreeMap<String, String>,
}

/// Some commits that a receiver has, by the place of their repository in its git folder.
pub type Holdings = BTreeMap<PathBuf, Vec<String>>;

/// Says what a pack holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    /// Empty for the repository itself; `modules/NAME` for a submodule.
    module: PathBuf,
    commit: String,
    /// Commits whose parents are not sent.
    shallow: Vec<String>,
    /// Tags in the commit's history, for `git describe`: id and name.
    tags: Vec<(String, String)>,
}

impl Repo {
    pub fn origin(&self, needs_history: bool) -> Result<Origin> {
        let counts = self.git.run(["count-objects", "-v"]).lines()?;
        let size = |line: &String| {
            let (name, value) = line.split_once(": ")?;
            // Borrowed objects are not counted, and may be any number.
            let borrowed = (name == "alternate").then_some(SMALL_HISTORY_KIB + 1);
            borrowed.or(value
                .parse()
                .ok()
                .filter(|_| matches!(name, "size" | "size-pack")))
        };
        let is_partial = entries(&self.common_dir.join("objects/pack"))
            .any(|file| file.extension().is_some_and(|end| end == "promisor"));
        let is_small =
            !is_partial && counts.iter().filter_map(size).sum::<u64>() <= SMALL_HISTORY_KIB;
        let with_history = needs_history || is_small;

        let host = rustix::system::uname().nodename().to_owned();
        let identity = format!(
            "{host:?} {:?} {with_history} {:?}",
            self.common_dir,
            self.shallow_commits()
        );
        let name = self
            .top()
            .and_then(Path::file_name)
            .or(self.common_dir.file_stem());
        let setting = |key: &str| Some((key.to_owned(), self.git.config(key)?));
        Ok(Origin {
            name: name.map_or("tree".into(), |name| name.to_string_lossy().into()),
            key: hex::encode(&Sha256::digest(identity)[..6]),
            object_format: self.git.run(["rev-parse", "--show-object-format"]).text()?,
            with_history,
            settings: CHECKOUT_SETTINGS.into_iter().filter_map(setting).collect(),
        })
    }

    /// Hands `send` a pack for each submodule of `commit`, and last the one for `commit` itself.
    pub fn pack(
        &self,
        origin: &Origin,
        commit: &str,
        held: &Holdings,
        send: &mut dyn FnMut(&mut dyn Read, Parcel) -> Result<()>,
    ) -> Result<()> {
        let sender = Sender {
            git: self.git.clone(),
            stores: self.common_dir.clone(),
            module: PathBuf::new(),
        };
        let boundary = origin.with_history.then(|| self.shallow_commits());
        sender.pack(commit, boundary, held, send)
    }
}

/// The repository, or one of its submodules.
struct Sender {
    git: Git,
    /// The git folder under which its submodules' are kept.
    stores: PathBuf,
    module: PathBuf,
}

impl Sender {
    /// Sends history down to `boundary`, or without one the commit alone.
    fn pack(
        &self,
        commit: &str,
        boundary: Option<Vec<String>>,
        held: &Holdings,
        send: &mut dyn FnMut(&mut dyn Read, Parcel) -> Result<()>,
    ) -> Result<()> {
        let theirs = held.get(&self.module).map_or(&[][..], Vec::as_slice);
        if theirs.iter().any(|id| id == commit) {
            return Ok(());
        }
        self.check_portable(commit)?;
        for (submodule, commit) in self.submodules(commit)? {
            submodule.pack(&commit, None, held, send)?;
        }
        let known = self
            .git
            .run(["cat-file", "--batch-check=%(objectname)"])
            .offline();
        let mut known = known.input_lines(theirs).lines()?;
        known.retain(|line| !line.contains(' '));

        let mut tags = Vec::new();
        let mut request = Vec::new();
        if boundary.is_some() {
            let listed = self.git.run([
                "for-each-ref",
                "--format=%(objectname) %(refname)",
                "--merged",
            ]);
            let listed = listed
                .args([commit, "refs/tags"])
                .env("GIT_NO_REPLACE_OBJECTS", "1")
                .lines()?;
            let split = |line: &String| {
                line.split_once(' ')
                    .map(|(id, name)| (id.to_owned(), name.to_owned()))
            };
            tags.extend(listed.iter().filter_map(split));
        } else {
            let alone = known.iter().map(String::as_str).chain([commit]);
            request.extend(alone.map(|id| format!("--shallow {id}")));
        }
        request.extend(tags.iter().map(|(id, _)| id.clone()));
        request.extend([commit.into(), "--not".into()]);
        request.extend(known);
        let parcel = Parcel {
            module: self.module.clone(),
            commit: commit.into(),
            shallow: boundary.unwrap_or_else(|| vec![commit.into()]),
            tags,
        };
        let pack = [
            "pack-objects",
            "--quiet",
            "--stdout",
            "--revs",
            "--thin",
            "--shallow",
            "--delta-base-offset",
        ];
        self.git
            .run(pack)
            .input_lines(request)
            .read(|pack| send(pack, parcel))
    }

    /// Refuses a commit that a receiver would silently check out with other content.
    fn check_portable(&self, commit: &str) -> Result<()> {
        let tree = || self.git.run(["rev-parse", &format!("{commit}^{{tree}}")]);
        ensure!(
            tree().text()? == tree().env("GIT_NO_REPLACE_OBJECTS", "1").text()?,
            "a replace ref gives {} other files, and is not sent to launched workers. Use --jobs without --launcher",
            short_id(commit)
        );
        let search = [
            "grep",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "-h",
            "-F",
            "filter=",
            commit,
            "--",
            ":(glob)**/.gitattributes",
        ];
        let rules = self.git.run(search).answer()?.unwrap_or_default();
        let words = rules
            .lines()
            .filter(|rule| !rule.starts_with('#'))
            .flat_map(str::split_whitespace);
        for filter in words.filter_map(|word| word.strip_prefix("filter=")) {
            let is_set = |key| self.git.config(&format!("filter.{filter}.{key}")).is_some();
            if is_set("smudge") || is_set("process") {
                bail!(
                    "{} has files that git's filter `{filter}` writes, and what that needs is not sent to launched workers. Use --jobs without --launcher",
                    short_id(commit)
                );
            }
        }
        Ok(())
    }

    /// The submodules of `commit` of which there is a copy here, and their commits.
    fn submodules(&self, commit: &str) -> Result<Vec<(Self, String)>> {
        let file = format!("{commit}:.gitmodules");
        let paths = self.git.run([
            "config",
            "-z",
            "--blob",
            &file,
            "--get-regexp",
            r"^submodule\..*\.path$",
        ]);
        let mut found = Vec::new();
        for record in paths.records().unwrap_or_default() {
            let record = String::from_utf8_lossy(&record);
            let Some((name, path)) = record
                .strip_prefix("submodule.")
                .and_then(|rest| rest.split_once(".path\n"))
            else {
                continue;
            };
            let place = Path::new("modules").join(name);
            let id = self.git.object_id(&format!("{commit}:{path}"));
            let Some(id) = id.filter(|_| is_plain(Path::new(name))) else {
                continue;
            };
            let in_tree = self
                .git
                .tree()
                .and_then(|tree| Git::of_tree(&tree.join(path)));
            let stored = [self.git.dir(), &self.stores].map(|dir| dir.join(&place));
            let stored = stored
                .into_iter()
                .filter(|dir| dir.is_dir())
                .map(|dir| Git::new(dir.clone(), Some(dir)));
            if let Some(git) = in_tree
                .into_iter()
                .chain(stored)
                .find(|git| git.has_commit(&id))
            {
                found.push((
                    Self {
                        stores: git.dir().into(),
                        module: self.module.join(place),
                        git,
                    },
                    id,
                ));
            }
        }
        Ok(found)
    }
}

fn is_plain(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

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
        let pool = work_dir
            .map_or_else(cache_dir, Path::to_owned)
            .join("workers")
            .join(pool);
        let take = || -> std::io::Result<(PathBuf, File)> {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&pool)?;
            let mut number = 0;
            loop {
                let folder = pool.canonicalize()?.join(number.to_string());
                if let Some(lock) = super::checkout::try_lock(&folder.with_extension("lock"))? {
                    return Ok((folder, lock));
                }
                number += 1;
            }
        };
        let (folder, _lock) = take().with_context(|| {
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
        let _ = git
            .run([
                "-c",
                "gc.auto=6700",
                "-c",
                "gc.autoDetach=false",
                "gc",
                "--auto",
                "--quiet",
            ])
            .done();
        Ok(mirror)
    }

    pub fn has(&self, commit: &str) -> bool {
        self.repo.git.has_commit(&format!("{RECEIVED}{commit}"))
    }

    pub fn holdings(&self) -> Result<Holdings> {
        let mut holdings = Holdings::new();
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
            holdings.insert(dir.strip_prefix(&self.repo.common_dir)?.into(), commits);
            waiting.push(dir.join("modules"));
        }
        Ok(holdings)
    }

    /// Where a pack is to be written before `receive`.
    pub fn inbox(&self) -> PathBuf {
        self.folder.join("incoming.pack")
    }

    pub fn receive(&self, parcel: &Parcel) -> Result<()> {
        let git = self.store(&parcel.module)?;
        let index = git.run(["index-pack", "--stdin", "--fix-thin"]);
        index.input_file(File::open(self.inbox())?).done()?;
        fs::remove_file(self.inbox())?;

        let list = git.dir().join("shallow");
        let mut shallow = fs::read_to_string(&list).unwrap_or_default();
        for id in &parcel.shallow {
            if !shallow.contains(id) {
                shallow += &format!("{id}\n");
            }
        }
        if !shallow.is_empty() {
            fs::write(list.with_extension("new"), shallow)?;
            fs::rename(list.with_extension("new"), list)?;
        }
        // The copy is ours alone, so a lock in it was left by a worker that was killed.
        let received = format!("{RECEIVED}{}", parcel.commit);
        let refs = || {
            parcel
                .tags
                .iter()
                .map(|(id, name)| (id, name))
                .chain([(&parcel.commit, &received)])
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
