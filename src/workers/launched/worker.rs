//! The far end of a launch: `git-culprit worker`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::protocol::{
    self, LastHeard, Line, PROTOCOL, Payload, SentFile, ToDriver, ToWorker, VERSION,
};
use crate::probe::Trial;
use crate::repo::Checkout;
use crate::repo::transfer::{Mirror, remove_mirrors};
use crate::sys::files::FileCopy;
use crate::sys::machine::host_name;
use crate::sys::paths::has_root;
use crate::sys::scratch::Scratch;
use crate::workers::plan::{FileLocation, SETUP_CACHE, WorkerPlan};
use crate::workers::stop::Stop;
use crate::workers::trial_runner::{TrialError, TrialRunner};

const TICK: Duration = Duration::from_millis(100);

/// A worker waits this many times `--worker-timeout` for a silent driver.
const DRIVER_TIMEOUT_FACTOR: u32 = 4;

/// How long a worker that has been told to stop may take, in git or on a stalled stream.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

/// Runs trials until the driver goes, or `signal` is set.
pub fn serve(signal: &AtomicUsize) -> Result<()> {
    let stop = Arc::new(Stop::new()?);
    // A login script's banner may lack its last newline.
    writeln!(std::io::stdout())?;
    send(&ToDriver::Hello {
        protocol: PROTOCOL,
        version: VERSION.into(),
        machine: machine(),
    })?;
    let heard = LastHeard::now();
    let (orders, deliveries) = listen(heard.clone(), Arc::clone(&stop));
    let next_order = || loop {
        match orders.recv_timeout(TICK) {
            _ if stop.is_raised() || signal.load(Ordering::Relaxed) != 0 => return None,
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.ok(),
        }
    };
    let (worker, payload) = match next_order() {
        Some(ToWorker::Payload { worker, payload }) => (worker, payload),
        Some(ToWorker::Forget { names, work_dir }) => {
            return send(&match remove_mirrors(&names, work_dir.as_deref()) {
                Ok(_) => ToDriver::Forgotten,
                Err(error) => ToDriver::Failed {
                    fault: TrialError::Machine(format!("{error:#}")),
                },
            });
        }
        _ => return Ok(()),
    };
    let (heartbeat, timeout) = (payload.heartbeat(), DRIVER_TIMEOUT_FACTOR * payload.timeout);
    std::thread::spawn(move || {
        while send(&ToDriver::Heartbeat).is_ok() {
            std::thread::sleep(heartbeat);
        }
    });

    let work = || -> Result<()> {
        let scratch = Scratch::new()?;
        let logs = scratch.path().join("logs");
        let mut trial_runner =
            trial_runner_for(worker, *payload, scratch.path(), deliveries, &stop)?;
        send(&ToDriver::Ready)?;
        while let Some(ToWorker::Trial(trial)) = next_order() {
            run(&mut trial_runner, &trial, &logs)?;
        }
        Ok(())
    };
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        let stop = &stop;
        scope.spawn(move || {
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if stop.is_raised()
                    || signal.load(Ordering::Relaxed) != 0
                    || heard.silence() > timeout
                {
                    stop.raise();
                    if done.recv_timeout(TIME_TO_STOP) == Err(RecvTimeoutError::Timeout) {
                        std::process::exit(1);
                    }
                }
            }
        });
        let _working = working;
        match work() {
            Err(error) if !stop.is_raised() => send(&ToDriver::Failed {
                fault: TrialError::Machine(format!("{error:#}")),
            }),
            _ => Ok(()),
        }
    })
}

/// Slurm's name for the node, which can differ from the host's.
fn machine() -> String {
    std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name())
}

fn send(message: &ToDriver) -> Result<()> {
    protocol::send(&mut std::io::stdout().lock(), message).context("the driver is gone")
}

/// Sorts what the driver says into orders and parts of commits, and stops all work when it goes.
fn listen(heard: LastHeard, stop: Arc<Stop>) -> (Receiver<ToWorker>, Receiver<ToWorker>) {
    let ((order, orders), (delivery, deliveries)) = (channel(), sync_channel(64));
    std::thread::spawn(move || {
        for line in protocol::listen(std::io::stdin(), heard) {
            match line {
                Ok(Line::Noise(_) | Line::Message(ToWorker::Heartbeat)) => {}
                Ok(Line::Message(
                    message @ (ToWorker::Payload { .. }
                    | ToWorker::Trial(_)
                    | ToWorker::Forget { .. }),
                )) => drop(order.send(message)),
                Ok(Line::Message(message)) => drop(delivery.send(message)),
                Err(error) => {
                    let _ = send(&ToDriver::Failed {
                        fault: TrialError::Machine(format!("{error:#}")),
                    });
                    break;
                }
            }
        }
        stop.raise();
    });
    (orders, deliveries)
}

