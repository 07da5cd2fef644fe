//! A ranking in each format.

mod formats;
mod shaded_source;
mod view;

pub use view::RankingView;
