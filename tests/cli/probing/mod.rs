//! Running probes: the protocol, the files they name, faults, and workers on other machines.

mod clusters;
mod faults;
mod files;
mod inputs;
mod launchers;
mod protocol;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Ran, Sandbox, have, left_out, wait_until};

impl Sandbox {
    /// A search that trusts single runs.
    fn steady(&self, good: &str, arguments: &[&str]) -> Ran {
        self.search(good, &[&["--deterministic"], arguments].concat())
    }

    /// Starts a search from `good` without waiting for it. Its probes see `$NOTES`.
    fn begin(&self, good: &str, arguments: &[&str]) -> Running {
        let mut command = self.search_command(good, arguments);
        Running::start(command.env("NOTES", self.outside("")))
    }

    /// The lines that probes have written to `$NOTES/name`.
    fn notes(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.outside(name)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    /// Waits for `count` process ids in `$NOTES/name`.
    fn noted_processes(&self, name: &str, count: usize) -> Vec<String> {
        wait_until(|| self.notes(name).len() >= count);
        self.notes(name)
    }

    fn first_search(&self) -> PathBuf {
        self.dir.join(".git/culprit/searches/1")
    }

    /// The text of each log of the first search whose name ends so.
    fn logs(&self, ending: &str) -> Vec<String> {
        let entries = fs::read_dir(self.first_search().join("logs")).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let chosen = paths.filter(|path| path.to_str().unwrap().ends_with(ending));
        chosen
            .map(|path| fs::read_to_string(path).unwrap())
            .collect()
    }
}

/// A process of the test's own, which is killed if the test fails first.
struct Running(Option<Child>);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(Some(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        ))
    }

    fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    fn signal(mut self, signal: Signal) -> Self {
        kill_process(Pid::from_child(self.child()), signal).unwrap();
        self
    }

    fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn is_alive(id: &str) -> bool {
    if Path::new("/proc/self").exists() {
        // Nothing reaps the dead in some containers.
        return fs::read_to_string(format!("/proc/{id}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z"));
    }
    rustix::process::test_kill_process(Pid::from_raw(id.parse().unwrap()).unwrap()).is_ok()
}

/// Whether a test can mount file systems that only its own processes see.
fn can_mount() -> bool {
    can_unshare(&["-rm", "mount", "-t", "tmpfs", "none", "/tmp"])
}

fn can_unshare(arguments: &[&str]) -> bool {
    have("unshare")
        && (Ran::of(Command::new("unshare").args(arguments)).status == Some(0)
            || left_out("support for namespaces"))
}

/// The sum of a field over the tested commits.
fn total(result: &Value, field: &str) -> u64 {
    let commits = result["commits"].as_array().unwrap().iter();
    commits.map(|commit| commit[field].as_u64().unwrap()).sum()
}
