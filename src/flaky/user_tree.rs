//! What the user's tree holds that its commit does not.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use crate::repo::tree_files::{tracked, uncommitted};

/// Whether a file that git does not ignore was written or removed after `time`.
pub fn has_changed_since(top: &Path, time: SystemTime) -> Result<bool> {
    let has_changed = |path: &Path| {
        let path = top.join(path);
        // The folder of a removed file has the time of the removal.
        let found = path.ancestors().find_map(|it| it.symlink_metadata().ok());
        // The shell has emptied a file that this command's output goes to.
        found.is_some_and(|it| it.len() > 0 && it.modified().is_ok_and(|changed| changed > time))
    };
    let paths = [tracked(top)?, uncommitted(top)?];
    Ok(paths.iter().flatten().any(|path| has_changed(path)))
}

/// Whether a tracked file differs from its commit.
pub fn has_edits(top: &Path) -> Result<bool> {
    let changed: HashSet<_> = uncommitted(top)?.into_iter().collect();
    Ok(tracked(top)?.iter().any(|path| changed.contains(path)))
}
