//! The JSON of coverage.py. It repeats a test's name for each line, so no name is kept twice.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;

use anyhow::{Context as _, Result, bail};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::owner::CoverageOwner;
use crate::locate::Spectrum;
use crate::locate::outcomes::TestIndex;
use crate::locate::spectrum::CoveredLines;

pub fn read(input: impl Read, owner: CoverageOwner, spectrum: &mut Spectrum) -> Result<()> {
    let mut reader = ContextReader {
        spectrum,
        contexts: HashMap::new(),
        executed: Vec::new(),
        lines: CoveredLines::new(),
        tests: Vec::new(),
    };
    // serde_json takes a byte at a time, which only the standard library's own buffer makes fast.
    let mut json = serde_json::Deserializer::from_reader(std::io::BufReader::new(input));
    let parsed = Seed(JsonPosition::Top, &mut reader).deserialize(&mut json);
    parsed
        .and_then(|()| json.end())
        .context("this is not whole coverage.py JSON")?;

    let ContextReader {
        contexts, executed, ..
    } = reader;
    if contexts.values().any(|tests| !tests.is_empty()) {
        // A test that has no context ran nothing that was measured.
        let tests = 0..spectrum.outcomes.tests.len() as TestIndex;
        spectrum.measured.extend(tests);
    } else if let Some(test) = owner.test(spectrum) {
        for (file, lines) in executed {
            spectrum.cover(test, &file, lines);
        }
        return Ok(());
    } else if contexts.keys().all(String::is_empty) {
        bail!(
            "it has no per-test contexts. Run `pytest --cov --cov-context=test`, then \
             `coverage json --show-contexts`, or let `git culprit locate -- pytest` do both. A \
             --cov=PACKAGE must name code that the tests run"
        );
    }
    let unknown = contexts
        .into_iter()
        .filter(|(name, tests)| tests.is_empty() && !name.is_empty());
    spectrum.unmatched.extend(unknown.map(|(name, _)| name));
    Ok(())
}

struct ContextReader<'a> {
    spectrum: &'a mut Spectrum,
    /// The tests of each context seen so far.
    contexts: HashMap<String, Vec<TestIndex>>,
    /// The lines that ran at all, for a file that holds the coverage of one test.
    executed: Vec<(String, Vec<u32>)>,
    /// What has been read of the current file, and of the current line.
    lines: CoveredLines,
    tests: Vec<TestIndex>,
}

/// The way down `{"files": {FILE: {"contexts": {LINE: [CONTEXT]}}}}`.
#[derive(Clone, Copy)]
enum JsonPosition<'a> {
    Top,
    Files,
    File(&'a str),
    Contexts,
    Line,
    Context,
}

struct Seed<'a, 'b>(JsonPosition<'a>, &'a mut ContextReader<'b>);

impl<'de> DeserializeSeed<'de> for Seed<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            JsonPosition::Context => deserializer.deserialize_str(self),
            JsonPosition::Line => deserializer.deserialize_seq(self),
            _ => deserializer.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Seed<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self.0 {
            JsonPosition::Context => "the name of a context",
            JsonPosition::Line => "a list of contexts",
            _ => "an object",
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Seed(level, reader) = self;
        while let Some(key) = map.next_key::<String>()? {
            match (level, key.as_str()) {
                (JsonPosition::Top, "files") => {
                    map.next_value_seed(Seed(JsonPosition::Files, reader))?
                }
                (JsonPosition::Files, file) => {
                    map.next_value_seed(Seed(JsonPosition::File(file), reader))?;
                    reader
                        .spectrum
                        .merge_file(key, std::mem::take(&mut reader.lines));
                }
                (JsonPosition::File(_), "contexts") => {
                    map.next_value_seed(Seed(JsonPosition::Contexts, reader))?
                }
                (JsonPosition::File(file), "executed_lines") => {
                    reader.executed.push((file.into(), map.next_value()?));
                }
                (JsonPosition::Contexts, line) => {
                    let line: i64 = line.parse().map_err(de::Error::custom)?;
                    map.next_value_seed(Seed(JsonPosition::Line, reader))?;
                    let tests = std::mem::take(&mut reader.tests);
                    // An empty module has a line 0.
                    if let Ok(line @ 1..) = u32::try_from(line)
                        && !tests.is_empty()
                    {
                        reader.lines.insert(line, tests);
                    }
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut contexts: A) -> Result<(), A::Error> {
        while contexts
            .next_element_seed(Seed(JsonPosition::Context, self.1))?
            .is_some()
        {}
        Ok(())
    }

    fn visit_str<E: de::Error>(self, context: &str) -> Result<(), E> {
        let reader = self.1;
        if let Some(tests) = reader.contexts.get(context) {
            reader.tests.extend(tests);
        } else {
            let tests = reader.spectrum.outcomes.of_context(context);
            reader.tests.extend(&tests);
            reader.contexts.insert(context.into(), tests);
        }
        Ok(())
    }
}
