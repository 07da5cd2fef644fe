//! Putting a commit in front of the probe.

mod by_hand;
mod draft;
mod edits;
mod fixes;
mod head;
mod hidden_edits;
mod in_place;
mod leftovers;
mod lfs;
mod moved_submodules;
mod overlay;
mod products;
mod recovery;
mod rescue;
mod stale;
mod submodules;
mod switching;
mod untestable;
mod worktree;
mod worktree_folder;

pub use overlay::Overlay;
pub use switching::{Checkout, Switched};
pub use worktree::empty_submodule_in;
