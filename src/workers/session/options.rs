//! The options of a command that runs a probe, but searches no commits.

use anyhow::{Result, ensure};

use crate::config::{self, Options, Settings};
use crate::output::Context;
use crate::repo::Repo;

/// `bisect.toml` describes a search of commits, and these keys mean nothing elsewhere.
const OF_SEARCHES: [&str; 6] = [
    "Output",
    "Measuring",
    "each-test",
    "find",
    "in-place",
    "no-checkout",
];

/// The flags over `bisect.toml`, less the file's `ignored` keys, and the settings that they give.
pub fn resolve_options(
    context: &mut Context,
    flags: &Options,
    repo: Option<&Repo>,
    ignored: &[&str],
) -> Result<(Options, Settings)> {
    let with_file = config::resolve(flags.clone(), repo.and_then(Repo::top))?;
    let options = flags
        .clone()
        .or(with_file.without(&OF_SEARCHES).without(ignored));
    let settings = options.settings()?;
    ensure!(
        (1e-4..1.0).contains(&settings.certainty.min_rate),
        "--min-rate must be at least 0.0001 and below 1"
    );
    context.json |= settings.state.json;
    Ok((options, settings))
}
