//! Running one command to its end: process group, output, deadline.

use std::ffi::OsString;
use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::log::Log;
use super::{End, Ran};
use crate::sys::descendants::{Descendants, own_group};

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
    /// Ends the command once it is not 0.
    pub stop: &'a AtomicUsize,
    /// Whether what the command leaves in the background may stay.
    pub keep_children: bool,
}

impl Launch<'_> {
    pub fn run(&self, descendants: &mut Descendants, mut log: Log) -> Result<Ran> {
        let start = Instant::now();
        let (end, seconds) = match self.spawn(descendants) {
            _ if self.words.is_empty() => bail!("no command was given"),
            Ok((child, output)) => self.attend(&child, output, descendants, &mut log)?,
            Err(error) => {
                let (status, reason) = self.why_not_started(error)?;
                log.append(format!("{reason}\n").as_bytes())?;
                (
                    End::NotStarted { status, reason },
                    start.elapsed().as_secs_f64(),
                )
            }
        };
        let (output, matched) = log.finish()?;
        Ok(Ran {
            end: if self.was_stopped(&end) {
                End::Stopped
            } else {
                end
            },
            output,
            matched,
            seconds,
        })
    }

    fn stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed) != 0
    }

    /// A cancelled job signals all its processes, and the command may get its signal before we do.
    fn was_stopped(&self, end: &End) -> bool {
        let from_outside = [Signal::HUP, Signal::INT, Signal::KILL, Signal::TERM];
        let statuses = from_outside.map(|signal| Some(128 + signal.as_raw()));
        let patience = if statuses.contains(&end.status()) {
            5 * TICK
        } else {
            Duration::ZERO
        };
        let start = Instant::now();
        while !self.stopping() && start.elapsed() < patience {
            std::thread::sleep(TICK / 5);
        }
        self.stopping()
    }

    /// Left to itself, duct would resolve a relative program against our folder, not the child's.
    fn program(&self) -> Option<PathBuf> {
        let name = self.words.first()?;
        if name.contains('/') {
            return Some(self.dir.join(name));
        }
        let search_path = match self.env.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, value)) => value.clone(),
            None => std::env::var_os("PATH"),
        };
        std::env::split_paths(&search_path.unwrap_or("/usr/bin:/bin".into()))
            .map(|folder| self.dir.join(folder).join(name))
            .find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
    }

    fn spawn(&self, descendants: &mut Descendants) -> io::Result<(duct::Handle, PipeReader)> {
        let program = self.program().ok_or(ErrorKind::NotFound)?;
        let (reader, writer) = io::pipe()?;
        let (variable, mark) = descendants.next_mark();
        let start = |command: duct::Expression| {
            // duct lets the innermost setting win.
            let command =
                self.env
                    .iter()
                    .rev()
                    .fold(command, |command, (name, value)| match value {
                        Some(value) => command.env(name, value),
                        None => command.env_remove(name),
                    });
            command
                .env(variable, &mark)
                .env("PWD", self.dir)
                .dir(self.dir)
                .stdin_null()
                .stderr_to_stdout()
                .stdout_file(writer.try_clone()?)
                .unchecked()
                .before_spawn(own_group)
                .start()
        };
        let name = self.words[0].clone();
        let direct = duct::cmd(&program, &self.words[1..]).before_spawn(move |command| {
            command.arg0(&name);
            Ok(())
        });
        let mut started = start(direct.clone());
        for _ in 0..20 {
            match started.as_ref().err().and_then(Errno::from_io_error) {
                // A script that was just written can still be open in another worker's fork.
                Some(Errno::TXTBSY) => {
                    std::thread::sleep(TICK);
                    started = start(direct.clone());
                }
                // As in a shell, a script without a `#!` line is a shell script.
                Some(Errno::NOEXEC) => {
                    let through_shell = ["-c", "exec \"$0\" \"$@\""].map(String::from);
                    started = start(duct::cmd("/bin/sh", through_shell.iter().chain(self.words)));
                }
                _ => break,
            }
        }
        Ok((started?, reader))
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
        child: &duct::Handle,
        pipe: PipeReader,
        descendants: &mut Descendants,
        log: &mut Log,
    ) -> Result<(End, f64)> {
        let mut start = Instant::now();
        let group = Pid::from_raw(child.pids()[0] as i32).context("a child has no process id")?;
        descendants.watch(Some(group));
        let mut output = Output {
            pipe: Some(pipe),
            log,
        };
        let result = std::thread::scope(|scope| {
            let cut_short = io::pipe()
                .map_err(Into::into)
                .and_then(|(exited, closed_on_exit)| {
                    scope.spawn(move || {
                        let _ = child.wait();
                        drop(closed_on_exit);
                    });
                    self.follow(&mut output, &exited, group, &mut start)
                });
            let seconds = start.elapsed().as_secs_f64();
            if !matches!(cut_short, Ok(None)) {
                // A process that is told to end may print why it hung, and must not block on that.
                let ending = scope.spawn(|| descendants.end_command(group));
                while !ending.is_finished() {
                    if output.pipe.is_none() || output.copy(None, TICK / 10).is_err() {
                        std::thread::sleep(TICK / 10);
                    }
                }
                let _ = child.kill();
            }
            anyhow::Ok((cut_short?, seconds))
        });
        let lingered = output.linger();
        if !self.keep_children {
            descendants.end_group(group);
        }
        descendants.watch(None);
        let (cut_short, seconds) = result?;
        lingered?;
        let status = child.wait()?.status;
        let end = cut_short.unwrap_or(match status.signal() {
            Some(signal) => End::Killed { signal },
            None => End::Exited(status.code().unwrap_or(255)),
        });
        Ok((end, seconds))
    }

    /// Returns when the child has exited, or with the reason why it must be ended. Moves `start`
    /// past any time that we were suspended, since the child may have waited for us to read.
    fn follow(
        &self,
        output: &mut Output,
        exited: &PipeReader,
        child: Pid,
        start: &mut Instant,
    ) -> Result<Option<End>> {
        loop {
            let left = self
                .timeout
                .map(|limit| limit.saturating_sub(start.elapsed()));
            let waiting = Instant::now();
            let woken = output.copy(Some(exited), left.map_or(TICK, |left| left.min(TICK)))?;
            if waiting.elapsed() > SUSPENSION {
                *start += waiting.elapsed();
            }
            match woken {
                Woken::Exit => return Ok(None),
                _ if self.stopping() => return Ok(Some(End::Stopped)),
                _ if left == Some(Duration::ZERO) => return Ok(Some(End::TimedOut)),
                Woken::Silence if waits_for_terminal(child) => bail!(
                    "`{}` waits for the terminal, which it cannot have. Make it run without asking \
                     anything, or judge the commits by hand with `git culprit start`",
                    shell_words::join(self.words)
                ),
                _ => {}
            }
        }
    }
}

