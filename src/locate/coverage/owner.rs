//! Which test a file of coverage belongs to.

use crate::locate::Spectrum;
use crate::locate::outcomes::TestIndex;

/// Whose coverage a file holds, unless it says so itself.
#[derive(Clone, Copy)]
pub enum CoverageOwner<'a> {
    Test(TestIndex),
    /// The test that this path names.
    File(&'a str),
}

impl CoverageOwner<'_> {
    pub(super) fn test(self, spectrum: &Spectrum) -> Option<TestIndex> {
        match self {
            Self::Test(test) => Some(test),
            Self::File(path) => spectrum.outcomes.of_file(path),
        }
    }

    /// [`Self::test`], and a note in the spectrum of what was found.
    pub(super) fn claim(self, spectrum: &mut Spectrum) -> Option<TestIndex> {
        let test = self.test(spectrum);
        spectrum.measured.extend(test);
        if let (None, Self::File(path)) = (test, self) {
            spectrum.unmatched.insert(path.into());
        }
        test
    }
}