fn trial_runner_for(
    worker: usize,
    payload: Payload,
    scratch: &Path,
    deliveries: Receiver<ToWorker>,
    stop: &Stop,
) -> Result<TrialRunner> {
    let Payload {
        mut plan,
        origin,
        overlay,
        files,
        work_dir,
        logs,
        ..
    } = payload;
    for (name, value) in &plan.probe.env {
        crate::sys::secrets::hide(name, value);
    }
    unpack(&files, &mut plan, &scratch.join("files"), origin.is_none())?;
    let mirror = origin
        .map(|origin| Mirror::take(origin, &machine(), work_dir.as_deref()))
        .transpose()?;
    let checkout = match &mirror {
        Some(mirror) if plan.checks_out => {
            plan.setup_cache = mirror.folder.with_file_name(SETUP_CACHE);
            for commit in &overlay.cherry_picks {
                obtain(mirror, commit, &deliveries)?;
            }
            Some(Checkout::worktree(
                &mirror.repo,
                Some(&mirror.folder),
                overlay.clone(),
            )?)
        }
        Some(mirror) => {
            plan.prefix.clear();
            Some(Checkout::none(&mirror.repo))
        }
        None => None,
    };
    let mut trial_runner = TrialRunner::new(
        plan,
        Arc::new(overlay),
        worker,
        checkout,
        &scratch.join("logs"),
        Arc::clone(&stop.flag),
    )?;
    trial_runner.shown_logs = logs;
    if let Some(mirror) = mirror {
        trial_runner.obtain = Box::new(move |commit| obtain(&mirror, commit, &deliveries));
    }
    Ok(trial_runner)
}

/// Points each word at the driver's own file if this machine sees it too, and else at a copy.
/// Copies keep their whole path below `copies`, so that a script finds those that lay beside it.
fn unpack(
    files: &[SentFile],
    plan: &mut WorkerPlan,
    copies: &Path,
    runs_in_user_folder: bool,
) -> Result<()> {
    let below = |path: &Path| -> PathBuf {
        path.components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect()
    };
    let is_here = |SentFile { file, exact, .. }: &SentFile| {
        file.path.exists()
            && (!exact || fs::read(&file.path).is_ok_and(|bytes| bytes == file.bytes))
    };
    let moves = runs_in_user_folder && !(plan.user_top.is_dir() && files.iter().all(is_here));
    if moves {
        plan.user_top = copies.join(below(&plan.user_top));
        fs::create_dir_all(&plan.user_top)?;
    }
    for sent in files {
        let is_nearby = moves && !has_root(&sent.word);
        let path = if is_here(sent) && !is_nearby {
            sent.file.path.clone()
        } else {
            FileCopy {
                path: below(&sent.file.path),
                ..sent.file.clone()
            }
            .write_in(copies)?
        };
        if !runs_in_user_folder || has_root(&sent.word) {
            plan.locations
                .insert(sent.word.clone(), FileLocation::At(path));
        }
    }
    Ok(())
}

fn obtain(mirror: &Mirror, commit: &str, deliveries: &Receiver<ToWorker>) -> Result<()> {
    if mirror.has(commit) {
        return Ok(());
    }
    send(&ToDriver::Need {
        commit: commit.into(),
        held: mirror.holdings()?,
    })?;
    let mut pack = None;
    loop {
        match deliveries.recv() {
            Ok(ToWorker::Pack { bytes }) => {
                let mut file = pack.map_or_else(|| File::create(mirror.inbox()), Ok)?;
                file.write_all(&bytes).context("cannot store a commit")?;
                pack = Some(file);
            }
            Ok(ToWorker::PackHeader(header)) => {
                pack = None;
                mirror.receive(&header).context("cannot store a commit")?;
            }
            Ok(ToWorker::Delivered) => return Ok(()),
            _ => bail!("the driver is gone"),
        }
    }
}

fn run(trial_runner: &mut TrialRunner, trial: &Trial, logs: &Path) -> Result<()> {
    let Some(result) = trial_runner.run(trial) else {
        return Ok(());
    };
    for entry in fs::read_dir(logs).into_iter().flatten() {
        let entry = entry?;
        send(&ToDriver::Log(FileCopy::read(
            &entry.path(),
            entry.file_name().into(),
        )?))?;
        fs::remove_file(entry.path())?;
    }
    send(&match result {
        Ok(observation) => ToDriver::Finished {
            run: trial.run,
            observation,
        },
        Err(fault) => ToDriver::Failed { fault },
    })
}
