//! What a reduction needs to know of each kind of input.

use std::path::PathBuf;

use super::output::Content;
use super::report::{Reduction, ReductionVerdict};
use crate::engine::reduce::{Selection, Units};
use crate::probe::{Input, Job};
use crate::sys::files::FileCopy;
use crate::workers::session::Fingerprint;

/// Units that can be put before the probe, written and described.
pub trait Reducible: Units {
    /// What it means if the probe fails with nothing kept, and whether that is a result.
    const EMPTY: (&'static str, ReductionVerdict);

    /// What one of these units is called.
    fn noun(&self) -> &'static str;

    fn content(&self, kept: &Selection) -> Content;

    /// The size in the units that the result is counted in, and what those are called.
    fn size(&self, kept: &Selection) -> (usize, &'static str);

    /// Fills in `kept`, `listing` and `details`.
    fn describe(&self, kept: &Selection, reduction: &mut Reduction);

    /// Variables to set for the probe.
    fn variables(&self, _kept: &Selection) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Takes out of the probe's words what no report may show.
    fn redact(&self, text: &str) -> String {
        text.into()
    }
}

/// Where the units come from.
#[derive(Default)]
pub struct Origin {
    /// What the user calls the input.
    pub name: String,
    /// The name under which the probe gets a candidate.
    pub file_name: PathBuf,
    /// The permissions of a new result, which may hold the input's secrets.
    pub mode: Option<u32>,
    /// A commit and its parent, if candidates are patches.
    pub commits: Option<[String; 2]>,
    /// Of the input and the way that it is cut.
    pub fingerprint: Fingerprint,
    pub warnings: Vec<String>,
}

impl Origin {
    pub fn job(&self, units: &impl Reducible, kept: &Selection) -> Job {
        let path = self.file_name.clone();
        let input = match (units.content(kept), &self.commits) {
            (Content::File(patch), Some([_, parent])) => {
                return Job {
                    patch: Some(patch).filter(|patch| !patch.is_empty()),
                    ..Job::at_commit(parent.clone())
                };
            }
            (Content::File(bytes), None) => Input::File(FileCopy {
                path,
                bytes,
                executable: self.mode.is_some_and(|mode| mode & 0o100 != 0),
            }),
            (Content::Folder(files), _) => Input::Folder { name: path, files },
        };
        Job {
            input: Some(input),
            env: units.variables(kept),
            ..Job::default()
        }
    }
}
