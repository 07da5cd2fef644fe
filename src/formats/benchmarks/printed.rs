//! What `go test -bench` and `cargo bench` print.

use regex::regex;

use super::sample::Sample;

pub fn samples(text: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    let (mut package, mut go_name, mut previous) = ("", None, "");
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        package = line.strip_prefix("pkg: ").unwrap_or(package);
        // What a Go benchmark prints comes between its name and its numbers.
        let name = regex!(r"^Benchmark(?:[^\p{Ll}\s]\S*)?(?:\s+|$)").find(line);
        go_name = name.map(|name| name.as_str().trim_end()).or(go_name);
        let numbers = &line[name.map_or(0, |name| name.end())..];
        let go = go_name.and_then(|name| go(package, name, numbers));
        go_name = go_name.filter(|_| go.is_none());
        samples.extend(go.or(criterion(previous, line)).or(libtest(line)));
        previous = line;
    }
    samples
}

/// The first figure, which is the time unless the benchmark has put its own in that place.
fn go(package: &str, name: &str, numbers: &str) -> Option<Sample> {
    let found = regex!(r"^\d+ *\t\s*(\S+) (\S+)").captures(numbers)?;
    // The number of cores at the end would give it another name on each machine.
    let short_name = regex!(r"-\d+$").replace(name, "");
    let sample = Sample::new(&short_name, found[1].parse().ok(), &found[2]);
    Some(sample.in_full(format!("{package}.{name}").trim_start_matches('.').into()))
}

/// The estimate stands between its bounds. A long name has a line of its own.
fn criterion(previous: &str, line: &str) -> Option<Sample> {
    let found = regex!(r"^(.*?)\s*time: +\[\S+ \S+ (\S+) (\S+) \S+ \S+\]$").captures(line)?;
    let name = Some(&found[1]).filter(|name| !name.is_empty());
    let value = found[2].parse().ok();
    Some(Sample::new(name.unwrap_or(previous), value, &found[3]))
}

/// Rust's own harness prints this, and so does criterion with `--output-format bencher`.
fn libtest(line: &str) -> Option<Sample> {
    let found = regex!(r"^test (.+?) +\.\.\. bench: +(\S+) (\S+)").captures(line)?;
    let value = found[2].replace(',', "").parse().ok();
    Some(Sample::new(&found[1], value, &found[3]))
}
