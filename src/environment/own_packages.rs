//! Giving a commit the packages that it asks for, where those are not the user's.
//!
//! Most runs get the user's packages, which costs no install. A clean run gets the commit's own, so
//! that no commit is blamed for what a later upgrade does. That holds for a commit with today's lock
//! too. If it kept the user's, the last change to the lock would be blamed for all that sets those apart.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use semver::{Version, VersionReq};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::lock_files::{Ecosystem, releases_in, required_by, versions_in};
use super::node_packages::is_installed;
use super::plan::{EnvironmentPlan, Installed, LinkKind, Lock, Setup};
use crate::repo::Repo;
use crate::repo::tree_files::{has_word, is_test};
use crate::sys::paths::to_text;
use crate::text::decode;

/// An old lock is often out of step with its manifest, or with today's rules for peers.
const NPM: &str = "npm ci || npm install --no-save --legacy-peer-deps";

/// The install script of an old tool often downloads what is no longer there.
const NPM_WITHOUT_SCRIPTS: &str = "npm install --no-save --legacy-peer-deps --ignore-scripts";

/// These two refuse a lock file that a commit has left behind its manifest, so they are tried twice.
const BUN: &str = "bun install --frozen-lockfile || bun install --no-save --ignore-scripts";
const PNPM: &str = "command -v pnpm || pnpm() { npx --yes pnpm \"$@\"; }; \
    pnpm install --frozen-lockfile || pnpm install --no-frozen-lockfile --ignore-scripts";

/// The files that say which packages to install, and the command that does. Of those in one folder,
/// the first counts. Python's commands install over a copy of the user's environment, which keeps
/// the tools that run the tests.
const INSTALLERS: [(Ecosystem, &str, &str); 14] = {
    use Ecosystem::{Node, Php, Python};
    [
        (Node, "pnpm-lock.yaml", PNPM),
        (Node, "npm-shrinkwrap.json", NPM),
        (Node, "package-lock.json", NPM),
        (
            Node,
            "yarn.lock",
            "yarn install --frozen-lockfile || npm install --no-save --legacy-peer-deps",
        ),
        (Node, "bun.lock", BUN),
        (Node, "bun.lockb", BUN),
        (
            Node,
            "package.json",
            "npm install --no-save --legacy-peer-deps",
        ),
        (
            Python,
            "uv.lock",
            "command -v uv || python -m pip install uv; uv sync --frozen --inexact --no-install-workspace",
        ),
        (
            Python,
            "poetry.lock",
            "poetry install --no-root --only main",
        ),
        (Python, "pdm.lock", "pdm sync --prod --no-self"),
        (Python, "Pipfile.lock", "pipenv sync"),
        (
            Python,
            "requirements.txt",
            "python -m pip install -r requirements.txt || uv pip install -r requirements.txt",
        ),
        (Php, "composer.lock", "composer install --no-interaction"),
        (Php, "composer.json", "composer install --no-interaction"),
    ]
};

/// Keeps installers from asking questions, and from adding hooks to the user's repository.
pub(super) const QUIETLY: &str =
    "export CI=1 HUSKY=0 HUSKY_SKIP_INSTALL=1 SKIP_INSTALL_SIMPLE_GIT_HOOKS=1";

/// The file by which a commit asks for the packages of one of the user's locks.
pub struct Request<'a> {
    lock: &'a Lock,
    pub file: PathBuf,
    command: &'static str,
    pub is_todays: bool,
    /// The user's packages of which it asks for another version, each with that version. `None` if
    /// the file cannot be read so closely.
    unmet: Option<Vec<(String, String)>>,
}

impl Request<'_> {
    /// Whether the user's packages will do if these cannot be installed. Python's locks are often
    /// ignored on purpose, and the installer is then missing.
    pub fn is_optional(&self) -> bool {
        self.is_todays && (!self.lock.is_out_of_step || self.lock.ecosystem == Ecosystem::Python)
    }

    /// The project's own installer, and what to try if that is missing or fails.
    fn command(&self) -> String {
        let command = self.command;
        match (self.lock.ecosystem, self.unmet.as_deref()) {
            (Ecosystem::Node, _) if command.contains("npm install --no-save") => {
                format!("{command} || {NPM_WITHOUT_SCRIPTS}")
            }
            (Ecosystem::Python, Some(unmet @ [_, ..]))
                if unmet.iter().all(|it| !it.1.is_empty()) =>
            {
                let pins = unmet
                    .iter()
                    .map(|(name, version)| format!("{name}{version}"));
                let pins = shell_words::join(pins);
                format!("{command} || python -m pip install {pins} || uv pip install {pins}")
            }
            _ => command.into(),
        }
    }
}

