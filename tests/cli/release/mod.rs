//! Packages, workflows and platforms.