/// The system stops a background process group that touches the terminal, as a password prompt does.
pub fn waits_for_terminal(child: Pid) -> bool {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let status = waitid(WaitId::Pid(child), options).ok().flatten();
    let signal = status.and_then(|status| status.stopping_signal());
    signal == Some(Signal::TTIN.as_raw()) || signal == Some(Signal::TTOU.as_raw())
}

#[derive(PartialEq)]
enum Woken {
    Output,
    Exit,
    Silence,
}

struct Output<'a, 'b> {
    /// `None` once every process has closed it.
    pipe: Option<PipeReader>,
    log: &'a mut Log<'b>,
}

impl Output<'_, '_> {
    /// Waits for output, which it logs, or for `exited` to close.
    fn copy(&mut self, exited: Option<&PipeReader>, patience: Duration) -> Result<Woken> {
        let pipes = exited.into_iter().chain(&self.pipe);
        let mut polled: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        let ready = loop {
            match poll(&mut polled, Some(&Timespec::try_from(patience)?)) {
                Err(Errno::INTR) => {}
                ready => break ready?,
            }
        };
        if ready == 0 {
            return Ok(Woken::Silence);
        }
        if exited.is_some() && !polled[0].revents().is_empty() {
            return Ok(Woken::Exit);
        }
        let mut buffer = [0; 1 << 16];
        match self
            .pipe
            .as_ref()
            .map_or(Ok(0), |mut pipe| pipe.read(&mut buffer))?
        {
            0 => self.pipe = None,
            length => self.log.append(&buffer[..length])?,
        }
        Ok(Woken::Output)
    }

    fn linger(mut self) -> Result<()> {
        let start = Instant::now();
        while self.pipe.is_some() && self.copy(None, LINGER)? == Woken::Output {
            if start.elapsed() > 10 * LINGER {
                break;
            }
        }
        if let Some(mut pipe) = self.pipe {
            // A daemon that still holds the pipe would die of SIGPIPE if nobody read it.
            std::thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
        Ok(())
    }
}
