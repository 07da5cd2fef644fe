//! The driver's end of one launch: the launcher's process, and a thread for each of its streams.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeWriter, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use anyhow::Result;

use super::protocol::{self, LastHeard, Line, ToDriver, ToWorker};
use crate::probe::{Pipes, Service};
use crate::workers::plan::GIT_LOCATIONS;

pub struct Connection {
    pub service: Service,
    /// Bounded, so that a pack is read no faster than it is sent.
    pub outbox: SyncSender<ToWorker>,
    pub heard: LastHeard,
    /// Set once the worker has answered; cleared to hang up.
    is_open: Arc<AtomicBool>,
    last_lines: LastLines,
    error_reader: JoinHandle<()>,
}

/// The last lines that were not messages, which tend to say why a launch failed.
#[derive(Clone, Default)]
struct LastLines(Arc<Mutex<VecDeque<String>>>);

impl LastLines {
    fn add(&self, line: &str) {
        if let Ok(mut lines) = self.0.lock()
            && !line.is_empty()
        {
            lines.push_back(line.into());
            if lines.len() > 3 {
                lines.pop_front();
            }
        }
    }
}

impl Connection {
    /// `deliver` gets each of the worker's messages, then `None` when its output has ended.
    pub fn open(
        launcher: &str,
        program: &str,
        heartbeat: Duration,
        deliver: impl Fn(Option<Result<ToDriver>>) + Send + 'static,
    ) -> Result<Self> {
        let (words, script) = invocation(program);
        let (
            service,
            Pipes {
                mut input,
                output,
                errors,
            },
        ) = Service::start(launcher, &words, &GIT_LOCATIONS)?;
        // If the launcher has ended already, its output tells why.
        let _ = input.write_all(script.as_bytes());
        let (outbox, outgoing) = sync_channel(8);
        let (heard, last_lines, is_open) = (
            LastHeard::now(),
            LastLines::default(),
            Arc::<AtomicBool>::default(),
        );

        let (lines, noise) = (protocol::listen(output, heard.clone()), last_lines.clone());
        Builder::new().spawn(move || {
            for line in lines {
                match line {
                    Ok(Line::Noise(text)) => noise.add(&text),
                    Ok(Line::Message(message)) => deliver(Some(Ok(message))),
                    Err(error) => deliver(Some(Err(error))),
                }
            }
            deliver(None);
        })?;
        let noise = last_lines.clone();
        let error_reader = Builder::new().spawn(move || {
            let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
            while (&mut errors)
                .take(300)
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                noise.add(String::from_utf8_lossy(&line).trim());
                line.clear();
            }
        })?;
        let open = Arc::clone(&is_open);
        Builder::new().spawn(move || write_all(input, &outgoing, &open, heartbeat))?;
        Ok(Self {
            service,
            outbox,
            heard,
            is_open,
            last_lines,
            error_reader,
        })
    }

    pub fn send(&self, message: ToWorker) {
        self.is_open.store(true, Ordering::Relaxed);
        // A worker that has stopped reading is noticed by its silence, or by its end.
        let _ = self.outbox.try_send(message);
    }

    /// Closes the worker's input, at which it ends its probe and leaves.
    pub fn hang_up(&self) {
        self.is_open.store(false, Ordering::Relaxed);
        let _ = self.outbox.try_send(ToWorker::Heartbeat);
    }

    /// What the launcher said last, to end a sentence with.
    pub fn last_lines(&self) -> String {
        // A launcher's last words may still be in the pipe.
        for _ in 0..20 {
            if !self.error_reader.is_finished() {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        let lines = self
            .last_lines
            .0
            .lock()
            .map(|lines| Vec::from(lines.clone()))
            .unwrap_or_default();
        if lines.is_empty() {
            String::new()
        } else {
            format!(": {}", lines.join("; "))
        }
    }
}

fn write_all(
    mut input: PipeWriter,
    outgoing: &Receiver<ToWorker>,
    is_open: &AtomicBool,
    heartbeat: Duration,
) {
    // Nothing is written while the worker waits in a queue, where the pipe would fill.
    let mut next = outgoing.recv().ok();
    while let Some(message) = next.filter(|_| is_open.load(Ordering::Relaxed)) {
        if protocol::send(&mut input, &message).is_err() {
            return;
        }
        next = match outgoing.recv_timeout(heartbeat) {
            Err(RecvTimeoutError::Timeout) => Some(ToWorker::Heartbeat),
            received => received.ok(),
        };
    }
}

/// The names under which git-culprit is looked for on a worker's machine, in order.
pub fn programs_to_try(chosen: Option<&str>) -> Vec<String> {
    let own_path = std::env::current_exe().ok();
    let own_path = own_path.and_then(|path| path.to_str().map(String::from));
    match chosen {
        Some(program) => vec![program.into()],
        None => own_path.into_iter().chain(["git-culprit".into()]).collect(),
    }
}

/// The words to append to a launcher, and what to write to its input first.
///
/// ssh has a shell read the words again and srun does not, so no quoting suits both. A path that
/// needs quotes goes to a shell on its input instead.
fn invocation(program: &str) -> (Vec<&str>, String) {
    if program
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-+@".contains(c))
    {
        return (vec![program, "worker"], String::new());
    }
    let path = match program.strip_prefix("~/") {
        Some(rest) => format!("\"$HOME\"/{}", shell_words::quote(rest)),
        None => shell_words::quote(program).into(),
    };
    (vec!["sh"], format!("exec {path} worker\n"))
}
