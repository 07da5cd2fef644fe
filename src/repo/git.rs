//! Running the git program.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use duct::{Expression, ReaderHandle};

use crate::sys::paths::Canonical;
use crate::sys::{paths, process};
use crate::text;

/// The oldest git that has every option that we use.
const OLDEST_VERSION: [u32; 2] = [2, 33];

/// Settings that keep git from doing more than it was asked to.
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "advice.graftFileDeprecated=false",
];

/// Matches the keys of git's configuration that say when a hook runs.
pub const HOOK_EVENTS: &str = r"^hook\..+\.event$";

/// A variable that holds the value for the settings that switch hooks off.
const ALWAYS_FALSE: &str = "CULPRIT_HOOKS_ENABLED";

/// Variables that would change what our arguments mean, or which index they act on.
const MISLEADING_VARIABLES: [&str; 8] = [
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_PREFIX",
];

/// A git folder and its tree. Both are named in every call: were git left to find them, a damaged
/// worktree could lead it up to some other repository, and a forced checkout would land there.
#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    tree: Option<PathBuf>,
}

impl Git {
    pub fn new(dir: PathBuf, tree: Option<PathBuf>) -> Self {
        Self { dir, tree }
    }

    /// The repository whose tree has its top at `tree`, if there is one.
    pub fn of_tree(tree: &Path) -> Option<Self> {
        let link = tree.join(".git");
        let dir = match std::fs::read(&link) {
            Ok(text) => tree.join(paths::from_bytes(
                text.strip_prefix(b"gitdir: ")?.trim_ascii_end(),
            )),
            Err(_) => link,
        };
        let dir = dir.canonical().ok()?;
        (dir.join("HEAD").is_file()).then(|| Self::new(dir, Some(tree.to_owned())))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn tree(&self) -> Option<&Path> {
        self.tree.as_deref()
    }

    /// Where commands run: the top of the tree, or the git folder if there is no tree.
    pub fn root(&self) -> &Path {
        self.tree().unwrap_or(&self.dir)
    }

    /// A call that runs none of the user's hooks.
    pub fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Call {
        // Unlike `-c`, this takes a name with `=` in it.
        let switch_off = |hook: &String| format!("--config-env={hook}.enabled={ALWAYS_FALSE}");
        let switches: Vec<String> = self.configured_hooks().iter().map(switch_off).collect();
        let mut call = self.call();
        if !switches.is_empty() {
            call = call.env(ALWAYS_FALSE, "false").args(switches);
        }
        call.args(arguments)
    }

    /// The sections, such as `hook.lint`, that define hooks. From 2.54 on git runs those, whatever
    /// `core.hooksPath` says.
    fn configured_hooks(&self) -> Vec<String> {
        static KNOWN: Mutex<BTreeMap<PathBuf, Vec<String>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let hooks = known.entry(self.dir.clone()).or_insert_with(|| {
            let keys = ["config", "--name-only", "--get-regexp", HOOK_EVENTS];
            let keys = self.call().args(keys).lines().unwrap_or_default();
            let hooks = keys.iter().filter_map(|key| key.strip_suffix(".event"));
            hooks.map(str::to_owned).collect()
        });
        hooks.clone()
    }

    fn call(&self) -> Call {
        let mut call = discovering(self.root());
        let misleading = MISLEADING_VARIABLES.map(|name| (name.into(), None));
        call.env.extend(misleading);
        let tree = self.tree.clone().map(OsString::from);
        call.env.insert("GIT_WORK_TREE".into(), tree);
        call.env("GIT_DIR", &self.dir).args(usual_arguments())
    }

    /// Runs in the current folder if that is in the tree. git then keeps the folder even if a
    /// checkout empties it, which spares the user's shell from standing in one that is gone.
    pub fn run_here(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Call {
        let here = std::env::current_dir().ok();
        let here = here.filter(|here| here.starts_with(self.root()));
        self.run(arguments)
            .in_folder(here.as_deref().unwrap_or(self.root()))
    }

    /// The value of a setting, if it has one.
    pub fn config(&self, key: &str) -> Option<String> {
        self.run(["config", "--get", key]).text().ok()
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        let value = self.run(["config", "--type=bool", "--get", key]).text();
        value.is_ok_and(|value| value == "true")
    }

    /// The id of the object that `name` stands for, if there is one.
    pub fn object_id(&self, name: &str) -> Option<String> {
        let verify = ["rev-parse", "--quiet", "--verify", "--end-of-options", name];
        self.run(verify).offline().text().ok()
    }

    pub fn has_commit(&self, id: &str) -> bool {
        self.object_id(&format!("{id}^{{commit}}")).is_some()
    }
}

fn usual_arguments() -> Vec<OsString> {
    let words = SETTINGS.into_iter().flat_map(|setting| ["-c", setting]);
    words.map(OsString::from).collect()
}

/// A call for which git finds the repository by itself, as it would for the user.
pub fn discovering(folder: &Path) -> Call {
    let call = Call {
        folder: folder.into(),
        arguments: Vec::new(),
        env: BTreeMap::new(),
        input: Input::Nothing,
    };
    // Some of git's messages are matched, so they must not be translated.
    let call = call.env("LC_ALL", "C");
    call.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_FLUSH", "0")
}

/// An older git takes options that it does not know for revisions, or prints them back.
pub fn check_version(folder: &Path) -> Result<()> {
    let version = discovering(folder).arg("--version").text()?;
    let numbers = version
        .split([' ', '.'])
        .filter_map(|word| word.parse::<u32>().ok());
    let [major, minor] = OLDEST_VERSION;
    ensure!(
        numbers.take(2).ge(OLDEST_VERSION),
        "this is {version}. Install git {major}.{minor} or later"
    );
    Ok(())
}

/// One run of git, not yet started.
#[must_use]
pub struct Call {
    folder: PathBuf,
    arguments: Vec<OsString>,
    /// `None` removes a variable.
    env: BTreeMap<String, Option<OsString>>,
    input: Input,
}

enum Input {
    Nothing,
    Bytes(Vec<u8>),
    File(File),
}

impl Call {
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let arguments = arguments.into_iter().map(|word| word.as_ref().into());
        self.arguments.extend(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), Some(value.as_ref().into()));
        self
    }

