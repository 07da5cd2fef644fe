//! Packages, workflows and the manual. `portable.rs` is a test program of its own.

mod install;
