//! The results of benchmark tools, told apart by their content.

mod json;
mod printed;
mod sample;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};

use crate::text::without_colours;
pub use sample::Benchmark;

/// One value for each benchmark, in the order of the file. Samples from one process are not
/// independent runs, so they give only their median.
pub fn read(text: &str) -> Result<Vec<Benchmark>> {
    let text = without_colours(text.trim_start_matches('\u{FEFF}').trim());
    let text = text.replace('\r', "\n");
    ensure!(!text.is_empty(), "it is empty");
    // The output of a build tool can start with a bracket too.
    let samples = if regex::regex!(r#"^(\[\s*)?(\{\s*["}]|\])"#).is_match(&text) {
        json::samples(&text)?
    } else {
        printed::samples(&text)
    };
    ensure!(
        !samples.is_empty(),
        "it holds no benchmark. These are read: the JSON of hyperfine (--export-json), \
         pytest-benchmark (--benchmark-json), Google Benchmark (--benchmark_out) and JMH (-rf \
         json); criterion's estimates.json; and the output of `cargo bench` and `go test -bench`"
    );
    Ok(sample::merge(&samples))
}
