//! The diagnostic log, which is made to be shared and so holds no secret.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;

use crate::sys::secrets;

/// `CULPRIT_LOG=1` writes each git command and each decision to standard error; any other value
/// names a file to add them to.
pub fn start() -> io::Result<()> {
    let output: Box<dyn Write + Send> = match std::env::var_os("CULPRIT_LOG") {
        Some(target) if target == "1" => Box::new(io::stderr()),
        Some(path) if !path.is_empty() => {
            Box::new(File::options().create(true).append(true).open(path)?)
        }
        _ => return Ok(()),
    };
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
    log.with_writer(Mutex::new(Masked(output))).init();
    Ok(())
}

/// Each entry arrives in one write, so no secret is split between two.
struct Masked(Box<dyn Write + Send>);

impl Write for Masked {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        self.0.write_all(&secrets::mask_bytes(entry))?;
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
