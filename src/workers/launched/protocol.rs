//! What the driver and a launched worker say to each other: a JSON object on each line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::search::Observation;
use crate::probe::Trial;
use crate::repo::Overlay;
use crate::repo::transfer::{KnownCommits, Origin, PackHeader};
use crate::sys::files::FileCopy;
use crate::workers::plan::WorkerPlan;
use crate::workers::trial_runner::TrialError;

/// Both sides must have the same protocol and the same version, or they could judge runs differently.
pub const PROTOCOL: u32 = 8;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Every message starts so. Whatever else a line holds comes from a login script or a launcher.
const OPENING: &[u8] = br#"{"culprit":"#;

const LONGEST_LINE: u64 = 2 << 30;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "culprit", rename_all = "kebab-case")]
pub enum ToWorker {
    Payload {
        worker: usize,
        payload: Box<Payload>,
    },
    Trial(Box<Trial>),
    /// The next part of a pack.
    Pack {
        #[serde(with = "crate::sys::base64")]
        bytes: Vec<u8>,
    },
    /// The pack is complete.
    PackHeader(PackHeader),
    /// All that was needed has been sent.
    Delivered,
    /// In place of the payload: remove these copies of a repository, and leave.
    Forget {
        names: Vec<String>,
        work_dir: Option<PathBuf>,
    },
    Heartbeat,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "culprit", rename_all = "kebab-case")]
pub enum ToDriver {
    /// The first message. Its form must never change, so that any two versions can tell they differ.
    Hello {
        protocol: u32,
        version: String,
        machine: String,
    },
    Ready,
    Forgotten,
    Need {
        commit: String,
        held: KnownCommits,
    },
    Log(FileCopy),
    Finished {
        run: u64,
        observation: Observation,
    },
    Failed {
        fault: TrialError,
    },
    Heartbeat,
}

/// All that a worker is told before its first trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payload {
    pub plan: WorkerPlan,
    /// `None` if trials need no commits.
    pub origin: Option<Origin>,
    pub overlay: Overlay,
    pub files: Vec<SentFile>,
    pub work_dir: Option<PathBuf>,
    /// The driver's folder of logs, for messages.
    pub logs: PathBuf,
    /// The silence after which the driver counts a worker as lost.
    pub timeout: Duration,
}

/// A file from outside the repository that a word of the command names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentFile {
    pub word: String,
    /// Has the file's absolute path on the driver's machine.
    pub file: FileCopy,
    /// Whether another file at that path on the worker's machine may not stand in for it.
    pub exact: bool,
}

impl Payload {
    pub fn heartbeat(&self) -> Duration {
        (self.timeout / 8).min(Duration::from_secs(5))
    }
}

pub fn send(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)?;
    stream.flush()
}

pub enum Line<Message> {
    Message(Message),
    Noise(String),
}

/// When a stream last gave any bytes: a long message that is still arriving does not count as silence.
#[derive(Clone)]
pub struct LastHeard(Arc<Mutex<Instant>>);

impl LastHeard {
    pub fn now() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn silence(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |time| time.elapsed())
    }
}

struct Timed<R>(R, LastHeard);

impl<R: Read> Read for Timed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if let Ok(mut time) = self.1.0.lock() {
            *time = Instant::now();
        }
        Ok(length)
    }
}

/// The lines of `stream` until it ends. One that is cut off by the end is dropped.
pub fn listen<Message: DeserializeOwned>(
    stream: impl Read,
    heard: LastHeard,
) -> impl Iterator<Item = Result<Line<Message>>> {
    let mut stream = BufReader::with_capacity(1 << 16, Timed(stream, heard));
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        (&mut stream)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
            .ok()?;
        let line = line.strip_suffix(b"\n")?;
        Some(
            match line.windows(OPENING.len()).position(|part| part == OPENING) {
                Some(start) => serde_json::from_slice(&line[start..])
                    .map(Line::Message)
                    .context("a message was garbled"),
                None => Ok(Line::Noise(
                    String::from_utf8_lossy(&line[..line.len().min(300)])
                        .trim()
                        .into(),
                )),
            },
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_among_banners_labels_and_carriage_returns() {
        let stream =
            b"Welcome \xFF\r\n0: {\"culprit\":\"ready\"}\r\n{\"culprit\":\"rea\n{\"culprit\":";
        let lines: Vec<_> = listen(&stream[..], LastHeard::now()).collect();
        assert!(matches!(
            lines[..],
            [
                Ok(Line::Noise(_)),
                Ok(Line::Message(ToDriver::Ready)),
                Err(_)
            ]
        ));
    }

    #[test]
    fn bytes_travel_as_base64() {
        let mut line = Vec::new();
        send(
            &mut line,
            &ToWorker::Pack {
                bytes: vec![0, 255, 10],
            },
        )
        .unwrap();
        assert_eq!(line, b"{\"culprit\":\"pack\",\"bytes\":\"AP8K\"}\n");
    }
}
