//! Reading coverage into a [`Spectrum`]. The format is told by the content.

use std::io::BufRead;

use anyhow::{Result, bail};

use super::owner::CoverageOwner;
use super::{contexts, per_test};
use crate::locate::Spectrum;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoverageFormat {
    CoveragePy,
    Lcov,
    Cobertura,
    Go,
}

impl CoverageFormat {
    /// The format of a file that starts with `head`, if it is coverage at all.
    pub fn of(head: &[u8]) -> Option<Self> {
        let head = text::decode(head);
        let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let first = head.split(['\n', '\r']).map(str::trim).find(is_content)?;
        if first.starts_with('{') {
            let has_key = head.contains("\"meta\"") || head.contains("\"files\"");
            has_key.then_some(Self::CoveragePy)
        } else if first.starts_with('<') {
            let is_cobertura = head.contains("<coverage") && !head.contains("clover=");
            is_cobertura.then_some(Self::Cobertura)
        } else if first.starts_with("mode:") {
            Some(Self::Go)
        } else {
            (first.starts_with("TN:") || first.starts_with("SF:")).then_some(Self::Lcov)
        }
    }
}

/// Adds one file to the spectrum. coverage.py's JSON, which can take gigabytes, is streamed.
pub fn read(mut input: impl BufRead, owner: CoverageOwner, spectrum: &mut Spectrum) -> Result<()> {
    let head = input.fill_buf()?;
    let format = match CoverageFormat::of(head) {
        Some(format) => format,
        None if head.starts_with(b"SQLite format") => bail!(
            "this is coverage.py's own database; export it with `coverage json --show-contexts`"
        ),
        None if head.trim_ascii().is_empty() => bail!("the file is empty"),
        None => bail!("this is not coverage.py JSON, LCOV, Cobertura XML or a Go profile"),
    };
    if format == CoverageFormat::CoveragePy && !matches!(head, [0xFE | 0xFF, ..]) {
        if head.starts_with("\u{feff}".as_bytes()) {
            input.consume(3);
        }
        return contexts::read(input, owner, spectrum);
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let text = text::decode(&bytes);
    match format {
        CoverageFormat::CoveragePy => contexts::read(text.as_bytes(), owner, spectrum),
        CoverageFormat::Lcov => per_test::lcov(&text, owner, spectrum),
        CoverageFormat::Cobertura => per_test::cobertura(&text, owner, spectrum),
        CoverageFormat::Go => per_test::go(&text, owner, spectrum),
    }
}
