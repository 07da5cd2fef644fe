//! Reading what a stored run printed.

use std::path::Path;

use super::stored::Stored;
use crate::engine::search::Observation;
use crate::journal::Run;
use crate::sys::secrets;
use crate::text::without_colours_in;

/// A run's output, without colours and secrets.
pub fn output(stored: &Stored, run: &Run<String>) -> Option<String> {
    output_in(&stored.dir.logs(), &run.observation)
}

pub fn output_in(logs: &Path, seen: &Observation) -> Option<String> {
    let name = Path::new(seen.log.as_ref()?).file_name()?;
    let bytes = std::fs::read(logs.join(name)).ok()?;
    Some(String::from_utf8_lossy(&secrets::mask_bytes(&without_colours_in(&bytes))).into_owned())
}
