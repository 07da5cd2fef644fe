//! Making commits whose packages lie between those of two lock files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::lock::{Change, Lock, Mix, Side, numbers};
use super::locked::{Format, Locked};
use super::tools::{Conflict, Tools};
use crate::bisect::project::resolving_folder;
use crate::repo::{Checkout, Overlay, Repo, Switched};
use crate::sys::files::{FileCopy, write_atomically};
use crate::text::decode;

/// Each round takes along the packages that the last one ran into. Few mixes need more than two.
const MOST_ROUNDS: usize = 5;

/// Registry settings that people keep out of git, as they hold tokens.
const PRIVATE_SETTINGS: [&str; 4] = [".npmrc", "uv.toml", "poetry.toml", ".cargo/config.toml"];

/// A commit with a mix of packages.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mixed {
    pub commit: String,
    pub lock: Lock,
}

/// The error says why the packages do not go together.
pub type Resolution = Result<Mixed, String>;

pub struct Mixes {
    repo: Repo,
    pub locked: Locked,
    pub tools: Tools,
    old: Side,
    new: Side,
    pub changes: Vec<Change>,
    manifests: Vec<PathBuf>,
    /// Keeps the resolvers' answers, so that a resumed search tests what it tested before.
    answers: PathBuf,
}

impl Mixes {
    pub fn new(repo: &Repo, locked: &Locked, mut tools: Tools, answers: PathBuf) -> Result<Self> {
        for tool in locked.format.tools() {
            tool.find()?;
        }
        if locked.format == Format::Requirements {
            tools.adopt_pips_registries();
        }
        let (old, new) = (
            side(repo, locked, &locked.old)?,
            side(repo, locked, &locked.new)?,
        );
        let mut manifests =
            Vec::from_iter(repo.files_of(&locked.new)?.into_iter().map(PathBuf::from));
        manifests.retain(|path| locked.is_manifest(path));
        Ok(Self {
            repo: repo.clone(),
            locked: locked.clone(),
            tools,
            changes: old.lock.changes_to(&new.lock),
            old,
            new,
            manifests,
            answers,
        })
    }

    /// The new end itself.
    pub fn newest(&self) -> Mixed {
        Mixed {
            commit: self.locked.new.clone(),
            lock: self.new.lock.clone(),
        }
    }

    /// The old packages with the `wanted` changes, and with any others that those need.
    pub fn with(&self, wanted: &[Change]) -> Result<Resolution> {
        let known: Resolution = self.answer(&wanted, || self.resolve(wanted))?;
        match known {
            // git removes a commit that no ref holds after two weeks.
            Ok(mixed) if self.repo.resolve(&mixed.commit).is_err() => self.resolve(wanted),
            known => Ok(known),
        }
    }

    /// The steps of a change: to each release on the way, and last to where it ends.
    pub fn steps_of(&self, change: &Change) -> Result<Vec<Change>> {
        let Some((from, to)) = change.from.as_deref().zip(change.to.as_deref()) else {
            return Ok(vec![change.clone()]);
        };
        let is_downgrade = numbers(to) < numbers(from);
        let bounds = if is_downgrade { [to, from] } else { [from, to] };
        let mut releases = self.answer(change, || {
            let checkout = check_out(&self.repo, &self.locked.new, self.locked.folder())?;
            let folder = checkout.root().join(self.locked.folder());
            self.locked
                .format
                .releases(&self.tools, &folder, &self.new, &change.name, bounds)
        })?;
        if is_downgrade {
            releases.reverse();
        }
        releases.push(to.into());
        Ok(releases
            .iter()
            .map(|release| change.up_to(release))
            .collect())
    }

    fn answer<T: Serialize + DeserializeOwned>(
        &self,
        question: &impl Serialize,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = Sha256::digest(serde_json::to_vec(&(&self.locked, question))?);
        let file = self.answers.join(hex::encode(&key[..12]));
        if let Ok(known) = serde_json::from_slice(&fs::read(&file).unwrap_or_default()) {
            return Ok(known);
        }
        let answer = ask()?;
        write_atomically(&file, &serde_json::to_vec(&answer)?)?;
        Ok(answer)
    }

