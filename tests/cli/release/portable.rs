//! What must work on every system. These tests are a program of their own, since the others need
//! Unix. Their probe is this program too, so most need neither git nor a shell.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_git-culprit");

/// Not a test: the probe, when `ROLE` is set. It fails if the candidate holds a needle.
#[test]
fn probe() {
    let Ok(role) = std::env::var("ROLE") else {
        return;
    };
    let notes = PathBuf::from(std::env::var_os("NOTES").unwrap());
    if role == "child" {
        // The system releases this lock when the process ends, which is how the tests can tell.
        let lock = File::create(notes.join("lock")).unwrap();
        lock.lock().unwrap();
        fs::write(notes.join("started"), "").unwrap();
        return std::thread::sleep(Duration::from_secs(300));
    }
    let candidate = fs::read_to_string(std::env::var_os("CULPRIT_INPUT").unwrap()).unwrap();
    if !candidate.contains("needle") {
        return;
    }
    println!("found the needle");
    if role != "fail" && role != "crash" {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let child = child.args(["--exact", "probe"]).env("ROLE", "child");
        let mut child = child.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        if role == "hang" {
            child.as_mut().unwrap().wait().unwrap();
        }
        wait_until(|| notes.join("started").exists());
    }
    match role.as_str() {
        "crash" => std::process::abort(),
        _ => std::process::exit(1),
    }
}

fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

struct Folder(tempfile::TempDir, &'static str);

impl Folder {
    fn new() -> Self {
        Self::named("a földer")
    }

    fn named(name: &'static str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap(), name);
        fs::create_dir(folder.work()).unwrap();
        fs::write(folder.work().join("in.txt"), "hay\r\nneedle\r\nhay\r\n").unwrap();
        folder
    }

    fn work(&self) -> PathBuf {
        self.0.path().join(self.1)
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.work());
        command.env("XDG_CACHE_HOME", self.0.path().join("cache"));
        command.env("GIT_CONFIG_GLOBAL", self.0.path().join("gitconfig"));
        command.env_remove("GITHUB_ACTIONS").stdin(Stdio::null());
        command.env("NOTES", self.0.path());
        command
    }

    fn git(&self, arguments: &[&str]) -> String {
        let mut command = self.command("git", &["-c", "user.name=T", "-c", "user.email=t@t"]);
        command.args(arguments);
        run(command, 0).0.trim().to_owned()
    }

    fn search(&self, options: &[&str]) -> Command {
        let fixed = ["run", "--json", "--deterministic", "--good=HEAD~5"];
        let mut command = self.command(BINARY, &fixed);
        command.args(options);
        command.args(["--build=cp n built", "--", "sh", "check.sh"]);
        command
    }

    fn reduce(&self, role: &str, options: &[&str]) -> Command {
        let fixed = ["reduce", "file", "in.txt", "--out=out.txt", "--json"];
        let mut command = self.command(BINARY, &fixed);
        command.args(["--deterministic", "--by=line"]).args(options);
        command.arg("--").arg(std::env::current_exe().unwrap());
        command.args(["--exact", "probe", "--nocapture", "{}"]);
        command.env("ROLE", role);
        command
    }

    /// Starts a reduction, and waits until its probe hangs with a child.
    fn start_hanging(&self) -> Child {
        let search = self.reduce("hang", &[]).stdout(Stdio::null()).spawn();
        wait_until(|| self.0.path().join("started").exists());
        search.unwrap()
    }

    fn has_child(&self) -> bool {
        let lock = File::open(self.0.path().join("lock"));
        lock.is_ok_and(|lock| lock.try_lock().is_err())
    }

    fn result(&self) -> String {
        fs::read_to_string(self.work().join("out.txt")).unwrap()
    }
}

/// Runs a command that must end with `status`, and returns all that it printed.
#[track_caller]
fn run(mut command: Command, status: i32) -> (String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    assert_eq!(output.status.code(), Some(status), "{stdout}\n{stderr}");
    (stdout, stderr)
}