impl Lock {
    /// Those of the tree at `top`. Documentation and examples have theirs too, and tests have samples.
    pub fn all(top: &Path, tracked: &[PathBuf]) -> Vec<Self> {
        let mut locks: Vec<Self> = Vec::new();
        for file in tracked {
            let Some(&(ecosystem, name, _)) = INSTALLERS.iter().find(|it| file.ends_with(it.1))
            else {
                continue;
            };
            let folder = file.parent().unwrap_or(file);
            // The members of a workspace are installed from its top.
            let is_member = name == "package.json" && !folder.as_os_str().is_empty();
            if is_member
                || is_test(folder)
                || has_word(folder, &["doc", "docs", "example", "examples"])
            {
                continue;
            }
            let digest = digest(file, &fs::read(top.join(file)).unwrap_or_default());
            match locks
                .iter_mut()
                .find(|it| it.folder == folder && it.ecosystem == ecosystem)
            {
                Some(lock) => drop(lock.todays.insert(name.into(), digest)),
                None => locks.push(Self {
                    folder: folder.into(),
                    ecosystem,
                    todays: [(name.into(), digest)].into(),
                    installed: BTreeMap::new(),
                    is_out_of_step: false,
                }),
            }
        }
        locks
    }

    /// `version_of` tells which version of a package the user has, if any.
    pub fn note_installed(&mut self, top: &Path, version_of: impl Fn(&str) -> Option<String>) {
        for name in self.todays.keys() {
            let file = top.join(&self.folder).join(name);
            let bytes = fs::read(&file).unwrap_or_default();
            self.is_out_of_step |= releases_in(&file, &bytes).iter().any(|(package, locked)| {
                let is_unmet = |own: String| !locked.iter().any(|it| allows(it, &own));
                version_of(package).is_some_and(is_unmet)
            });
            let Some(asked) = versions_in(&file, &bytes) else {
                continue;
            };
            let installed = asked.into_iter().filter_map(|(package, asked)| {
                let version = version_of(&package)?;
                Some((package, Installed { asked, version }))
            });
            self.installed.insert(name.clone(), installed.collect());
        }
    }

    fn unmet(&self, name: &str, bytes: &[u8]) -> Option<Vec<(String, String)>> {
        // A project may have had another kind of lock then, for the same packages.
        let installed = self
            .installed
            .get(name)
            .or(self.installed.values().next())?;
        let mut unmet = Vec::from_iter(versions_in(name.as_ref(), bytes)?);
        unmet.retain(|(package, wanted)| {
            let own = installed.get(package);
            own.is_some_and(|own| own.asked != *wanted && !allows(wanted, &own.version))
        });
        Some(unmet)
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.todays.keys().map(|name| self.folder.join(name))
    }

    /// Whether its installer would make `path`.
    pub fn installs_into(&self, path: &Path) -> bool {
        match self.ecosystem {
            Ecosystem::Node => path.starts_with(&self.folder) && is_installed(path),
            Ecosystem::Php => path == self.folder.join("vendor"),
            Ecosystem::Python => false,
        }
    }
}

/// `read` gives the files of a commit.
pub fn requests(locks: &[Lock], read: impl Fn(&Path) -> Option<Vec<u8>>) -> Vec<Request<'_>> {
    let of_lock = |lock| {
        let &Lock {
            ecosystem,
            ref folder,
            ref todays,
            ..
        } = lock;
        let mut installers = INSTALLERS.iter().filter(|it| it.0 == ecosystem);
        installers.find_map(|&(_, name, command)| {
            let file = folder.join(name);
            let bytes = read(&file)?;
            Some(Request {
                lock,
                is_todays: todays.get(name) == Some(&digest(&file, &bytes)),
                unmet: lock.unmet(name, &bytes),
                file,
                command,
            })
        })
    };
    locks.iter().filter_map(of_lock).collect()
}

