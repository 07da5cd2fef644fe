//! Result files in JSON, or in JSON Lines.

use anyhow::{Context, Result};
use regex::{Captures, regex};
use serde_json::{Deserializer, Value};

use super::printed;
use super::sample::Benchmark;

pub fn samples(text: &str) -> Result<Vec<Benchmark>> {
    // Google Benchmark and Python write these words, which JSON does not have.
    let string_or_word = regex!(r#"("(?:[^"\\]|\\.)*")|-?(?:NaN|Infinity)"#);
    let text = string_or_word.replace_all(text, |found: &Captures| {
        found.get(1).map_or("null", |it| it.as_str()).to_owned()
    });
    let (mut samples, mut go_output) = (Vec::new(), String::new());
    for document in Deserializer::from_str(&text).into_iter() {
        let document: Value = document.context("it is not valid JSON")?;
        let results = list(&document["results"]).zip(1..);
        samples.extend(results.filter_map(|(it, number)| hyperfine(&document, it, number)));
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

/// `/KEY=VALUE` for each entry of an object.
fn parameters(object: &Value) -> String {
    let mut written = String::new();
    for (key, value) in object.as_object().into_iter().flatten() {
        let value = value.get("value").unwrap_or(value);
        let value = value.as_str().map_or(value.to_string(), String::from);
        written += &format!("/{key}={value}");
    }
    written
}

/// Each result is a benchmark of its own, even if `--command-name` gives several the same name.
fn hyperfine(document: &Value, result: &Value, number: usize) -> Option<Benchmark> {
    let name = result["name"].as_str().or(result["command"].as_str())?;
    let full_name = match parameters(&result["parameters"]) {
        none if none.is_empty() => format!("{name}/{number}"),
        parameters => format!("{name}{parameters}"),
    };
    // From version 2, hyperfine measures several things, and names the first that was asked for.
    let metric = document["primary_metric"].as_str();
    let summary = metric.map(|metric| &result["summary"][metric]);
    let unit = summary.map_or("s", |it| it["unit"].as_str().unwrap_or_default());
    let mut median = summary.unwrap_or(result)["median"].as_f64();
    // Under `--ignore-failure`, a command that crashes at once would seem to have got faster.
    let statuses = list(&result["measurements"]).filter_map(|run| run.get("exit_code"));
    if (statuses.chain(list(&result["exit_codes"]))).any(|status| *status != 0.0) {
        median = None;
    }
    Some(Benchmark::new(name, median, unit).in_full(full_name))
}

fn pytest(benchmark: &Value) -> Option<Benchmark> {
    let (name, full_name) = (benchmark["name"].as_str()?, benchmark["fullname"].as_str()?);
    let median = benchmark["stats"]["median"].as_f64();
    Some(Benchmark::new(name, median, "s").in_full(full_name.into()))
}

/// The median of the repetitions may stand beside them, where it changes nothing, or alone.
fn google(run: &Value) -> Option<Benchmark> {
    if run["run_type"] == "aggregate" && run["aggregate_name"] != "median" {
        return None;
    }
    let name = run["run_name"].as_str().or(run["name"].as_str())?;
    let time = if run["error_occurred"] == true || run["skipped"] == true {
        None
    } else {
        run["real_time"].as_f64()
    };
    Some(Benchmark::new(name, time, run["time_unit"].as_str()?))
}

fn jmh(result: &Value) -> Option<Benchmark> {
    let name = result["benchmark"].as_str()?.to_owned() + &parameters(&result["params"]);
    let (metric, mode) = (&result["primaryMetric"], result["mode"].as_str()?);
    let median = metric["scorePercentiles"]["50.0"].as_f64();
    let value = median.or(metric["score"].as_f64());
    let sample = Benchmark::new(&name, value, metric["scoreUnit"].as_str()?);
    Some(sample.in_full(format!("{name}/{mode}")))
}

/// Only its folder names the benchmark.
fn criterion_estimates(estimates: &Value) -> Option<Benchmark> {
    let median = estimates["median"].get("point_estimate")?;
    Some(Benchmark::new("time", median.as_f64(), "ns"))
}

fn cargo_criterion(message: &Value) -> Option<Benchmark> {
    let (name, median) = (message["id"].as_str()?, &message["median"]);
    let unit = median["unit"].as_str()?;
    Some(Benchmark::new(name, median["estimate"].as_f64(), unit))
}
