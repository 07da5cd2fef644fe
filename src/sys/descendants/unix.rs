//! Descendants on Unix.
//!
//! A process group is not enough, since `setsid` and GNU `timeout` leave it. So each command also
//! gets a variable that marks it, which its descendants inherit.

use std::collections::HashSet;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

use super::process_table::{Process, own_session, processes};
use crate::sys::process::{self, Usage};

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// A shell that cleans up if this process is killed. It reads the id of each command's process
/// group. Its input ends when this process does, and unless the last line was `done` it then runs
/// one of the two scripts below.
const WATCHDOG: &str = r#"
trap '' INT TERM HUP
group=
while read -r line; do group=$line; done
[ "$group" = done ] && exit"#;

/// Kills the group and, where /proc shows our own processes, all that carries the mark.
const KILL_ALL: &str = r#"
[ -z "$group" ] || kill -s KILL -- "-$group"
read -r self rest </proc/self/stat && [ "$self" = $$ ] || exit
for file in $(grep -ls "$1=" /proc/[0-9]*/environ); do
    file=${file%/*}
    kill -s KILL "${file#/proc/}"
done"#;

/// A worker leaves by itself when its input ends. A launcher that still waits in a queue must be
/// asked to, and needs to live long enough to withdraw its job.
const ASK_GROUP: &str = r#"
for second in 1 2 3; do
    kill -s 0 -- "-$group" || exit
    sleep 1
done
kill -s TERM -- "-$group"
kill -s CONT -- "-$group""#;

/// Ends every process that is still there when it is dropped.
pub struct Descendants {
    variable: String,
    commands: u64,
    /// The process group of the last command, which has that command's id.
    group: Option<Pid>,
    watchdog: Child,
    to_watchdog: Option<PipeWriter>,
}

impl Descendants {
    pub fn new() -> Result<Self> {
        Self::watched_by(KILL_ALL)
    }

    /// For a launcher, which is asked to leave and not killed if this process dies.
    pub fn of_launcher() -> Result<Self> {
        Self::watched_by(ASK_GROUP)
    }

    fn watched_by(cleanup: &str) -> Result<Self> {
        let script = format!("{WATCHDOG}{cleanup}");
        let variable = format!("{}{:X}", start_of_marks(), fastrand::u32(..));
        let (input, to_watchdog) = process::pipe()?;
        let watchdog = process::spawn(
            Command::new(process::shell())
                .args(["-c", &script, "culprit-watchdog", &variable])
                .current_dir("/")
                .stdin(input)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0),
        );
        Ok(Self {
            variable,
            commands: 0,
            group: None,
            watchdog: watchdog.context("cannot start /bin/sh")?,
            to_watchdog: Some(to_watchdog),
        })
    }

    /// Starts a command in a process group of its own, which the terminal's Ctrl-C does not reach.
    pub fn start(&mut self, mut command: Command) -> io::Result<Running> {
        self.commands += 1;
        command.env(&self.variable, format!("{}.", self.commands));
        #[cfg(target_os = "linux")]
        keep_memory_apart(&mut command);
        let child = process::spawn(command.process_group(0))?;
        self.group = Some(Pid::from_child(&child));
        self.tell_watchdog(&child.id().to_string());
        Ok(Running(child))
    }

    /// The system stops a background process that touches the terminal, as a password prompt does.
    pub fn waits_for_terminal(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = self
            .group
            .and_then(|child| waitid(WaitId::Pid(child), options).ok()?);
        let signal = status.and_then(|status| status.stopping_signal());
        matches!(signal, Some(libc::SIGTTIN | libc::SIGTTOU))
    }

    /// Ends the last command with all that it started.
    pub fn end_command(&self) {
        let Some(group) = self.group else { return };
        end(self.is_of_command(group));
        end_unlisted(group);
    }

    /// The processor time that the last command has used with all that it started, if it is known.
    pub fn processor_time(&self) -> Option<Duration> {
        let mut own = processes();
        own.retain(self.is_of_command(self.group?));
        let ticks = own.iter().filter_map(Process::ticks).reduce(|a, b| a + b)?;
        Some(Duration::from_millis(10 * ticks))
    }

    /// Whether the last command is running a compiler.
    pub fn is_compiling(&self) -> bool {
        self.group
            .is_some_and(|it| has_compiler(self.is_of_command(it)))
    }

    /// Whether a command of any worker of this process is.
    pub fn any_is_compiling() -> bool {
        has_compiler(|process| process.carries(&start_of_marks()))
    }

    fn is_of_command(&self, group: Pid) -> impl Fn(&Process) -> bool {
        let mark = format!("{}={}.", self.variable, self.commands);
        move |process| process.id == group || process.group == Some(group) || process.carries(&mark)
    }

    /// Ends what the last command left in its process group.
    pub fn end_group(&self) {
        let Some(group) = self.group else { return };
        if rustix::process::test_kill_process_group(group).is_ok() {
            end(|process| process.group == Some(group));
            end_unlisted(group);
        }
    }

    /// Call this when the last command is over, since its id may then go to another process.
    pub fn forget_command(&mut self) {
        self.group = None;
        self.tell_watchdog("");
    }

    /// Ends all that belongs to the checkout at `root`. A daemon that has both detached itself and
    /// left the checkout, as those of Gradle and sccache do, may be serving other workers too.
    pub fn end_all_in(&self, root: &Path) {
        if self.commands > 0 {
            let mark = format!("{}=", self.variable);
            let session = own_session();
            end(|process| {
                process.carries(&mark) && (process.session == session || process.works_in(root))
            });
        }
    }

    fn tell_watchdog(&mut self, line: &str) {
        if let Some(pipe) = &mut self.to_watchdog {
            // Without its watchdog a run is still sound.
            let _ = pipe.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        if self.commands > 0 {
            let mark = format!("{}=", self.variable);
            end(|process| process.carries(&mark));
        }
        self.tell_watchdog("done");
        self.to_watchdog = None;
        let _ = self.watchdog.wait();
    }
}

fn start_of_marks() -> String {
    format!("CULPRIT_FAMILY_{:X}_", std::process::id())
}

fn has_compiler(is_ours: impl Fn(&Process) -> bool) -> bool {
    processes().iter().any(|it| it.compiles() && is_ours(it))
}

/// A command that has been started.
pub struct Running(Child);

impl Running {
    #[expect(unsafe_code, reason = "std does not tell what a child has used")]
    pub fn wait(self) -> io::Result<(ExitStatus, Usage)> {
        let mut status = 0;
        // SAFETY: zeros are a valid `rusage`, and the call writes only to it and to `status`.
        let used = unsafe {
            let mut used: libc::rusage = std::mem::zeroed();
            while libc::wait4(self.0.id() as i32, &mut status, 0, &mut used) < 0 {
                let error = io::Error::last_os_error();
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
            used
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        let usage = Usage {
            cpu_seconds: seconds(used.ru_utime) + seconds(used.ru_stime),
            peak_bytes: used.ru_maxrss as u64 * unit,
        };
        Ok((ExitStatus::from_raw(status), usage))
    }
}

/// Linux counts what a child held before `exec` in its peak memory. A spawned child shares our
/// memory until then, and would report our own peak. A hook makes std fork it instead.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "std has no other way to ask for a fork")]
fn keep_memory_apart(command: &mut Command) {
    // SAFETY: the hook does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
}

/// Where processes cannot be listed, their group can still be killed.
fn end_unlisted(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
}

/// Ends the chosen processes and their descendants: SIGTERM, then SIGKILL.
fn end(chosen: impl Fn(&Process) -> bool) {
    let start = Instant::now();
    let mut asked = HashSet::new();
    let mut pause = Duration::from_millis(1);
    // A process that is stuck in the kernel cannot be ended, and is not waited for.
    while start.elapsed() < 2 * GRACE {
        let table = processes();
        let is_target = |process: &&Process| asked.contains(&process.id) || chosen(process);
        let mut targets: HashSet<Pid> = table.iter().filter(is_target).map(|p| p.id).collect();
        if targets.is_empty() {
            return;
        }
        let mut known = 0;
        while known < targets.len() {
            known = targets.len();
            for process in &table {
                if process.parent.is_some_and(|it| targets.contains(&it)) {
                    targets.insert(process.id);
                }
            }
        }
        let signals: &[Signal] = if asked.is_empty() {
            // All are stopped first, or a shell could see its child die and run its next command.
            &[Signal::STOP, Signal::TERM, Signal::CONT]
        } else if start.elapsed() >= GRACE {
            &[Signal::STOP, Signal::KILL]
        } else {
            &[]
        };
        for &signal in signals {
            for &id in &targets {
                let _ = kill_process(id, signal);
            }
        }
        asked = targets;
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_millis(50));
    }
}
