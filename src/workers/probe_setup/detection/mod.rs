//! Deciding, from the options and the user's tree, what each checkout needs beside its commit.

mod findings;
mod lock_changes;
mod node;
mod options;
mod python;
mod search_paths;

use anyhow::Result;

pub use findings::{Findings, UserTree};

use super::named_files::Ends;
use crate::config::Checkouts;

pub fn detect(tree: &UserTree, options: &Checkouts, ends: Option<Ends>) -> Result<Findings> {
    let mut found = Findings::default();
    options::add_links(tree, options, &mut found)?;
    if !options.no_detect {
        // With `--setup`, the dependencies are each commit's own.
        let has_setup = options.setup.is_some();
        if !has_setup {
            node::detect(tree, &mut found)?;
        }
        python::detect(tree, has_setup, &mut found);
        search_paths::detect(tree, &mut found)?;
    }
    options::add_setup(tree, options, &mut found)?;
    if let Some(ends) = ends {
        lock_changes::warn(tree, ends, &mut found)?;
    }
    Ok(found)
}
