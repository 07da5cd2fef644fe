//! From the numbers in a result file to one for each benchmark.

use std::collections::HashMap;

use crate::engine::stats::median;

#[derive(Clone, Debug, PartialEq)]
pub struct Benchmark {
    pub name: String,
    /// NaN if the benchmark failed or has no number. It is still listed, so that no other is taken
    /// for it.
    pub value: f64,
    /// `s` for a time, `B` for a size, `ops/s` for a throughput; else the tool's own word.
    pub unit: String,
}

/// One number in a result file.
pub struct Sample {
    benchmark: Benchmark,
    /// The name to use if another benchmark has the same short one.
    full_name: String,
}

impl Sample {
    pub fn new(name: &str, value: Option<f64>, unit: &str) -> Self {
        let value = value.unwrap_or(f64::NAN);
        let time = unit.trim_end_matches("/op").trim_end_matches("/iter");
        let period = unit.strip_prefix("ops/").and_then(seconds_in);
        let (value, unit) = match (seconds_in(time), period) {
            (Some(seconds), _) => (value * seconds, "s"),
            (_, Some(seconds)) => (value / seconds, "ops/s"),
            _ if unit == "byte" => (value, "B"),
            _ => (value, unit),
        };
        Self {
            full_name: name.into(),
            benchmark: Benchmark {
                name: name.into(),
                value,
                unit: unit.into(),
            },
        }
    }

    pub fn in_full(self, full_name: String) -> Self {
        Self { full_name, ..self }
    }
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ps" => 1e-12,
        "ns" => 1e-9,
        "us" | "\u{B5}s" | "\u{3BC}s" => 1e-6,
        "ms" => 1e-3,
        "s" | "sec" | "second" => 1.0,
        "min" => 60.0,
        _ => return None,
    })
}

pub fn merge(samples: Vec<Sample>) -> Vec<Benchmark> {
    let mut merged = Vec::new();
    let mut values: HashMap<String, Vec<f64>> = HashMap::new();
    let mut namesakes: HashMap<String, usize> = HashMap::new();
    for sample in samples {
        let values = values.entry(sample.full_name.clone()).or_default();
        values.push(sample.benchmark.value);
        if values.len() == 1 {
            *namesakes.entry(sample.benchmark.name.clone()).or_default() += 1;
            merged.push(sample);
        }
    }
    let finish = |sample: Sample| {
        let (mut benchmark, values) = (sample.benchmark, &values[&sample.full_name]);
        let is_whole = !values.iter().any(|value| value.is_nan());
        benchmark.value = median(values).filter(|_| is_whole).unwrap_or(f64::NAN);
        if namesakes[&benchmark.name] > 1 {
            benchmark.name = sample.full_name;
        }
        benchmark
    };
    merged.into_iter().map(finish).collect()
}
