//! A long-lived child that is talked to through pipes: the launcher of a worker.

use std::io::{PipeReader, PipeWriter, pipe};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Pid;

use super::process::waits_for_terminal;
use crate::sys::descendants::{Descendants, own_group};

/// Ends the child's process group when dropped, and when this process is killed.
pub struct Service {
    child: duct::Handle,
    group: Pid,
    descendants: Descendants,
}

pub struct Pipes {
    pub input: PipeWriter,
    pub output: PipeReader,
    pub errors: PipeReader,
}

impl Service {
    /// Runs the shell command `prefix` with `words` appended, and without the variables `unset`.
    pub fn start(prefix: &str, words: &[&str], unset: &[&str]) -> Result<(Self, Pipes)> {
        let mut descendants = Descendants::of_launcher()?;
        let ((stdin, input), (output, stdout), (errors, stderr)) = (pipe()?, pipe()?, pipe()?);
        let line = format!("{} \"$@\"", prefix.trim_end());
        let command = duct::cmd("/bin/sh", ["-c", &line, "sh"].iter().chain(words));
        let child = (unset
            .iter()
            .fold(command, |command, name| command.env_remove(name)))
        .stdin_file(stdin)
        .stdout_file(stdout)
        .stderr_file(stderr)
        .unchecked()
        .before_spawn(own_group)
        .start()
        .context("cannot start /bin/sh")?;
        let group = Pid::from_raw(child.pids()[0] as i32).context("a child has no process id")?;
        descendants.watch(Some(group));
        Ok((
            Self {
                child,
                group,
                descendants,
            },
            Pipes {
                input,
                output,
                errors,
            },
        ))
    }

    /// How the child ended, if it does within `patience`.
    pub fn wait(&self, patience: Duration) -> Option<std::process::ExitStatus> {
        Some(self.child.wait_timeout(patience).ok()??.status)
    }

    pub fn waits_for_terminal(&self) -> bool {
        waits_for_terminal(self.group)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.descendants.end_group(self.group);
    }
}
