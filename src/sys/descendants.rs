//! Finding and ending the processes that one worker's commands have started.
//!
//! A process group is not enough, since `setsid` and GNU `timeout` leave it. So each command also
//! gets a variable that marks it, which its descendants inherit.

use std::collections::HashSet;
use std::io::{PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::process_table::{Process, own_session, processes};

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// Is told the running process group, line by line. Its input ends when this process does, even
/// by SIGKILL; unless it was dismissed, it then goes on to one of the scripts below.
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
    watchdog: duct::Handle,
    to_watchdog: Option<PipeWriter>,
}

impl Descendants {
    pub fn new() -> Result<Self> {
        Self::watched_by(KILL_ALL)
    }

    pub fn of_launcher() -> Result<Self> {
        Self::watched_by(ASK_GROUP)
    }

    fn watched_by(last_act: &str) -> Result<Self> {
        let script = format!("{WATCHDOG}{last_act}");
        let variable = format!(
            "CULPRIT_FAMILY_{:X}_{:X}",
            std::process::id(),
            fastrand::u32(..)
        );
        let (input, to_watchdog) = std::io::pipe()?;
        let watchdog = duct::cmd!("/bin/sh", "-c", script, "culprit-watchdog", &variable)
            .dir("/")
            .stdin_file(input)
            .stdout_null()
            .stderr_null()
            .unchecked()
            .before_spawn(own_group)
            .start()
            .context("cannot start /bin/sh")?;
        Ok(Self {
            variable,
            commands: 0,
            watchdog,
            to_watchdog: Some(to_watchdog),
        })
    }

    /// The variable that marks the next command, and its value.
    pub fn next_mark(&mut self) -> (&str, String) {
        self.commands += 1;
        (&self.variable, format!("{}.", self.commands))
    }

    /// Names the process group that is running now.
    pub fn watch(&mut self, group: Option<Pid>) {
        self.tell_watchdog(&group.map_or(String::new(), |group| group.as_raw_pid().to_string()));
    }

    /// Ends the last command, whose process group is `group`, with all that it started.
    pub fn end_command(&self, group: Pid) {
        let mark = format!("{}={}.", self.variable, self.commands);
        end(|process| process.group == Some(group) || process.carries(&mark));
        end_unlisted(group);
    }

    /// Ends what the last command left in its process group.
    pub fn end_group(&self, group: Pid) {
        if rustix::process::test_kill_process_group(group).is_ok() {
            end(|process| process.group == Some(group));
            end_unlisted(group);
        }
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

/// Keeps the terminal's Ctrl-C from reaching the child, and lets it be ended with its children.
pub fn own_group(command: &mut std::process::Command) -> std::io::Result<()> {
    command.process_group(0);
    Ok(())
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
        let is_doomed = |process: &&Process| asked.contains(&process.id) || chosen(process);
        let mut doomed: HashSet<Pid> = table.iter().filter(is_doomed).map(|p| p.id).collect();
        if doomed.is_empty() {
            return;
        }
        let mut known = 0;
        while known < doomed.len() {
            known = doomed.len();
            for process in &table {
                if process
                    .parent
                    .is_some_and(|parent| doomed.contains(&parent))
                {
                    doomed.insert(process.id);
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
            for &id in &doomed {
                let _ = kill_process(id, signal);
            }
        }
        asked = doomed;
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_millis(50));
    }
}
