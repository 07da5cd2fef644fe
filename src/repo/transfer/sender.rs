//! The sending end: packs of what a receiver lacks.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::messages::{KnownCommits, Origin, PackHeader, is_plain};
use crate::repo::git::Git;
use crate::repo::repository::{Repo, is_partial_clone};
use crate::sys::machine::host_name;
use crate::text::short_id;

/// A history up to this size is sent whole, so that builds and probes that ask git about it work.
const SMALL_HISTORY_KIB: u64 = 64 << 10;

/// Settings that change what a checkout writes.
const CHECKOUT_SETTINGS: [&str; 3] = ["core.autocrlf", "core.eol", "core.symlinks"];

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
        let is_small = !is_partial_clone(&self.common_dir)
            && counts.iter().filter_map(size).sum::<u64>() <= SMALL_HISTORY_KIB;
        let with_history = needs_history || is_small;
        let setting = |key: &str| Some((key.to_owned(), self.git.config(key)?));
        Ok(Origin {
            name: self.mirror_name(),
            key: self.mirror_key(with_history),
            object_format: self.git.run(["rev-parse", "--show-object-format"]).text()?,
            with_history,
            settings: CHECKOUT_SETTINGS.into_iter().filter_map(setting).collect(),
        })
    }

    /// The names of the folders in which workers keep their copies of this repository.
    pub fn mirror_names(&self) -> Vec<String> {
        let name =
            |with_history| format!("{}-{}", self.mirror_name(), self.mirror_key(with_history));
        [false, true].map(name).into()
    }

    fn mirror_name(&self) -> String {
        let name = self.top().and_then(Path::file_name);
        let name = name.or(self.common_dir.file_stem());
        name.map_or("tree".into(), |name| name.to_string_lossy().into())
    }

    fn mirror_key(&self, with_history: bool) -> String {
        let (host, shallow) = (host_name(), self.shallow_commits());
        let identity = format!("{host:?} {:?} {with_history} {shallow:?}", self.common_dir);
        hex::encode(&Sha256::digest(identity)[..6])
    }

    /// Hands `send` a pack for each submodule of `commit`, and last the one for `commit` itself.
    pub fn pack(
        &self,
        origin: &Origin,
        commit: &str,
        held: &KnownCommits,
        send: &mut dyn FnMut(&mut dyn Read, PackHeader) -> Result<()>,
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
        held: &KnownCommits,
        send: &mut dyn FnMut(&mut dyn Read, PackHeader) -> Result<()>,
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
        let header = PackHeader {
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
            .read(|pack| send(pack, header))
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
