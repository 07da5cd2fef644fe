//! Removing the copies of a repository that launched workers keep, for `reset`.

use std::path::Path;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::connection::{Connection, programs_to_try};
use super::protocol::{ToDriver, ToWorker, VERSION};

/// `reset` must not wait for a place in a cluster's queue.
const TIME_TO_START: Duration = Duration::from_secs(20);
const TIME_TO_REMOVE: Duration = Duration::from_secs(600);
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Starts one worker through `launcher`, and has it remove the copies with these `names`.
pub fn forget(
    launcher: &str,
    program: Option<&str>,
    names: &[String],
    work_dir: Option<&Path>,
) -> Result<()> {
    let mut reason = None;
    for program in programs_to_try(program) {
        let (heard, messages) = channel();
        let deliver = move |message| drop(heard.send(message));
        let link = Connection::open(launcher, &program, HEARTBEAT, deliver)?;
        let mut deadline = Instant::now() + TIME_TO_START;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok(message) = messages.recv_timeout(left) else {
                bail!("no worker answered in time{}", link.last_lines())
            };
            match message.transpose()? {
                Some(ToDriver::Hello { version, .. }) if version != VERSION => {
                    bail!("the worker has git-culprit {version}, and this is {VERSION}")
                }
                Some(ToDriver::Hello { .. }) => {
                    deadline = Instant::now() + TIME_TO_REMOVE;
                    link.send(ToWorker::Forget {
                        names: names.into(),
                        work_dir: work_dir.map(Into::into),
                    });
                }
                Some(ToDriver::Forgotten) => return Ok(()),
                Some(ToDriver::Failed { fault }) => bail!("{fault}"),
                Some(_) => {}
                None => break,
            }
        }
        reason.get_or_insert(link.last_lines());
    }
    bail!("the worker did not start{}", reason.unwrap_or_default())
}
