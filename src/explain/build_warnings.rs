//! The compiler's warnings, by which half of a change gives itself away.
//!
//! C compiles a call that passes an integer for a pointer. What the program then does, passing or
//! failing, is an accident, and says nothing of the culprit.

use std::collections::HashSet;
use std::path::Path;

use regex::regex;

use crate::engine::search::{Observation, Outcome};
use crate::journal::Run;
use crate::locate::read_ends;
use crate::text::without_colours;

/// A warning can stand anywhere in a build's output, and this holds that of a large project.
const LONGEST_LOG: u64 = 16 << 20;

/// The warnings that whole commits get.
pub struct BuildWarnings(HashSet<String>);

impl BuildWarnings {
    pub fn of(searched: &[&Run<String>], logs: &Path) -> Self {
        let builds: HashSet<u64> = searched.iter().map(|run| run.observation.build).collect();
        Self(builds.iter().flat_map(|&it| warnings(it, logs)).collect())
    }

    /// Makes a run untestable if its build got any other warning.
    pub fn hold(&self, seen: &mut Observation, logs: &Path) {
        let mut own = warnings(seen.build, logs).into_iter();
        if let Some(warning) = own.find(|warning| !self.0.contains(warning)) {
            let reason = format!("it gets a warning that no commit gets: {warning}");
            seen.outcomes = vec![Outcome::Untestable { reason }];
        }
    }
}

/// The messages of compilers in the run that made a build. The probe may be what compiles.
fn warnings(run: u64, logs: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    for name in [format!("{run}-build.log"), format!("{run}.log")] {
        let output = read_ends(&logs.join(name), LONGEST_LOG).unwrap_or_default();
        let output = without_colours(&output);
        for found in regex!(r"[0-9]\)? ?: warning\b:? *(.+)").captures_iter(&output) {
            // A sound part often leaves something unused that the rest of the commit needs.
            if !regex!(r"unused|unreferenced|(?:not|never) used").is_match(&found[1]) {
                warnings.push(found[1].trim_end().to_owned());
            }
        }
    }
    warnings
}
