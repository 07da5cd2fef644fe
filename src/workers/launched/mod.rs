//! Workers that a launcher such as `srun` or `ssh` starts, and that talk on their standard streams.

mod connection;
mod forget;
mod pool;
mod protocol;
mod supervisor;
mod worker;

pub use forget::forget;
pub use pool::Launched;
pub use protocol::{Payload, SentFile};
pub use supervisor::LaunchSpec;
pub use worker::serve;
