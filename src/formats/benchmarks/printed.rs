//! What `go test -bench` and `cargo bench` print.

use regex::regex;

use super::sample::Benchmark;

pub fn samples(text: &str) -> Vec<Benchmark> {
    let mut samples = go(text);
    let mut previous = "";
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        samples.extend(criterion(previous, line).or(libtest(line)));
        previous = line;
    }
    samples
}

/// The first figure of each result, which is the time unless the benchmark has put its own there.
fn go(text: &str) -> Vec<Benchmark> {
    let mut results = Vec::new();
    let (mut package, mut name) = (String::new(), None);
    for line in text.lines().map(str::trim) {
        if let Some(path) = line.strip_prefix("pkg: ") {
            package = format!("{path}.");
        }
        // What a benchmark prints comes between its name and its numbers.
        let start = regex!(r"^Benchmark(?:[^\p{Ll}\s]\S*)?(?:\s+|$)").find(line);
        name = start.map(|name| name.as_str().trim_end()).or(name);
        let rest = &line[start.map_or(0, |name| name.end())..];
        if let Some(figure) = regex!(r"^\d+ *\t\s*(\S+) (\S+)").captures(rest)
            && let Some(name) = name.take()
        {
            results.push((package.clone(), name, figure));
        }
    }
    // The count of cores would give a benchmark another name on each machine. Go adds none on one
    // core, so a number is that count only if every name ends in it.
    let first = results.first().map_or("", |(_, name, _)| name);
    let cores = regex!(r"-\d+$").find(first).map_or("", |it| it.as_str());
    let is_shared = results.iter().all(|(_, name, _)| name.ends_with(cores));
    let cores = if is_shared { cores } else { "" };
    let samples = results.iter().map(|(package, printed, figure)| {
        let name = &printed[..printed.len() - cores.len()];
        let mut sample = Benchmark::new(name, figure[1].parse().ok(), &figure[2]);
        sample.aliases.push(format!("{package}{printed}"));
        sample.in_full(format!("{package}{name}"))
    });
    samples.collect()
}

/// The estimate stands between its bounds. A long name has a line of its own.
fn criterion(previous: &str, line: &str) -> Option<Benchmark> {
    let found = regex!(r"^(.*?)\s*time: +\[\S+ \S+ (\S+) (\S+) \S+ \S+\]$").captures(line)?;
    let name = Some(&found[1]).filter(|name| !name.is_empty());
    let value = found[2].parse().ok();
    Some(Benchmark::new(name.unwrap_or(previous), value, &found[3]))
}

/// Rust's own harness prints this, and so does criterion with `--output-format bencher`.
fn libtest(line: &str) -> Option<Benchmark> {
    let found = regex!(r"^test (.+?) +\.\.\. bench: +(\S+) (\S+)").captures(line)?;
    let value = found[2].replace(',', "").parse().ok();
    Some(Benchmark::new(&found[1], value, &found[3]))
}
