//! Ranking the events, field values and spans that set the logs of failing runs apart.

use std::collections::{HashMap, HashSet};

use super::item::LogItem;
use super::{fold, records};
use crate::locate::ranking::in_order;
use crate::locate::{Counts, Formula, Ranking, Suspect, SuspectKind};

/// A field with more values than this, or with a new one every third run, measures something.
/// One with few, such as a status, tells cases apart, so its numbers are not folded away.
const MOST_CODES: usize = 10;

struct Feature {
    /// From a failing run, if any has it.
    example: LogItem,
    file: String,
    /// How many things that run had said before.
    order: usize,
    failing: u64,
    passing: u64,
}

/// The logs of runs, reduced to what each of them says.
#[derive(Default)]
pub struct Logs {
    features: HashMap<(SuspectKind, String), Feature>,
    passed: u64,
    failed: u64,
    warnings: Vec<String>,
}

impl Logs {
    /// Takes in one run: the name and the text of each of its files.
    pub fn add_run(&mut self, failed: bool, files: &[(String, String)]) {
        self.failed += u64::from(failed);
        self.passed += u64::from(!failed);
        let mut seen = HashSet::new();
        for (file, text) in files {
            let whole = records::read(text, &mut |item| {
                let key = (item.kind, fold::identity(&item.text));
                if seen.insert(key.clone()) {
                    self.count(key, failed, item, file, seen.len());
                }
            });
            if !whole {
                self.warn(format!(
                    "{file} looks like OTLP/JSON, but is damaged or cut short"
                ));
            }
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    fn count(
        &mut self,
        key: (SuspectKind, String),
        failed: bool,
        example: LogItem,
        file: &str,
        order: usize,
    ) {
        match self.features.get_mut(&key) {
            Some(known) if !failed => known.passing += 1,
            Some(known) if known.failing > 0 => known.failing += 1,
            known => {
                let feature = Feature {
                    example,
                    file: file.into(),
                    order,
                    failing: u64::from(failed),
                    passing: known.map_or(u64::from(!failed), |known| known.passing),
                };
                self.features.insert(key, feature);
            }
        }
    }

    /// What is commoner in failing runs, and what they lack. Among equal scores, failed spans come
    /// first, the innermost leading; then whatever was logged earlier, as causes are.
    pub fn rank(self, formula: Formula) -> Ranking {
        let mut values: HashMap<String, usize> = HashMap::new();
        for field in self
            .features
            .values()
            .filter_map(|it| it.example.number_of.clone())
        {
            *values.entry(field).or_default() += 1;
        }
        let most_values = ((self.passed + self.failed) as usize / 3).clamp(2, MOST_CODES);
        let (mut present, mut missing) = (Vec::new(), Vec::new());
        for feature in self.features.into_values() {
            let Feature {
                example,
                failing,
                passing,
                ..
            } = feature;
            if example
                .number_of
                .is_some_and(|field| values[&field] > most_values)
            {
                continue;
            }
            let counts = Counts {
                ef: failing,
                ep: passing,
                nf: self.failed - failing,
                np: self.passed - passing,
            };
            let (list, counts) = if counts.leans_to_failure() {
                (&mut present, counts)
            } else if counts.inverse().leans_to_failure() && passing * 2 > self.passed {
                (&mut missing, counts.inverse())
            } else {
                continue;
            };
            let depth = example.span.as_ref().map_or(0, |span| span.parents.len());
            let tie_rule = (
                example.kind,
                usize::MAX - depth,
                feature.order,
                example.text.clone(),
            );
            let suspect = Suspect {
                file: feature.file,
                line: example.line,
                score: formula.score(counts),
                counts,
                text: example.text,
                kind: example.kind,
                span: example.span,
                ..Suspect::default()
            };
            list.push((suspect, tie_rule));
        }
        Ranking {
            formula,
            passed: self.passed,
            failed: self.failed,
            suspects: in_order(present),
            missing: in_order(missing),
            warnings: self.warnings,
        }
    }
}