#[test]
fn help_and_the_simulator_need_nothing_else() {
    let folder = Folder::new();
    let printed = |arguments| run(folder.command(BINARY, arguments), 0).0;
    assert!(printed(&["run", "--help"]).contains("--good"));
    assert!(printed(&["completions", "powershell"]).contains("git-culprit"));
    let rates = ["--old-rate=0", "--new-rate=1"];
    let simulate = [["simulate", "--json"], ["--commits=8", "--trials=3"], rates].concat();
    assert!(printed(&simulate).contains("\"schema\""));
}

#[test]
fn a_file_is_reduced_by_the_status_and_the_output_of_a_probe() {
    let folder = Folder::new();
    run(folder.reduce("fail", &["--match=the needle$", "-j2"]), 0);
    assert_eq!(folder.result(), "needle\r\n");
}

#[test]
fn a_crash_is_told_from_a_failure() {
    let folder = Folder::new();
    let (stdout, _) = run(folder.reduce("crash", &["--on-crash=abort"]), 7);
    assert!(stdout.contains("SIGABRT"), "{stdout}");
}

#[test]
fn what_a_probe_leaves_behind_is_ended() {
    let folder = Folder::new();
    run(folder.reduce("leave", &[]), 0);
    assert!(folder.0.path().join("started").exists() && !folder.has_child());
}

#[test]
fn a_timeout_ends_the_probe_with_its_children() {
    let folder = Folder::new();
    let options = ["--timeout=2s", "--on-timeout=fail", "--max-runs=1"];
    run(folder.reduce("hang", &options), 6);
    assert!(!folder.has_child());
}

#[test]
fn a_killed_search_takes_its_probes_along_and_frees_its_lock() {
    let folder = Folder::new();
    let mut search = folder.start_hanging();
    let (_, refusal) = run(folder.reduce("fail", &[]), 1);
    assert!(refusal.contains("another"), "{refusal}");
    assert!(folder.has_child());
    search.kill().unwrap();
    search.wait().unwrap();
    wait_until(|| !folder.has_child());
    run(folder.reduce("fail", &[]), 0);
    assert_eq!(folder.result(), "needle\r\n");
}

/// Six commits, of which the fourth makes `check.sh` fail once `n` is copied to `built`.
fn with_commits(folder: Folder) -> Folder {
    folder.git(&["init", "-q"]);
    let script = "#!/bin/sh\ntest \"$(cat built)\" -lt 3\n";
    fs::write(folder.work().join("check.sh"), script).unwrap();
    fs::create_dir(folder.work().join("src")).unwrap();
    for number in 0..6 {
        fs::write(folder.work().join("src/lib.py"), format!("N = {number}")).unwrap();
        fs::write(folder.work().join("n"), number.to_string()).unwrap();
        folder.git(&["add", "."]);
        folder.git(&["commit", "-qm", &format!("Commit {number}")]);
    }
    folder
}

#[test]
fn with_git_a_script_finds_the_culprit_in_each_kind_of_checkout_and_reset_frees_it() {
    let launcher = ["-j2", "--launcher=env"];
    for options in [&["-j2"][..], &launcher, &["--in-place"]] {
        let folder = with_commits(Folder::new());
        let blamed = blamed_by(folder.search(options));
        let culprit = folder.git(&["rev-parse", "HEAD~2"]);
        assert_eq!(blamed, culprit, "{options:?}");
        assert!(options == ["--in-place"] || !folder.work().join("built").exists());
        run(folder.reduce("fail", &[]), 0);
        let (_, told) = run(folder.command(BINARY, &["reset"]), 0);
        assert!(!told.contains("warning"), "{told}");
        let state = folder.work().join(".git/culprit");
        let cache = folder.0.path().join("cache/git-culprit");
        let used = [
            state.join("searches"),
            state.join("reductions"),
            cache.join("worktrees"),
            cache.join("workers"),
        ];
        assert!(used[1].is_dir());
        for path in used {
            assert_eq!(files_in(&path), 0, "{path:?} after {options:?}");
        }
    }
}