    pub fn in_folder(mut self, folder: &Path) -> Self {
        self.folder = folder.into();
        self
    }

    /// Keeps a partial clone from asking its remote for an object that it lacks.
    pub fn offline(self) -> Self {
        self.env("GIT_NO_LAZY_FETCH", "1")
    }

    /// Makes pathspecs plain paths.
    pub fn literal(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Input::Bytes(bytes.into());
        self
    }

    /// Gives input that may not fit in memory.
    pub fn input_file(mut self, file: File) -> Self {
        self.input = Input::File(file);
        self
    }

    pub fn input_lines(self, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let lines = lines.into_iter().map(|line| format!("{}\n", line.as_ref()));
        self.input(lines.collect::<String>())
    }

    /// Gives paths as input, each ended by a zero byte.
    pub fn input_paths(self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let mut input = Vec::new();
        for path in paths {
            input.extend(paths::to_bytes(path.as_ref()).iter());
            input.push(0);
        }
        self.input(input)
    }

    pub fn done(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.read(|output| {
            let mut bytes = Vec::new();
            output.read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    pub fn text(self) -> Result<String> {
        Ok(text::decode(&self.bytes()?).trim_end().to_owned())
    }

    pub fn lines(self) -> Result<Vec<String>> {
        Ok(self.text()?.lines().map(str::to_owned).collect())
    }

    pub fn path(self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(paths::from_bytes(
            bytes.strip_suffix(b"\n").unwrap_or(&bytes),
        ))
    }

    /// The output of a command that was given `-z`.
    pub fn records(self) -> Result<Vec<Vec<u8>>> {
        self.read(|output| Ok(output.split(0).collect::<Result<_, _>>()?))
    }

    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(self
            .records()?
            .iter()
            .map(|path| paths::from_bytes(path))
            .collect())
    }

    /// The output, or `None` for a command that answers "no" with status 1.
    pub fn answer(self) -> Result<Option<String>> {
        match self.text() {
            Ok(text) => Ok(Some(text)),
            Err(error) => match error.downcast_ref::<GitError>() {
                Some(failure) if failure.status.code() == Some(1) => Ok(None),
                _ => Err(error),
            },
        }
    }

    /// Hands the output to `consume` as it comes. If that stops early, git's status is of no
    /// interest.
    pub fn read<T>(
        mut self,
        consume: impl FnOnce(&mut BufReader<ReaderHandle>) -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        let cannot_run = format!("cannot run git in {}", self.folder.display());
        let git = process::reader(&self.expression()?).context(cannot_run)?;
        let mut output = BufReader::new(git);
        let consumed = consume(&mut output);
        // At the end of the output, duct waits for git.
        let ended = match output.fill_buf()? {
            [] => output.get_ref().try_wait()?,
            _ => None,
        };
        let complaint = ended.map(|ended| text::decode(&ended.stderr).trim().to_owned());
        let complaint = complaint.unwrap_or_default();
        let own = self.arguments.strip_prefix(&usual_arguments()[..]);
        let own = own.unwrap_or(&self.arguments).iter();
        tracing::debug!(
            folder = ?self.folder,
            status = ended.and_then(|ended| ended.status.code()),
            took = ?started.elapsed(),
            complaint = (!complaint.is_empty()).then_some(&complaint),
            "git {}",
            shell_words::join(own.map(|word| word.to_string_lossy())),
        );
        match ended.map(|ended| ended.status) {
            Some(status) if !status.success() => Err(GitError { status, complaint }.into()),
            _ => consumed,
        }
    }

    fn expression(&mut self) -> Result<Expression> {
        static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| which::which("git").ok());
        let missing = "cannot find the git program. Install it, or add it to PATH";
        let program = PROGRAM.as_ref().context(missing)?;
        let mut git = duct::cmd(program, &self.arguments).dir(&self.folder);
        for (name, value) in &self.env {
            git = match value {
                Some(value) => git.env(name, value),
                None => git.env_remove(name),
            };
        }
        git = match std::mem::replace(&mut self.input, Input::Nothing) {
            Input::Nothing => git.stdin_null(),
            Input::Bytes(bytes) => git.stdin_bytes(bytes),
            Input::File(file) => git.stdin_file(file),
        };
        Ok(git.stderr_capture().unchecked())
    }
}

/// git ran, and did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub struct GitError {
    status: ExitStatus,
    complaint: String,
}

