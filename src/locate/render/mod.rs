//! A ranking in each format.

mod formats;
mod html;
mod view;

pub use formats::table;
pub use view::RankingView;
