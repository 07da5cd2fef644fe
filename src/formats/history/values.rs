//! A history of measurements.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::columns::{Row, Wanted, commit_column, count, find, is_no_result, is_one_of, plain};
use super::rows::read_file;
use crate::engine::search::Measurement;
use crate::formats::quantity;

/// The revision and the number of each run that has one, in the order of the file. A number has no
/// unit unless its cell, its column's name or a column of units gives one.
pub fn read_values(path: &Path, metric: &str) -> Result<Vec<(String, Measurement)>> {
    let mut rows = read_file(&Values { metric }, path)?;
    let names: BTreeSet<String> = rows.iter().map(|(_, (name, _))| name.clone()).collect();
    if names.len() > 1 {
        ensure!(
            names.contains(metric),
            "the history {} mixes several benchmarks, and none is named {metric:?}. Keep the rows \
             of just one of: {}",
            path.display(),
            names.into_iter().take(20).collect::<Vec<_>>().join(", ")
        );
        rows.retain(|(_, (name, _))| name == metric);
    }
    let unnamed = rows.into_iter().map(|(commit, (_, value))| (commit, value));
    Ok(unnamed.collect())
}

struct Values<'a> {
    metric: &'a str,
}

#[derive(Default)]
struct Place {
    value: usize,
    /// The unit in the name of that column.
    unit: String,
    units: Option<usize>,
    benchmarks: Option<usize>,
}

impl Wanted for Values<'_> {
    type Place = Place;
    /// With the name of its benchmark, if the file has such a column.
    type Value = (String, Measurement);
    const EXAMPLE: (&'static str, &'static str) = ("value", "0.41");

    fn named(&self, names: &[String]) -> Option<Place> {
        let (stems, units): (Vec<String>, Vec<&str>) =
            names.iter().map(|name| split_unit(name)).unzip();
        let synonyms = match self.metric.split(' ').next() {
            Some("time") => "seconds duration elapsed",
            Some("memory") => "rss maxrss bytes",
            Some("size") => "size bytes",
            _ => "time seconds",
        };
        let known = format!(
            "{} value measurement median mean score {synonyms}",
            plain(self.metric)
        );
        let only_other = match names.len() {
            2 => commit_column(names).map(|commit| 1 - commit),
            _ => None,
        };
        let value = find(&stems, &known).or(only_other)?;
        Some(Place {
            value,
            unit: units[value].into(),
            units: find(names, "unit units"),
            benchmarks: find(names, "benchmark name metric").filter(|&column| column != value),
        })
    }

    /// Only of two columns, since a run's number or date would pass for a measurement.
    fn guessed(&self, rows: &[Row], width: usize) -> Option<(usize, Place)> {
        let numbers = |&column: &usize| count(rows, column, |cell| quantity::parse(cell).is_some());
        let value = (0..2)
            .max_by_key(numbers)
            .filter(|column| width == 2 && numbers(column) > 0)?;
        Some((
            value,
            Place {
                value,
                ..Place::default()
            },
        ))
    }

    fn read(place: &Place, row: &Row) -> Result<Option<Self::Value>> {
        let cell = row.cell(place.value);
        if is_no_result(cell) || is_one_of(cell, "nan fail failed failure") {
            return Ok(None);
        }
        let unit = place.units.map_or(&*place.unit, |column| row.cell(column));
        let measured = match quantity::parse(cell) {
            Some(bare) if bare.unit.is_empty() => {
                quantity::parse(&format!("{} {unit}", bare.value)).or(Some(bare))
            }
            other => other,
        };
        let start = || cell.chars().take(40).collect::<String>();
        let measured = measured
            .with_context(|| format!("{:?} is not a number, such as 0.41 or 410ms", start()))?;
        let benchmark = place.benchmarks.map_or("", |column| row.cell(column));
        Ok(Some((benchmark.into(), measured)))
    }
}

/// `time (ms)` and `time_ms` are `time` in `ms`.
fn split_unit(name: &str) -> (String, &str) {
    let name = name.trim().trim_end_matches([')', ']']);
    let (stem, last) = name
        .rsplit_once([' ', '_', '(', '['])
        .unwrap_or((name, name));
    match quantity::leading_unit(last) {
        // The column `min` is a minimum.
        Some(unit) if unit != "min" => (stem.into(), unit),
        _ => (name.into(), ""),
    }
}
