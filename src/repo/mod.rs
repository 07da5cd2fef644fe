//! Ranges, diffs, patches and checkouts: the only user of git2 and of the git program.
