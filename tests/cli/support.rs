//! A scratch repository with a home folder of its own, and the binary to run in it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-culprit");

/// A probe that fails where the file `bug` exists.
pub const STEADY: &str = "test ! -e bug";

/// For a flaky search with several workers, whose course no seed can fix.
pub const VERY_SURE: &str = "--confidence=0.9999";

/// A probe that fails `old` times in 100 without the file `bug`, and `new` times with it.
pub fn flaky(old: u32, new: u32) -> String {
    format!("rate={old}; test -e bug && rate={new}; test $((CULPRIT_SEED % 100)) -ge $rate")
}

pub struct Sandbox {
    root: tempfile::TempDir,
    /// Where commands run: at first, the top of the repository.
    pub dir: PathBuf,
}

impl Sandbox {
    /// A folder that is not a repository.
    pub fn folder() -> Self {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().canonicalize().unwrap().join("project");
        std::fs::create_dir(&dir).unwrap();
        std::fs::create_dir(root.path().join("home")).unwrap();
        Self { root, dir }
    }

    /// An empty repository on the branch `main`.
    pub fn new() -> Self {
        let sandbox = Self::folder();
        sandbox.git(&["init", "-q", "-b", "main"]);
        sandbox
    }

    /// A line of commits 0 to `last`, and their ids. Each writes its number to `n`; `culprit`
    /// adds the file `bug`.
    pub fn line(last: usize, culprit: usize) -> (Self, Vec<String>) {
        let sandbox = Self::new();
        let parents: Vec<Vec<usize>> = (0..=last)
            .map(|n| n.checked_sub(1).into_iter().collect())
            .collect();
        let ids = sandbox.import(&parents, culprit);
        (sandbox, ids)
    }

    /// Makes commit `n` with `parents[n]` on `main`, and returns the ids. Each writes its number
    /// to `n`; `culprit` and its descendants have the file `bug`.
    pub fn import(&self, parents: &[Vec<usize>], culprit: usize) -> Vec<String> {
        let mut stream = String::new();
        let mut bad = Vec::new();
        for (n, parents) in parents.iter().enumerate() {
            bad.push(n == culprit || parents.iter().any(|&parent| bad[parent]));
            let time = 1_700_000_000 + n;
            stream += &format!(
                "reset refs/heads/main\ncommit refs/heads/main\nmark :{}\n",
                n + 1
            );
            stream += &format!(
                "committer Test <test@example.com> {time} +0000\ndata <<E\ncommit {n}\nE\n"
            );
            for (place, parent) in parents.iter().enumerate() {
                stream += &format!(
                    "{} :{}\n",
                    if place == 0 { "from" } else { "merge" },
                    parent + 1
                );
            }
            stream += &format!("M 644 inline n\ndata <<E\n{n}\nE\n");
            if bad[n] {
                stream += "M 644 inline bug\ndata 0\n";
            }
            stream += &format!("\nget-mark :{}\n", n + 1);
        }
        std::fs::write(self.outside("stream"), stream).unwrap();
        let stream = std::fs::File::open(self.outside("stream")).unwrap();
        let ids = Ran::of(
            self.command("git")
                .args(["fast-import", "--quiet"])
                .stdin(stream),
        )
        .expect(0)
        .stdout;
        self.git(&["reset", "-q", "--hard"]);
        ids.lines().map(str::to_owned).collect()
    }

    /// A path beside the repository.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(self.dir.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.dir.join(path);
        std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Commits everything in the tree and returns the id.
    pub fn commit(&self, subject: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs git, which must succeed, and returns its trimmed output.
    pub fn git(&self, arguments: &[&str]) -> String {
        Ran::of(self.command("git").args(arguments))
            .expect(0)
            .stdout
            .trim()
            .to_owned()
    }

    pub fn culprit(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(BINARY).args(arguments))
    }

    /// `run --json` from `good` to HEAD, with the choice of runs fixed by a seed and a cost.
    pub fn search(&self, good: &str, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.search_command(good, arguments))
    }

    pub fn search_command(&self, good: &str, arguments: &[&str]) -> Command {
        let fixed = [
            "run",
            "--json",
            "--seed",
            "1",
            "--build-cost",
            "1",
            "--good",
            good,
        ];
        let mut command = self.command(BINARY);
        command.args(fixed).args(arguments);
        command
    }

    /// A search whose builds are so dear that it repeats each commit.
    pub fn search_with_dear_builds(&self, good: &str, probe: &str) -> Ran {
        let fixed = ["run", "--json", "--fresh", "--seed=1", "--build-cost=99"];
        let mut command = self.command(BINARY);
        command.env("NOTES", self.outside(""));
        Ran::of(command.args(fixed).args(["--good", good, probe]))
    }

    /// A command that is cut off from the settings of whoever runs the tests.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            let prefixes = [
                "GIT_", "GITHUB_", "GITLAB_", "XDG_", "CULPRIT_", "CLICOLOR", "NO_COLOR",
            ];
            if prefixes
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command
            .env("GIT_CONFIG_GLOBAL", self.outside("home/.gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("XDG_CACHE_HOME", self.outside("home/.cache"));
        command.env("XDG_CONFIG_HOME", self.outside("home/.config"));
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
            command.env(format!("GIT_{role}_DATE"), "1800000000 +0000");
        }
        command
    }
}

/// A finished process.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Checks that the search blamed `id`, and returns its result.
    #[track_caller]
    pub fn blames(self, id: &str) -> Value {
        let result = self.expect(0).json();
        assert_eq!(result["culprit"]["id"], id, "{result:#}");
        result
    }

    /// Checks that standard output or standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "no {text:?} in\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

/// Waits for something that another process does. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether `program` is installed. If not, the test that asks is left out, and says so.
pub fn have(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    found || left_out(program)
}

/// [`have`], for git 2.`minor` or later.
pub fn have_git(minor: u32) -> bool {
    let version = Ran::of(Command::new("git").arg("version")).stdout;
    let numbers = version.split([' ', '.']).flat_map(str::parse::<u32>);
    numbers.ge([2, minor]) || left_out(&format!("git 2.{minor}"))
}

/// [`have`], for a module of `python3`.
pub fn have_python(module: &str) -> bool {
    let import = Command::new("python3")
        .args(["-c", &format!("import {module}")])
        .output();
    import.is_ok_and(|import| import.status.success()) || left_out(&format!("Python's {module}"))
}

/// Says that a test lacks something, or fails it under `CULPRIT_TEST_REQUIRE_ALL=1`.
pub fn left_out(missing: &str) -> bool {
    let required = std::env::var_os("CULPRIT_TEST_REQUIRE_ALL").is_some_and(|value| value == "1");
    assert!(!required, "{missing} is not installed");
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // `eprintln!` would be captured.
    let message = format!("left out of {test}: {missing} is not installed\n");
    let _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
    false
}
