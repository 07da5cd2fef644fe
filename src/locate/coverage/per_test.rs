//! LCOV, Cobertura and Go profiles, which hold the coverage of one run.

use anyhow::{Context as _, Result, ensure};

use super::owner::CoverageOwner;
use crate::formats::xml::{self, Node};
use crate::locate::{Spectrum, source_text};

/// No block of Go is longer. The limit keeps a damaged profile from filling the memory.
const LONGEST_BLOCK: u32 = 100_000;

/// A `TN:` line that names a test makes the records after it that test's.
pub fn lcov(text: &str, owner: CoverageOwner, spectrum: &mut Spectrum) -> Result<()> {
    let mut name = "";
    let mut record: Option<(&str, Vec<u32>)> = None;
    for (line, number) in source_text::lines(text).map(str::trim).zip(1u64..) {
        match line.split_once(':').unwrap_or((line, "")) {
            ("TN", value) => name = value.trim(),
            ("SF", file) => {
                ensure!(record.is_none(), "line {number}: SF before end_of_record");
                record = Some((file.trim(), Vec::new()));
            }
            ("DA", value) => {
                let mut fields = value.split(',').map(str::trim);
                let mut parse =
                    || Some((fields.next()?.parse::<u32>().ok()?, is_hit(fields.next()?)?));
                let (Some((line, hit)), Some((_, lines))) = (parse(), &mut record) else {
                    anyhow::bail!("line {number}: expected DA:LINE,COUNT after SF:FILE");
                };
                lines.extend(hit.then_some(line));
            }
            ("end_of_record", _) => {
                let named = match name {
                    "" => None,
                    _ => spectrum.outcomes.of_name(name),
                };
                let test = named.or_else(|| owner.test(spectrum));
                match (test, record.take()) {
                    (Some(test), Some((file, lines))) => spectrum.cover(test, file, lines),
                    _ if name.is_empty() => drop(owner.claim(spectrum)),
                    (None, _) => drop(spectrum.unmatched.insert(name.into())),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    ensure!(
        record.is_none(),
        "it is cut short: end_of_record is missing"
    );
    Ok(())
}

pub fn cobertura(text: &str, owner: CoverageOwner, spectrum: &mut Spectrum) -> Result<()> {
    let Some(test) = owner.claim(spectrum) else {
        return Ok(());
    };
    let (mut file, mut lines, mut content) = (None, Vec::new(), String::new());
    xml::walk(text, |node| {
        match node {
            Node::Open(element) if element.name() == "class" => {
                file = element.attribute("filename")
            }
            Node::Open(element) if element.name() == "line" => {
                let number = element.value("number").parse::<u32>().ok();
                let found = number.zip(is_hit(&element.value("hits")));
                let (number, hit) = found.context("a <line> lacks its number or hits")?;
                lines.extend(hit.then_some(number));
            }
            Node::Open(_) => content.clear(),
            Node::Text(text) => content.push_str(text),
            Node::Close("source") => drop(spectrum.roots.insert(content.trim().into())),
            Node::Close("class") => {
                let file = file.take().context("a <class> lacks its filename")?;
                spectrum.cover(test, &file, lines.drain(..));
            }
            Node::Close(_) => {}
        }
        Ok(())
    })
}

pub fn go(text: &str, owner: CoverageOwner, spectrum: &mut Spectrum) -> Result<()> {
    let Some(test) = owner.claim(spectrum) else {
        return Ok(());
    };
    for (line, number) in source_text::lines(text).map(str::trim).zip(1u64..) {
        if line.is_empty() || line.starts_with("mode:") {
            continue;
        }
        let (file, first, last, hit) = go_block(line).with_context(|| {
            format!("line {number}: expected FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT")
        })?;
        if hit {
            spectrum.cover(test, file, first..=last);
        }
    }
    Ok(())
}

fn go_block(line: &str) -> Option<(&str, u32, u32, bool)> {
    let (file, rest) = line.rsplit_once(':')?;
    let mut fields = rest.split_whitespace();
    let (start, end) = fields.next()?.split_once(',')?;
    let line_of = |place: &str| place.split_once('.')?.0.parse::<u32>().ok();
    let (first, last) = (line_of(start)?, line_of(end)?);
    (last.checked_sub(first)? <= LONGEST_BLOCK).then_some((
        file,
        first,
        last,
        is_hit(fields.nth(1)?)?,
    ))
}

/// Counts can overflow any integer, and some tools write them as `1e+06`.
fn is_hit(count: &str) -> Option<bool> {
    count.parse::<f64>().ok().map(|count| count > 0.0)
}
