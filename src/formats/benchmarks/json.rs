//! Result files in JSON, or in JSON Lines.

use anyhow::{Context, Result};
use regex::{Captures, regex};
use serde_json::{Deserializer, Value};

use super::printed;
use super::sample::Sample;

pub fn samples(text: &str) -> Result<Vec<Sample>> {
    // Google Benchmark and Python write these words, which JSON does not have.
    let string_or_word = regex!(r#"("(?:[^"\\]|\\.)*")|-?(?:NaN|Infinity)"#);
    let text = string_or_word.replace_all(text, |found: &Captures| {
        found.get(1).map_or("null", |it| it.as_str()).to_owned()
    });
    let (mut samples, mut go_output) = (Vec::new(), String::new());
    for document in Deserializer::from_str(&text).into_iter() {
        let document: Value = document.context("it is not valid JSON")?;
        let primary_metric = document["primary_metric"].as_str();
        samples.extend(list(&document["results"]).filter_map(|it| hyperfine(it, primary_metric)));
        samples.extend(list(&document["benchmarks"]).filter_map(|it| pytest(it).or(google(it))));
        samples.extend(list(&document).filter_map(jmh));
        samples.extend(criterion_estimates(&document).or(cargo_criterion(&document)));
        go_output.extend(document["Output"].as_str());
    }
    samples.extend(printed::samples(&go_output));
    Ok(samples)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// From version 2, hyperfine measures several things, and names the first that was asked for.
fn hyperfine(result: &Value, primary_metric: Option<&str>) -> Option<Sample> {
    let name = result["name"].as_str().or(result["command"].as_str())?;
    let summary = primary_metric.map(|metric| &result["summary"][metric]);
    let unit = summary.map_or("s", |it| it["unit"].as_str().unwrap_or_default());
    let median = summary.unwrap_or(result)["median"].as_f64();
    Some(Sample::new(name, median, unit))
}

fn pytest(benchmark: &Value) -> Option<Sample> {
    let (name, full_name) = (benchmark["name"].as_str()?, benchmark["fullname"].as_str()?);
    let median = benchmark["stats"]["median"].as_f64();
    Some(Sample::new(name, median, "s").in_full(full_name.into()))
}

/// The median of the repetitions may stand beside them, where it changes nothing, or alone.
fn google(run: &Value) -> Option<Sample> {
    if run["run_type"] == "aggregate" && run["aggregate_name"] != "median" {
        return None;
    }
    let name = run["run_name"].as_str().or(run["name"].as_str())?;
    let has_run = run["error_occurred"] != true && run["skipped"] != true;
    let time = run["real_time"].as_f64().filter(|_| has_run);
    Some(Sample::new(name, time, run["time_unit"].as_str()?))
}

fn jmh(result: &Value) -> Option<Sample> {
    let mut name = result["benchmark"].as_str()?.to_owned();
    for (key, value) in result["params"].as_object().into_iter().flatten() {
        name += &format!("/{key}={}", value.as_str()?);
    }
    let (metric, mode) = (&result["primaryMetric"], result["mode"].as_str()?);
    let median = metric["scorePercentiles"]["50.0"].as_f64();
    let value = median.or(metric["score"].as_f64());
    let sample = Sample::new(&name, value, metric["scoreUnit"].as_str()?);
    Some(sample.in_full(format!("{name}/{mode}")))
}

/// Only its folder names the benchmark.
fn criterion_estimates(estimates: &Value) -> Option<Sample> {
    let median = estimates["median"].get("point_estimate")?;
    Some(Sample::new("time", median.as_f64(), "ns"))
}

fn cargo_criterion(message: &Value) -> Option<Sample> {
    let (name, median) = (message["id"].as_str()?, &message["median"]);
    let unit = median["unit"].as_str()?;
    Some(Sample::new(name, median["estimate"].as_f64(), unit))
}
