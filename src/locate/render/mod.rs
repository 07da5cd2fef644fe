//! A ranking in each format.

mod formats;
mod shaded_source;
mod view;

pub use formats::table;
pub use view::{LEGEND_OF_LOGS, RankingView};
