//! Running the git program.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use regex::regex;

use crate::sys::paths::Canonical;
use crate::sys::{paths, process};
use crate::text;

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
        for name in MISLEADING_VARIABLES {
            call.command.env_remove(name);
        }
        call.command.env("GIT_DIR", &self.dir);
        match &self.tree {
            Some(tree) => call.command.env("GIT_WORK_TREE", tree),
            None => call.command.env_remove("GIT_WORK_TREE"),
        };
        for setting in SETTINGS {
            call.command.args(["-c", setting]);
        }
        call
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

/// A call for which git finds the repository by itself, as it would for the user.
pub fn discovering(folder: &Path) -> Call {
    let mut command = Command::new("git");
    // Some of git's messages are matched, so they must not be translated.
    command.current_dir(folder).env("LC_ALL", "C");
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_FLUSH", "0");
    command.stdin(Stdio::null());
    Call {
        command,
        input: None,
    }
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
    command: Command,
    input: Option<Vec<u8>>,
}

impl Call {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn in_folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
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
        self.input = Some(bytes.into());
        self
    }

    /// Gives input that may not fit in memory.
    pub fn input_file(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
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
        consume: impl FnOnce(&mut BufReader<ChildStdout>) -> Result<T>,
    ) -> Result<T> {
        if self.input.is_some() {
            self.command.stdin(Stdio::piped());
        }
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = Instant::now();
        let mut child = process::spawn(&mut self.command).map_err(|error| {
            let folder = self.command.get_current_dir().unwrap_or(Path::new("."));
            if error.kind() == ErrorKind::NotFound && folder.is_dir() {
                anyhow!("cannot find the git program. Install it, or add it to PATH")
            } else {
                anyhow!("cannot run git in {}: {error}", folder.display())
            }
        })?;
        let stdin = child.stdin.take().zip(self.input);
        let stdout = child.stdout.take().expect("the output is piped");
        let mut stderr = child.stderr.take().expect("the errors are piped");
        let mut complaint = Vec::new();
        let (consumed, stopped_early) = std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = stdin {
                // If git stops reading, its status says why.
                scope.spawn(move || stdin.write_all(&input));
            }
            scope.spawn(|| stderr.read_to_end(&mut complaint));
            let mut output = BufReader::new(stdout);
            let consumed = consume(&mut output);
            (
                consumed,
                output.fill_buf().is_ok_and(|rest| !rest.is_empty()),
            )
        });
        let status = child.wait()?;
        let complaint = text::decode(&complaint).trim().to_owned();
        tracing::debug!(
            folder = ?self.command.get_current_dir().unwrap_or(Path::new(".")),
            status = status.code(),
            took = ?started.elapsed(),
            complaint = Some(&complaint).filter(|text| !text.is_empty()).map(|text| without_passwords(text)),
            "git {}",
            shown_arguments(&self.command),
        );
        if status.success() || stopped_early {
            return consumed;
        }
        Err(GitError { status, complaint }.into())
    }
}

/// The arguments for the diagnostic log, without the settings that every call has.
fn shown_arguments(command: &Command) -> String {
    let words: Vec<_> = command.get_args().map(OsStr::to_string_lossy).collect();
    let usual = SETTINGS.iter().flat_map(|&setting| ["-c", setting]);
    let skipped = words
        .iter()
        .zip(usual)
        .take_while(|(word, usual)| word == usual);
    without_passwords(&shell_words::join(&words[skipped.count() / 2 * 2..]))
}

/// A remote's address may hold a token, and a diagnostic log is made to be shared.
fn without_passwords(text: &str) -> String {
    regex!(r"://\S*@").replace_all(text, "://***@").into()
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

    #[test]
    fn the_log_holds_no_password() {
        let git = Git::new("/nowhere".into(), None);
        let call = git.run(["fetch", "https://me:secret@example.com/a"]);
        assert!(!shown_arguments(&call.command).contains("secret"));
    }
}