impl EnvironmentPlan {
    fn requests_of(&self, repo: &Repo, commit: &str) -> Vec<Request<'_>> {
        requests(&self.locks, |file| repo.file_at(commit, file).ok()?)
    }

    /// Whether a clean run of `commit` gets packages of its own, in place of the user's.
    pub fn has_own_packages(&self, repo: &Repo, commit: &str) -> bool {
        !self.requests_of(repo, commit).is_empty()
    }

    /// Whether it asks for another version of a package that the user has. Only then can today's
    /// packages make a commit fail as the new end does.
    pub fn needs_other_versions(&self, repo: &Repo, commit: &str) -> bool {
        self.requests_of(repo, commit).iter().any(|it| {
            it.lock.is_out_of_step || !(it.is_todays || matches!(it.unmet.as_deref(), Some([])))
        })
    }

    /// This plan, with a setup that installs what the `requests` ask for.
    pub(super) fn with_own_packages(&self, requests: &[Request]) -> Self {
        let mut plan = self.clone();
        let mut steps = vec![QUIETLY.to_owned()];
        let venv = self.links.iter().find(|link| link.is_venv());
        steps.extend(venv.map(|venv| using_venv(&venv.path)));
        for request in requests {
            let (lock, command) = (request.lock, request.command());
            steps.push(format!(
                "cd {} && {{ {command}; }}",
                in_checkout(&lock.folder)
            ));
            // A folder further down that has a lock of its own keeps its packages.
            plan.links.retain(|link| {
                let owners = self.locks.iter().filter(|it| it.installs_into(&link.path));
                let owner = owners.max_by_key(|it| it.folder.iter().count());
                link.kind != LinkKind::Found || owner != Some(lock)
            });
        }
        let keys = requests
            .iter()
            .map(|it| glob::Pattern::escape(&to_text(&it.file)));
        plan.setup = Some(Setup {
            command: steps.join(" && "),
            keys: keys.collect(),
            has_usual_keys: false,
            context: format!("{venv:?}"),
        });
        plan
    }
}

/// Whether a pin, or one of npm's ranges with `^` or `~`, is met. Any other form is taken not to be.
fn allows(wanted: &str, version: &str) -> bool {
    if !wanted.starts_with(['^', '~']) {
        return wanted.trim_start_matches('=') == version;
    }
    match (VersionReq::parse(wanted), Version::parse(version)) {
        (Ok(range), Ok(version)) => range.matches(&version),
        _ => false,
    }
}

/// The command after which installers use the checkout's copy of this environment.
pub(super) fn using_venv(path: &Path) -> String {
    format!(
        "export VIRTUAL_ENV={} && export UV_PROJECT_ENVIRONMENT=\"$VIRTUAL_ENV\" \
         PATH=\"$VIRTUAL_ENV/bin:$VIRTUAL_ENV/Scripts:$PATH\"",
        in_checkout(path)
    )
}

pub(super) fn in_checkout(path: &Path) -> String {
    format!(
        "\"$CULPRIT_WORKTREE\"/{}",
        shell_words::quote(&to_text(path))
    )
}

/// Of what the file asks for. A manifest says much else too, and git may convert line ends.
fn digest(file: &Path, bytes: &[u8]) -> String {
    let mut required = match serde_json::from_str(&decode(bytes)) {
        Ok(Value::Object(mut manifest)) if file.ends_with("package.json") => {
            manifest.retain(|key, _| key.ends_with("ependencies"));
            Value::Object(manifest).to_string().into()
        }
        Ok(Value::Object(mut manifest)) if file.ends_with("composer.json") => {
            manifest.retain(|key, _| key.starts_with("require") || key.starts_with("autoload"));
            Value::Object(manifest).to_string().into()
        }
        _ => required_by(file, bytes),
    };
    required.retain(|&byte| byte != b'\r');
    hex::encode(Sha256::digest(required))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_kind_of_lock_is_compared_with_what_is_installed() {
        let lock = |version| {
            format!("[[package]]\nname = 'a'\nversion = '{version}'\nsource = {{registry = 'r'}}")
        };
        let top = tempfile::tempdir().unwrap();
        fs::write(top.path().join("uv.lock"), lock("2")).unwrap();
        let mut locks = Lock::all(top.path(), &["uv.lock".into()]);
        locks[0].note_installed(top.path(), |_| Some("2".into()));
        let read = |file: &Path| {
            file.ends_with("poetry.lock")
                .then(|| lock("1").into_bytes())
        };
        let command = requests(&locks, read)[0].command();
        assert!(command.contains("pip install 'a==1'"), "{command}");
    }
}
