//! Running one command to its end: process group, output, deadline.

use std::ffi::OsString;
use std::io::{self, ErrorKind, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::log::Log;
use super::ran::{End, Ran};
use super::stall::{Patience, StallWatch};
use crate::sys::descendants::{Descendants, Running};
use crate::sys::process::{self, Usage};
use crate::sys::signals;

/// How often a running command's stop signal is looked at. Its end is noticed at once.
const TICK: Duration = Duration::from_millis(50);

/// Output can outlast a command, as with `exec > >(tee log)`. It is read until it has paused for
/// this long, and for ten times as long at most.
const LINGER: Duration = Duration::from_millis(100);

/// A wait of one tick that lasts this long means that we were suspended, as by Ctrl-Z.
const SUSPENSION: Duration = Duration::from_secs(1);

/// Variables to set, or with `None` to remove. Later ones win.
pub type Environment = Vec<(String, Option<OsString>)>;

pub struct Launch<'a> {
    pub words: &'a [String],
    pub dir: &'a Path,
    pub env: &'a Environment,
    pub timeout: Option<Duration>,
    /// A command that outlasts this times out too.
    pub patience: Patience,
    /// Ends the command once it is not 0.
    pub stop: &'a AtomicUsize,
    /// Whether what the command leaves in the background may stay.
    pub keep_children: bool,
}