impl GitError {
    /// Whether git turned down what it was given, as opposed to being killed, running out of room
    /// or losing its remote.
    pub fn is_refusal(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|failure| {
            failure.status.code().is_some() && !failure.complaint.lines().any(is_machine_fault)
        })
    }

    fn message(&self) -> String {
        let lines: Vec<&str> = self.complaint.lines().map(without_label).collect();
        match lines[..] {
            [] => format!("git ended with {}", self.status),
            _ => format!("git: {}", lines.join("\n")),
        }
    }
}

fn without_label(line: &str) -> &str {
    let bare = line.strip_prefix("fatal: ");
    bare.or(line.strip_prefix("error: ")).unwrap_or(line)
}

/// git's messages quote paths and lines of patches, so only their own start and end count.
fn is_machine_fault(line: &str) -> bool {
    const ENDINGS: [&str; 5] = [
        ": no space left on device",
        ": disk quota exceeded",
        ": disc quota exceeded",
        ": quota exceeded",
        " from promisor remote",
    ];
    let line = without_label(line).to_ascii_lowercase();
    line.starts_with("unable to write")
        || line.ends_with("out of diskspace")
        || ENDINGS.iter().any(|ending| line.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_does_not_pass_for_a_full_disk() {
        assert!(is_machine_fault("fatal: write error: Disk quota exceeded"));
        assert!(is_machine_fault("error: unable to write file quota.c"));
        assert!(!is_machine_fault(
            "error: src/quota.c: patch does not apply"
        ));
        assert!(!is_machine_fault(
            "error: patch failed: promisor/No space left.md:3"
        ));
    }
}