#[test]
fn with_git_a_search_that_cannot_start_gives_its_own_cause_and_is_not_stored() {
    let folder = with_commits(Folder::new());
    fs::write(folder.work().join("n"), "edited").unwrap();
    let (stdout, stderr) = run(folder.search(&["--in-place"]), 1);
    assert!(stderr.contains("uncommitted"), "{stdout}\n{stderr}");
    assert_eq!(files_in(&folder.work().join(".git/culprit/searches")), 0);
}

#[test]
fn with_git_a_new_script_is_laid_over_when_its_path_has_the_separator_of_the_system() {
    let folder = with_commits(Folder::new());
    let script = "#!/bin/sh\ntest \"$(cat n)\" -lt 2\n";
    let path = folder.work().join("new.sh");
    fs::write(&path, script).unwrap();
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut search = folder.command(BINARY, &["run", "--json", "--good=HEAD~5", "--"]);
    search.arg(Path::new(".").join("new.sh"));
    assert_eq!(blamed_by(search), folder.git(&["rev-parse", "HEAD~3"]));
}

#[test]
fn with_git_an_editable_install_leads_into_the_checkout() {
    // Before 3.13, Python on Windows does not read a `.pth` file as UTF-8.
    let folder = with_commits(Folder::named("a folder"));
    let (python, scripts) = if cfg!(windows) {
        ("python", "Scripts")
    } else {
        ("python3", "bin")
    };
    let mut create = folder.command(python, &["-m", "venv", "--without-pip", ".venv"]);
    if create.status().is_err() && std::env::var_os("CULPRIT_TEST_REQUIRE_ALL").is_none() {
        return eprintln!("skipped: {python} is not installed");
    }
    fs::write(folder.work().join(".venv/.gitignore"), "*\n").unwrap();
    let python = Path::new(".venv").join(scripts).join("python");
    // The second line hides the path from the copy, which leaves it to Python's start.
    for (line, option) in [
        ("src", "-I"),
        ("f'import sys; sys.path.append({src[::-1]!a}[::-1])'", "-B"),
    ] {
        let install = format!(
            "import os, sysconfig; src = os.path.abspath('src'); \
             open(sysconfig.get_path('purelib') + '/a.pth', 'w').write({line})"
        );
        let own_python = folder.work().join(&python);
        let own_python = own_python.to_str().unwrap();
        run(folder.command(own_python, &["-c", &install]), 0);
        let mut search = folder.command(BINARY, &["run", "--json", "--good=HEAD~5", "--"]);
        search.arg(&python);
        search.args([option, "-Bc", "import lib; assert lib.N < 4"]);
        assert_eq!(blamed_by(search), folder.git(&["rev-parse", "HEAD~"]));
    }
}

#[test]
fn with_git_covered_lines_are_matched_with_those_of_a_commit() {
    let folder = with_commits(Folder::new());
    let junit = "<testsuite><testcase name='a'><failure/></testcase></testsuite>";
    let coverage = "TN:a\nSF:src\\lib.py\nDA:1,1\nend_of_record\n";
    fs::write(folder.work().join("junit.xml"), junit).unwrap();
    fs::write(folder.work().join("a.lcov"), coverage).unwrap();
    let mut locate = folder.command(BINARY, &["locate", "--commit=HEAD"]);
    locate.args(["--coverage=a.lcov", "--junit=junit.xml"]);
    let (ranking, _) = run(locate, 0);
    assert!(ranking.contains("src/lib.py:1"), "{ranking}");
}

#[track_caller]
fn blamed_by(search: Command) -> Value {
    let result: Value = serde_json::from_str(&run(search, 0).0).unwrap();
    result["culprit"]["id"].clone()
}

fn files_in(folder: &Path) -> usize {
    fs::read_dir(folder).map_or(0, Iterator::count)
}