impl Launch<'_> {
    pub fn run(&self, descendants: &mut Descendants, mut log: Log) -> Result<Ran> {
        ensure!(!self.words.is_empty(), "no command was given");
        tracing::debug!(command = ?self.words, dir = ?self.dir, "start");
        log.mask(self.env);
        let mut stall = StallWatch::new(self.patience);
        let ending = match self.spawn(descendants) {
            Ok(spawned) => self.attend(spawned, descendants, &mut log, &mut stall),
            Err(error) => {
                let (status, reason) = self.why_not_started(error)?;
                log.append(format!("{reason}\n").as_bytes())?;
                let end = End::NotStarted { status, reason };
                Ok(Ending::unmeasured(end, Instant::now()))
            }
        };
        let finished = log.finish();
        let (ending, (output, matched)) = (ending?, finished?);
        tracing::debug!(end = ?ending.end, seconds = ending.seconds, "end");
        Ok(Ran {
            end: if self.was_stopped(&ending.end) {
                End::Stopped
            } else {
                ending.end
            },
            output,
            matched,
            seconds: ending.seconds,
            longest_silence: stall.longest_silence,
            usage: ending.usage,
        })
    }

    fn stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed) != 0
    }

    /// A cancelled job signals all its processes, and the command may get its signal before we do.
    fn was_stopped(&self, end: &End) -> bool {
        let statuses = signals::FROM_OUTSIDE.map(|signal| Some(128 + signal));
        let patience = if statuses.contains(&end.status()) {
            5 * TICK
        } else {
            Duration::ZERO
        };
        let start = Instant::now();
        while !self.stopping() && start.elapsed() < patience {
            sleep(TICK / 5);
        }
        self.stopping()
    }

    /// Looks in the command's folder and PATH, which are not ours.
    fn program(&self) -> Option<PathBuf> {
        let search_path = match self.env.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, value)) => value.clone(),
            None => std::env::var_os("PATH"),
        };
        let search_path = search_path.unwrap_or("/usr/bin:/bin".into());
        process::find_program(&self.words[0], self.dir, &search_path)
    }

    /// Returns the child, its output, and when it was started.
    fn spawn(&self, descendants: &mut Descendants) -> io::Result<(Running, PipeReader, Instant)> {
        let program = self.program().ok_or(ErrorKind::NotFound)?;
        let (reader, writer) = process::pipe()?;
        let mut start = |mut command: Command, arguments: &[String]| {
            for (name, value) in self.env {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            command.args(arguments).stdin(Stdio::null());
            command.current_dir(self.dir).env("PWD", self.dir);
            command.stdout(writer.try_clone()?);
            command.stderr(writer.try_clone()?);
            let now = Instant::now();
            descendants.start(command).map(|child| (child, now))
        };
        let mut retries = 0..20;
        let started = loop {
            let direct = process::command_called(&program, &self.words[0]);
            match start(direct, &self.words[1..]) {
                // A script that was just written can still be open in another worker's fork.
                Err(error)
                    if error.kind() == ErrorKind::ExecutableFileBusy
                        && retries.next().is_some() =>
                {
                    sleep(TICK);
                }
                Err(error) if process::needs_shell(&error) => {
                    let mut shell = Command::new(process::shell());
                    shell.args(["-c", "exec \"$0\" \"$@\""]);
                    break start(shell, self.words);
                }
                started => break started,
            }
        };
        started.map(|(child, time)| (child, reader, time))
    }

    /// Fails if the fault lies with the machine, such as a lack of memory, and not the program.
    fn why_not_started(&self, error: io::Error) -> Result<(i32, String)> {
        let name = &self.words[0];
        let exists = self.program().is_some_and(|path| path.exists());
        let (status, why) = match error.kind() {
            ErrorKind::NotFound if exists => (
                127,
                "the interpreter in its #! line was not found (does the line end in CRLF?)",
            ),
            ErrorKind::NotFound | ErrorKind::NotADirectory => (127, "not found"),
            ErrorKind::PermissionDenied => (126, "not executable (try chmod +x)"),
            _ => return Err(error).with_context(|| format!("cannot start {name}")),
        };
        Ok((status, format!("{name}: {why}")))
    }

    /// Logs the child's output until it has ended, and ends what it must not leave behind.
    fn attend(
        &self,
        (child, pipe, start): (Running, PipeReader, Instant),
        descendants: &mut Descendants,
        log: &mut Log,
        stall: &mut StallWatch,
    ) -> Result<Ending> {
        let mut watched = Watched::new(child, pipe, log)
            .inspect_err(|_| descendants.end_command())
            .context("cannot start a thread")?;
        let ending = self.follow(&mut watched, descendants, start, stall);
        if watched.exit.is_none() {
            // A process that is told to end may print why it hung, and must not block on that.
            thread::scope(|scope| {
                let killer = scope.spawn(|| descendants.end_command());
                while !killer.is_finished() {
                    let _ = watched.next(TICK / 10);
                }
            });
        }
        let lingered = watched.linger();
        if !self.keep_children {
            descendants.end_group();
        }
        descendants.forget_command();
        ending.and_then(|ending| lingered.map(|()| ending))
    }

    /// Returns when the child has exited, or with the reason why it must be ended.
    fn follow(
        &self,
        watched: &mut Watched,
        descendants: &Descendants,
        mut start: Instant,
        stall: &mut StallWatch,
    ) -> Result<Ending> {
        loop {
            let left = self
                .timeout
                .map(|limit| limit.saturating_sub(start.elapsed()));
            let waiting = Instant::now();
            let is_silent = !watched.next(left.map_or(TICK, |left| left.min(TICK)))?;
            // The child may have waited for us to read, so a suspension is not its time.
            let was_suspended = waiting.elapsed() > SUSPENSION;
            if was_suspended {
                start += waiting.elapsed();
            }
            if was_suspended || !is_silent {
                stall.restart();
            }
            let is_stuck = stall.is_stuck(descendants);
            if let Some((status, usage, time)) = watched.exit {
                return Ok(Ending {
                    end: match process::ending_signal(status) {
                        Some(signal) => End::Killed { signal },
                        None => End::Exited(status.code().unwrap_or(255)),
                    },
                    seconds: time.saturating_duration_since(start).as_secs_f64(),
                    usage,
                });
            } else if self.stopping() {
                return Ok(Ending::unmeasured(End::Stopped, start));
            } else if left == Some(Duration::ZERO) || is_stuck {
                return Ok(Ending::unmeasured(End::TimedOut, start));
            } else if is_silent && descendants.waits_for_terminal() {
                bail!(
                    "`{}` waits for the terminal, which it cannot have. Make it run without asking \
                     anything, or judge the commits by hand with `git culprit start`",
                    shell_words::join(self.words)
                );
            }
        }
    }
}

struct Ending {
    end: End,
    seconds: f64,
    usage: Usage,
}

impl Ending {
    fn unmeasured(end: End, start: Instant) -> Self {
        Self {
            end,
            seconds: start.elapsed().as_secs_f64(),
            usage: Usage::default(),
        }
    }
}

enum ProcessEvent {
    Output(Vec<u8>),
    /// Every process has closed the pipe.
    Closed,
    Exit(io::Result<(ExitStatus, Usage)>, Instant),
}

/// A child whose output and exit arrive as events, from a thread for each.
struct Watched<'a, 'b> {
    events: Receiver<ProcessEvent>,
    log: &'a mut Log<'b>,
    is_closed: bool,
    exit: Option<(ExitStatus, Usage, Instant)>,
}

