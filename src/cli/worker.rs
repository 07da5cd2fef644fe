//! `worker`: what a launcher starts.

use std::io::IsTerminal;

use anyhow::{Result, ensure};

use crate::output::Context;
use crate::workers::launched;

pub fn serve(context: &Context) -> Result<u8> {
    // A terminal would echo the driver's messages, and cut long ones short.
    ensure!(
        !std::io::stdin().is_terminal(),
        "a worker is started by --launcher, and its input must not be a terminal: leave out ssh's -t and srun's --pty"
    );
    launched::serve(context.signal).map(|()| 0)
}
