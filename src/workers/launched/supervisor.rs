//! Keeps one launched worker going: launches it, passes trials and results, and starts it again.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::connection::{Connection, programs_to_try};
use super::protocol::{PROTOCOL, Payload, ToDriver, ToWorker, VERSION};
use crate::probe::Trial;
use crate::repo::Repo;
use crate::repo::transfer::KnownCommits;
use crate::sys::files::FileCopy;
use crate::workers::pool::WorkerEvent;
use crate::workers::trial_runner::TrialError;

/// A worker that is lost this many more times, with no run finished in between, is given up.
const RESTARTS: u32 = 3;

/// How long a worker has to end its probe and leave, before its launcher is ended.
const TIME_TO_LEAVE: Duration = Duration::from_secs(6);

/// sshd turns connections away when more than ten are being set up.
const LAUNCH_INTERVAL: Duration = Duration::from_millis(40);

const PACK_PART: u64 = 256 << 10;

/// How to start workers, and what to give them.
pub struct LaunchSpec {
    pub launchers: Vec<String>,
    /// `None` for this program's own path.
    pub program: Option<String>,
    pub payload: Payload,
    pub repo: Option<Repo>,
}

pub enum SupervisorInput {
    /// `losses` is how many of this worker's losses the driver knew of.
    Trial {
        trial: Trial,
        losses: u32,
    },
    /// From launch number `launch`: a message, or `None` at the end of its output.
    Heard {
        launch: u32,
        message: Option<Result<ToDriver>>,
    },
    /// A commit could not be sent.
    Refused {
        launch: u32,
        error: anyhow::Error,
    },
    Wake,
}

/// Why a launch ended.
enum LaunchEnd {
    Closing,
    Lost(String),
    /// Launching again would end the same way.
    Permanent(String),
    ProgramNotFound(String),
}

pub struct Supervisor {
    worker: usize,
    spec: Arc<LaunchSpec>,
    report: Sender<WorkerEvent>,
    closing: Arc<AtomicBool>,
    inputs: Receiver<SupervisorInput>,
    to_self: Sender<SupervisorInput>,
    launch: u32,
    losses: u32,
    restarts_left: u32,
    /// Where the worker runs, once it has said so.
    machine: Option<String>,
    running: Option<u64>,
}

impl Supervisor {
    pub fn new(
        worker: usize,
        spec: Arc<LaunchSpec>,
        report: Sender<WorkerEvent>,
        closing: Arc<AtomicBool>,
    ) -> (Self, Sender<SupervisorInput>) {
        let (to_self, inputs) = channel();
        let supervisor = Self {
            worker,
            spec,
            report,
            closing,
            inputs,
            to_self: to_self.clone(),
            launch: 0,
            losses: 0,
            restarts_left: RESTARTS,
            machine: None,
            running: None,
        };
        (supervisor, to_self)
    }

    pub fn run(mut self) {
        let mut programs = programs_to_try(self.spec.program.as_deref());
        let mut pause = LAUNCH_INTERVAL * (self.worker / self.spec.launchers.len()) as u32;
        let mut first_failure = None;
        while self.pause(pause) {
            let end = self
                .run_launch(&programs[0])
                .unwrap_or_else(|error| LaunchEnd::Lost(format!("{error:#}")));
            let (reason, restarting) = match end {
                LaunchEnd::Closing => return,
                LaunchEnd::ProgramNotFound(reason) if programs.len() > 1 => {
                    programs.remove(0);
                    first_failure = Some(reason);
                    continue;
                }
                LaunchEnd::ProgramNotFound(reason) => {
                    let reason = first_failure.take().unwrap_or(reason);
                    (
                        format!(
                            "{reason}. Check the launcher, and install git-culprit {VERSION} where it leads, or give its path there with --worker-program"
                        ),
                        false,
                    )
                }
                LaunchEnd::Permanent(reason) => (reason, false),
                LaunchEnd::Lost(reason) if self.restarts_left == 0 => (
                    format!("{reason}. It was given up after {RESTARTS} restarts"),
                    false,
                ),
                LaunchEnd::Lost(reason) => (format!("{reason}. It is started again"), true),
            };
            self.report_loss(&reason, restarting);
            if !restarting {
                return;
            }
            pause = Duration::from_millis(200) * 3u32.pow(RESTARTS - self.restarts_left);
            self.restarts_left -= 1;
        }
    }

    fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Relaxed)
    }

    /// False if the search ends meanwhile.
    fn pause(&self, pause: Duration) -> bool {
        let start = Instant::now();
        while !self.is_closing() && start.elapsed() < pause {
            let _ = self
                .inputs
                .recv_timeout(pause.saturating_sub(start.elapsed()));
        }
        !self.is_closing()
    }

    fn launcher(&self) -> usize {
        self.worker % self.spec.launchers.len()
    }

    fn name(&self) -> String {
        match &self.machine {
            Some(machine) => format!("worker {} on {machine}", self.worker),
            None => format!("worker {} of launcher {}", self.worker, self.launcher() + 1),
        }
    }

    fn tell(&self, event: WorkerEvent) {
        // The receiver outlives every supervisor.
        let _ = self.report.send(event);
    }

    fn report_loss(&mut self, what: &str, restarting: bool) {
        self.losses += 1;
        self.tell(WorkerEvent::Lost {
            worker: self.worker,
            reason: format!("{} {what}", self.name()),
            restarting,
        });
    }

    fn abort(&mut self, mut error: TrialError) {
        self.running = None;
        error.add_source(&self.name());
        let worker = self.worker;
        self.tell(WorkerEvent::Aborted { worker, error });
    }

    /// One launch, from its start to its end.
    fn run_launch(&mut self, program: &str) -> Result<LaunchEnd> {
        (self.launch, self.machine, self.running) = (self.launch + 1, None, None);
        let (launch, to_self, spec) = (self.launch, self.to_self.clone(), Arc::clone(&self.spec));
        let deliver = move |message| drop(to_self.send(SupervisorInput::Heard { launch, message }));
        let launcher = &spec.launchers[self.launcher()];
        let link = Connection::open(launcher, program, spec.payload.heartbeat(), deliver)
            .context("could not be launched")?;
        let timeout = spec.payload.timeout;
        let waited = humantime::format_duration(timeout);
        let (start, mut told_of_wait) = (Instant::now(), self.worker >= spec.launchers.len());
        let end = loop {
            let end = match self.inputs.recv_timeout(spec.payload.heartbeat()) {
                _ if self.is_closing() => Some(LaunchEnd::Closing),
                Ok(SupervisorInput::Trial { trial, losses }) if losses == self.losses => self.hand_over(trial, &link),
                Ok(SupervisorInput::Heard { launch: from, message }) if from == launch => match message {
                    Some(Ok(message)) => self.take(message, &link)?,
                    Some(Err(error)) => Some(LaunchEnd::Lost(format!("was lost: {error:#}"))),
                    None => Some(self.ended(&link)),
                },
                Ok(SupervisorInput::Refused { launch: from, error }) if from == launch => {
                    self.abort(TrialError::Machine(format!("{error:#}")));
                    Some(LaunchEnd::Closing)
                }
                Ok(_) => None,
                Err(_) if self.machine.is_some() && link.heard.silence() > timeout => {
                    return Ok(LaunchEnd::Lost(format!("was silent for {waited}")));
                }
                Err(_) if link.service.waits_for_terminal() => Some(LaunchEnd::Permanent(
                    "asks for something on the terminal. Make its launcher work without a password or a question".into(),
                )),
                // A queue may take hours, so there is no limit; but the user should know.
                Err(_) if self.machine.is_none() && !told_of_wait && start.elapsed() > timeout => {
                    told_of_wait = true;
                    self.report_loss(&format!("has not started after {waited}, and is still awaited{}", link.last_lines()), true);
                    None
                }
                Err(_) => None,
            };
            if let Some(end) = end {
                break end;
            }
        };
        link.hang_up();
        if self.machine.is_some() {
            link.service.wait(TIME_TO_LEAVE);
        }
        Ok(end)
    }

    fn hand_over(&mut self, trial: Trial, link: &Connection) -> Option<LaunchEnd> {
        // An empty log keeps a resumed search from using this run's number again.
        let log = FileCopy {
            path: format!("{}.log", trial.run).into(),
            bytes: Vec::new(),
            executable: false,
        };
        let end = self.store(&log);
        self.running = Some(trial.run);
        link.send(ToWorker::Trial(Box::new(trial)));
        end
    }

    fn store(&mut self, log: &FileCopy) -> Option<LaunchEnd> {
        let stored = match log.path.file_name() {
            Some(name) if name == log.path => log.write_in(&self.spec.payload.logs),
            _ => Err(anyhow!("{} is no name for a log", log.path.display())),
        };
        self.abort(TrialError::Machine(format!("{:#}", stored.err()?)));
        Some(LaunchEnd::Closing)
    }

    fn take(&mut self, message: ToDriver, link: &Connection) -> Result<Option<LaunchEnd>> {
        let worker = self.worker;
        match message {
            ToDriver::Hello { .. } if self.machine.is_some() => {
                let reason = "was started several times at once. Its launcher must start one task, as `srun -n1` does";
                return Ok(Some(LaunchEnd::Permanent(reason.into())));
            }
            ToDriver::Hello {
                protocol,
                version,
                machine,
            } => {
                // Launchers that lead to one host may still lead to different environments.
                self.machine = Some(match self.spec.launchers.len() {
                    1 => machine,
                    _ => format!("{machine} (launcher {})", self.launcher() + 1),
                });
                if (protocol, version.as_str()) != (PROTOCOL, VERSION) {
                    return Ok(Some(LaunchEnd::Permanent(format!(
                        "has git-culprit version {version} (protocol {protocol}), and this is version {VERSION} (protocol {PROTOCOL}). Install the same version there, or name it with --worker-program"
                    ))));
                }
                link.send(ToWorker::Payload {
                    worker,
                    payload: Box::new(self.spec.payload.clone()),
                });
            }
            ToDriver::Ready => self.tell(WorkerEvent::Ready {
                worker,
                machine: self.machine.clone(),
            }),
            ToDriver::Need { commit, held } => self.send_commit(commit, held, link)?,
            ToDriver::Log(log) => return Ok(self.store(&log)),
            ToDriver::Finished { run, observation } => {
                anyhow::ensure!(
                    self.running.take() == Some(run),
                    "answered a trial that it was not given"
                );
                self.restarts_left = RESTARTS;
                self.tell(WorkerEvent::Finished {
                    worker,
                    observation,
                });
            }
            ToDriver::Failed {
                fault: fault @ TrialError::Probe(_),
            } => self.abort(fault),
            ToDriver::Failed {
                fault: TrialError::Machine(reason),
            } => return Ok(Some(LaunchEnd::Lost(format!("failed: {reason}")))),
            ToDriver::Heartbeat | ToDriver::Forgotten => {}
        }
        Ok(None)
    }

    /// Packing may take minutes, so it has a thread of its own, which ends when the launch does.
    fn send_commit(&self, commit: String, held: KnownCommits, link: &Connection) -> Result<()> {
        let (spec, outbox) = (Arc::clone(&self.spec), link.outbox.clone());
        let (launch, to_self) = (self.launch, self.to_self.clone());
        std::thread::Builder::new().spawn(move || {
            let mut is_connected = true;
            let mut send = |message| {
                is_connected = outbox.send(message).is_ok();
                is_connected.then_some(()).context("the worker is gone")
            };
            let source = spec.repo.as_ref().zip(spec.payload.origin.as_ref());
            let sent = source
                .context("there is no repository")
                .and_then(|(repo, origin)| {
                    repo.pack(origin, &commit, &held, &mut |pack, header| {
                        let mut bytes = Vec::new();
                        while (&mut *pack).take(PACK_PART).read_to_end(&mut bytes)? > 0 {
                            send(ToWorker::Pack {
                                bytes: std::mem::take(&mut bytes),
                            })?;
                        }
                        send(ToWorker::PackHeader(header))
                    })
                });
            if let Err(error) = sent.and_then(|()| send(ToWorker::Delivered))
                && is_connected
            {
                let _ = to_self.send(SupervisorInput::Refused { launch, error });
            }
        })?;
        Ok(())
    }

    fn ended(&self, link: &Connection) -> LaunchEnd {
        let status = link.service.wait(Duration::from_secs(1));
        let how =
            status.map_or(String::new(), |status| format!(" ({status})")) + &link.last_lines();
        match (&self.machine, status.and_then(|status| status.code())) {
            (Some(_), _) => LaunchEnd::Lost(format!("was lost{how}")),
            // srun gives the number of the error, ENOENT.
            (None, Some(126 | 127 | 2))
                if how.contains("not found") || how.contains("No such file") =>
            {
                LaunchEnd::ProgramNotFound(format!("did not start{how}"))
            }
            (None, _) => LaunchEnd::Lost(format!("did not start{how}")),
        }
    }
}
