//! Reading what test runners print, and asking them for some of their cases.

mod caches;
mod cases;
mod known;
mod output;
mod reach;
mod selection;

pub use caches::{Cache, GO_WITHOUT_CACHE};
pub use cases::{INSIDE, end_of_name_in, is_inside};
pub use output::{OBSTACLES, RunnerOutput};
pub use reach::may_hold;
pub use selection::{is_slow_suite, selecting};
