//! Searching past the commit: lists, submodules and packages.

mod deps;
mod lists;
mod lock_files;
mod registry;
mod submodules;
