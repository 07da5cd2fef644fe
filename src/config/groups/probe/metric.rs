//! A number to search for, in place of pass and fail.

use anyhow::{Result, ensure};
use clap::Args;

use crate::engine::search::Measurement;
use crate::formats::quantity;
use crate::probe::{Metric, number_pattern};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Numbers")]
pub struct Measuring {
    /// Search for a change in a number: time, cpu, memory or size:PATH
    #[arg(long, value_name = "WHAT", value_parser = metric)]
    metric: Option<Metric>,
    /// Take the number from the probe's output: the first group of this pattern
    #[arg(long, value_name = "REGEX")]
    metric_regex: Option<String>,
    /// Take the number from the result file of a benchmark tool
    #[arg(long, value_name = "PATH")]
    metric_file: Option<String>,
    /// The benchmark to take from --metric-file, or else from the probe's output
    #[arg(long, value_name = "NAME")]
    metric_name: Option<String>,
    /// A fall of the number is the regression, as for a throughput
    #[arg(long)]
    pub higher_is_better: bool,
    /// The smallest step worth finding, as 5%, 20ms or 4KiB
    #[arg(long, value_name = "X", default_value = "5%", value_parser = min_change)]
    pub min_change: MinChange,
    /// Runs that do not count, after each checkout [default: 1 for time and cpu, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1000))]
    warmup: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MinChange {
    /// A share, such as 0.05.
    Relative(f64),
    /// In the metric's unit if it has none of its own.
    Absolute(Measurement),
}

impl MinChange {
    /// The change as a share of `typical`. Fails if their units differ.
    pub fn relative_to(&self, typical: &Measurement) -> Result<f64> {
        let change = match self {
            Self::Relative(share) => return Ok(*share),
            Self::Absolute(change) => change,
        };
        ensure!(
            change.unit.is_empty() || change.unit == typical.unit,
            "--min-change is in {}, but the number {}. Give a percentage, or a number without a unit",
            change.unit,
            match typical.unit.as_str() {
                "" => "has no unit".into(),
                unit => format!("is in {unit}"),
            }
        );
        Ok(change.value / typical.value.abs())
    }
}

impl Measuring {
    /// `None` in a search for a failure.
    pub fn metric(&self) -> Option<Metric> {
        let (file, name) = (self.metric_file.clone(), self.metric_name.clone());
        let is_benchmark = file.is_some() || name.is_some();
        self.metric
            .clone()
            .or_else(|| self.metric_regex.clone().map(Metric::Pattern))
            .or_else(|| is_benchmark.then_some(Metric::Benchmark { file, name }))
    }

    /// The size of what is built, or of a tracked file, needs none.
    pub fn needs_probe(&self) -> bool {
        !matches!(self.metric, Some(Metric::Size(_)))
    }

    pub(super) fn warmup(&self) -> u32 {
        let is_timed = matches!(self.metric, Some(Metric::Time | Metric::Cpu));
        self.warmup.unwrap_or(is_timed.into())
    }

    pub(super) fn check(&self) -> Result<()> {
        let sources = [
            self.metric.is_some(),
            self.metric_regex.is_some(),
            self.metric_file.is_some() || self.metric_name.is_some(),
        ];
        ensure!(
            sources.into_iter().filter(|&given| given).count() <= 1,
            "a search has one number: give --metric, or --metric-regex, or --metric-file with \
             --metric-name"
        );
        ensure!(
            !self.higher_is_better || sources.contains(&true),
            "--higher-is-better needs a number: add --metric, --metric-regex or --metric-file"
        );
        if let Some(pattern) = &self.metric_regex {
            number_pattern(pattern)?;
        }
        if let Some(unit) = self.metric.as_ref().and_then(Metric::unit) {
            let (value, unit) = (1.0, unit.into());
            self.min_change.relative_to(&Measurement { value, unit })?;
        }
        Ok(())
    }
}

fn metric(text: &str) -> Result<Metric, String> {
    match (text.trim(), text.trim().strip_prefix("size:")) {
        ("time", _) => Ok(Metric::Time),
        ("cpu", _) => Ok(Metric::Cpu),
        ("memory", _) => Ok(Metric::Memory),
        (_, Some(path)) if !path.is_empty() => Ok(Metric::Size(path.into())),
        _ => Err(format!(
            "`{text}` is not a metric: write time, cpu, memory or size:PATH"
        )),
    }
}

fn min_change(text: &str) -> Result<MinChange, String> {
    match quantity::parse(text).filter(|change| change.value > 0.0) {
        Some(change) if change.unit == "%" => Ok(MinChange::Relative(change.value / 100.0)),
        Some(change) => Ok(MinChange::Absolute(change)),
        None => Err(format!(
            "`{text}` is not a change above zero: write 5%, or an amount such as 20ms, 4KiB or 300"
        )),
    }
}