    fn resolve(&self, wanted: &[Change]) -> Result<Resolution> {
        let checkout = check_out(&self.repo, &self.locked.new, self.locked.folder())?;
        let root = checkout.root();
        let files = Vec::from_iter(self.locked.paths.iter().map(|path| root.join(path)));
        let manifests = Vec::from_iter(self.manifests.iter().map(|path| root.join(path)));
        let originals = manifests
            .iter()
            .map(fs::read)
            .collect::<Result<Vec<_>, _>>()?;
        for (file, text) in files.iter().zip(&self.old.texts) {
            fs::write(file, text)?;
        }
        let (mut wanted, mut best) = (wanted.to_vec(), Err(String::new()));
        for round in 0..MOST_ROUNDS {
            for (manifest, bytes) in manifests.iter().zip(&originals) {
                fs::write(manifest, bytes)?;
            }
            let mix = Mix {
                tools: &self.tools,
                files: &files,
                manifests: &manifests,
                old: &self.old,
                new: &self.new,
                changes: &self.changes,
                wanted: &wanted,
            };
            let mut involved = Vec::from_iter(&self.changes);
            match self.locked.format.write(&mix) {
                Ok(()) => {
                    let mixed = self.commit(root, &originals)?;
                    involved.retain(|change| has_strayed(&mix, change, &mixed.lock));
                    best = Ok(mixed);
                }
                Err(error) => {
                    let conflict: Conflict = error.downcast()?;
                    involved.retain(|change| is_named_in(&conflict.0, &change.name));
                    best =
                        best.map_err(|_| format!("these packages cannot be installed: {conflict}"));
                }
            }
            // A package that had to move gets the new end's version, not the resolver's choice.
            let is_settled = involved.is_empty();
            involved.retain(|change| mix.wanted_of(change).is_none());
            if is_settled || involved.is_empty() && (round > 0 || best.is_err()) {
                break;
            }
            wanted.extend(involved.into_iter().cloned());
        }
        Ok(best)
    }

    /// Stores the lock files of the checkout at `root`, and the manifests that were changed.
    fn commit(&self, root: &Path, manifests_before: &[Vec<u8>]) -> Result<Mixed> {
        let mut paths = Vec::from_iter(&self.locked.paths);
        for (path, before) in self.manifests.iter().zip(manifests_before) {
            if fs::read(root.join(path))? != *before {
                paths.push(path);
            }
        }
        let mut entries = Vec::new();
        for path in paths {
            entries.push(
                self.repo
                    .store_file(path, &decode(&fs::read(root.join(path))?))?,
            );
        }
        let commit = self.repo.commit_with(&self.locked.new, &entries)?;
        let lock = side(&self.repo, &self.locked, &commit)?.lock;
        Ok(Mixed { commit, lock })
    }
}

/// Whether the package came out at a version that was not asked for, and that neither end has.
fn has_strayed(mix: &Mix, change: &Change, lock: &Lock) -> bool {
    let name = &change.name;
    lock.versions_of(name).any(|version| {
        !mix.old.lock.has(name, version)
            && !mix.new.lock.has(name, version)
            && mix.version_of(change) != Some(version)
    })
}

fn is_named_in(complaint: &str, name: &str) -> bool {
    let mut words = complaint.split([' ', '`', '"', '\'', '=', '<', '>', ',', '(']);
    words.any(|word| {
        word.strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
    })
}

fn side(repo: &Repo, locked: &Locked, commit: &str) -> Result<Side> {
    let mut texts = Vec::new();
    for path in &locked.paths {
        texts.push(decode(&repo.file_at(commit, path)?.unwrap_or_default()).into_owned());
    }
    let lock = locked.format.read(&texts.join("\n"));
    let lock = lock.with_context(|| format!("cannot read {}", locked.paths[0].display()))?;
    Ok(Side { lock, texts })
}

/// A checkout for a resolver to work in `folder` of, with nothing in it from an earlier one.
pub fn check_out(repo: &Repo, commit: &str, folder: &Path) -> Result<Checkout> {
    let mut overlay = Overlay {
        clean: true,
        ..Overlay::default()
    };
    for path in PRIVATE_SETTINGS.map(|name| folder.join(name)) {
        let own = repo.top().unwrap_or(repo.common_dir()).join(&path);
        if own.is_file() && repo.file_at(commit, &path)?.is_none() {
            overlay.pins.push(FileCopy::read(&own, path)?);
        }
    }
    let mut checkout = Checkout::worktree(repo, Some(&resolving_folder()), overlay)?;
    if let Switched::Untestable(reason) = checkout.switch(commit, None)? {
        bail!(reason);
    }
    Ok(checkout)
}
