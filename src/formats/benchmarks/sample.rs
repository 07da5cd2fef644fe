//! From the numbers in a result file to one for each benchmark.

use std::collections::HashMap;

use crate::engine::stats::median;
use crate::formats::quantity;

/// One number in a result file, or after [`merge`] the median of a benchmark's numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Benchmark {
    /// Its short name, unless another benchmark of the file has that too.
    pub name: String,
    /// The name that tells it from all others.
    pub full_name: String,
    /// The other names that it answers to.
    pub aliases: Vec<String>,
    /// NaN if the benchmark failed or has no number. It is still listed, so that no other is taken
    /// for it.
    pub value: f64,
    /// `s` for a time, `B` for a size, `ops/s` for a throughput; else the tool's own word.
    pub unit: String,
}

impl Benchmark {
    pub fn new(name: &str, value: Option<f64>, unit: &str) -> Self {
        let (size, unit) = match quantity::known_unit(unit) {
            Some((size, base)) if unit == "byte" || ["s", "ops/s"].contains(&&*base) => {
                (size, base)
            }
            _ => (1.0, unit.into()),
        };
        Self {
            name: name.into(),
            full_name: name.into(),
            aliases: vec![name.into()],
            value: value.unwrap_or(f64::NAN) * size,
            unit,
        }
    }

    pub fn in_full(self, full_name: String) -> Self {
        Self { full_name, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.name, &self.full_name])
    }
}

pub fn merge(samples: &[Benchmark]) -> Vec<Benchmark> {
    let mut merged = Vec::new();
    let mut values: HashMap<&str, Vec<f64>> = HashMap::new();
    let mut namesakes: HashMap<&str, usize> = HashMap::new();
    for sample in samples {
        let values = values.entry(&sample.full_name).or_default();
        values.push(sample.value);
        if values.len() == 1 {
            *namesakes.entry(&sample.name).or_default() += 1;
            merged.push(sample.clone());
        }
    }
    for benchmark in &mut merged {
        let values = &values[&*benchmark.full_name];
        benchmark.value = if values.iter().any(|value| value.is_nan()) {
            f64::NAN
        } else {
            median(values).unwrap_or(f64::NAN)
        };
        if namesakes[&*benchmark.name] > 1 {
            benchmark.name = benchmark.full_name.clone();
        }
    }
    merged
}