impl<'a, 'b> Watched<'a, 'b> {
    fn new(child: Running, mut pipe: PipeReader, log: &'a mut Log<'b>) -> io::Result<Self> {
        let (exit, events) = sync_channel(4);
        let output = exit.clone();
        thread::Builder::new()
            .spawn(move || exit.send(ProcessEvent::Exit(child.wait(), Instant::now())))?;
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 1 << 16];
            loop {
                match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => break output.send(ProcessEvent::Closed),
                    // Reading goes on after the run, or a daemon that holds the pipe gets SIGPIPE.
                    Ok(length) => drop(output.send(ProcessEvent::Output(buffer[..length].into()))),
                }
            }
        })?;
        Ok(Self {
            events,
            log,
            is_closed: false,
            exit: None,
        })
    }

    /// Handles the next event, and returns whether one came in time.
    fn next(&mut self, patience: Duration) -> Result<bool> {
        match self.events.recv_timeout(patience) {
            Ok(ProcessEvent::Output(bytes)) => self.log.append(&bytes)?,
            Ok(ProcessEvent::Closed) => self.is_closed = true,
            Ok(ProcessEvent::Exit(exit, time)) => {
                let (status, usage) = exit.context("cannot wait for the command")?;
                self.exit = Some((status, usage, time));
            }
            Err(RecvTimeoutError::Timeout) => return Ok(false),
            Err(RecvTimeoutError::Disconnected) => {
                sleep(patience);
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn linger(&mut self) -> Result<()> {
        let start = Instant::now();
        while !self.is_closed && start.elapsed() < 10 * LINGER && self.next(LINGER)? {}
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn ran(script: &str) -> Ran {
        ran_with(script, Patience::default())
    }

    fn ran_with(script: &str, patience: Patience) -> Ran {
        let folder = tempfile::tempdir().unwrap();
        let launch = Launch {
            words: &["sh", "-c", script].map(String::from),
            dir: folder.path(),
            env: &Vec::new(),
            timeout: None,
            patience,
            stop: &AtomicUsize::new(0),
            keep_children: false,
        };
        let log = Log::create(&folder.path().join("log"), None).unwrap();
        launch.run(&mut Descendants::new().unwrap(), log).unwrap()
    }

    #[test]
    fn only_a_command_that_neither_prints_nor_computes_is_stuck_soon() {
        // Processor time is read from there.
        if !Path::new("/proc/self/stat").exists() {
            return;
        }
        let (idle, busy) = (Some(Duration::from_secs(2)), None);
        let end = |script| ran_with(script, Patience { idle, busy }).end;
        assert_eq!(end("echo begun; sleep 600"), End::TimedOut);
        let computes = "timeout 4 sh -c 'while :; do :; done'; exit 3";
        assert_eq!(end(computes), End::Exited(3));
        let prints = "for n in $(seq 20); do echo $n; sleep 0.2; done";
        assert_eq!(end(prints), End::Exited(0));
    }

    #[test]
    fn an_endless_loop_is_ended_with_no_limit_of_its_own() {
        let (idle, busy) = (Some(Duration::from_millis(400)), None);
        let spins = ran_with("while :; do :; done", Patience { idle, busy });
        assert!(spins.end == End::TimedOut && Some(spins.longest_silence) >= idle);
    }

    #[test]
    fn a_limit_on_silence_ends_a_command_that_computes_and_spares_one_that_prints() {
        let (idle, busy) = (None, Some(Duration::from_secs(2)));
        let spins = ran_with("echo begun; while :; do :; done", Patience { idle, busy });
        assert!(spins.end == End::TimedOut && Some(spins.longest_silence) >= busy);
        let prints = "for n in $(seq 15); do echo $n; sleep 0.2; done";
        assert!(ran_with(prints, Patience { idle, busy }).succeeded());
    }

    #[test]
    fn a_compiler_may_be_silent_far_longer() {
        // A script goes by its own name only there.
        if !Path::new("/proc/self/comm").exists() {
            return;
        }
        let (idle, busy) = (None, Some(Duration::from_secs(3)));
        let end = |name| {
            let script = format!("printf '#!/bin/sh\nsleep 5' >{name}; chmod +x {name}; ./{name}");
            ran_with(&script, Patience { idle, busy }).end
        };
        assert_eq!(end("rustc"), End::Exited(0));
        assert_eq!(end("rustcheck"), End::TimedOut);
    }

    #[test]
    fn usage_counts_the_children_of_this_command_and_no_other() {
        const BLOCK: u64 = 512 << 20;
        let hungry = ran(&format!(
            "dd if=/dev/zero of=/dev/null bs={BLOCK} count=1; exit 3"
        ));
        let idle = ran("sleep 0.2");
        assert_eq!(hungry.end, End::Exited(3));
        assert!(hungry.usage.peak_bytes >= BLOCK && idle.usage.peak_bytes < BLOCK);
        assert!(hungry.usage.cpu_seconds > idle.usage.cpu_seconds);
        assert!(idle.seconds >= 0.2);
    }
}
