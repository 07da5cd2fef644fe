use proptest::prelude::*;

use super::read;

/// Each real file, and what it holds.
const FILES: [(&str, &str); 13] = [
    (
        "hyperfine-parameters.json",
        "load/n=0.01 1.647e-2 s; load/n=0.02 2.483e-2 s",
    ),
    ("hyperfine-failure.json", "false NaN s; true 3.950e-3 s"),
    (
        "hyperfine-1.json",
        "short 1.425e-2 s; sleep 0.02 2.503e-2 s",
    ),
    (
        "hyperfine-2.json",
        "short 1.330e-2 s; sleep 0.02 2.326e-2 s",
    ),
    (
        "pytest-benchmark.json",
        "test_a.py::test_parse 2.930e-7 s; test_sort 4.149e-5 s; test_b.py::test_parse 2.470e-7 s",
    ),
    (
        "google.json",
        "BM_Copy/4096/repeats:3 1.548e-7 s; BM_Empty/repeats:2 3.083e-9 s; BM_Broken NaN s",
    ),
    (
        "go.txt",
        "example.com/codec/json.BenchmarkParse 7.099e-9 s; BenchmarkCopy/size=64 3.391e-8 s; \
         BenchmarkNoisy 4.540e-8 s; example.com/codec/xml.BenchmarkParse 6.860e-9 s",
    ),
    ("go.jsonl", "BenchmarkParse 9.445e-9 s"),
    (
        "criterion.txt",
        "parse 12 6.159e-8 s; sort a list that is reversed/100 5.709e-6 s",
    ),
    (
        "criterion-bencher.txt",
        "parse 12 7.900e-8 s; sort a list that is reversed/100 3.581e-6 s",
    ),
    ("criterion-estimates.json", "time 7.907e-8 s"),
    (
        "cargo-criterion.jsonl",
        "Queries/[LIGHT] Bam query all 1.234e-5 s",
    ),
    (
        "jmh.json",
        "org.openjdk.jmh.samples.JMHSample_01_HelloWorld.wellHelloThere/paramA=17/paramB=33 \
         3.377e9 ops/s",
    ),
];

fn fixture(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/benchmarks");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

fn listed(text: &str) -> String {
    let all = read(text).unwrap().into_iter();
    let all = all.map(|it| format!("{} {:.3e} {}", it.name, it.value, it.unit));
    all.collect::<Vec<_>>().join("; ")
}

#[test]
fn each_tool_gives_one_value_for_each_benchmark_however_its_file_was_saved() {
    for (name, expected) in FILES {
        let text = fixture(name);
        assert_eq!(listed(&text), expected, "{name}");
        let saved = format!("\u{FEFF}\n{}", text.replace('\n', "\r\n\r\n"));
        assert_eq!(listed(&saved), expected, "{name}");
    }
}

#[test]
fn units_become_seconds_or_bytes() {
    let jmh = |unit| listed(&fixture("jmh.json").replace("ops/s", unit));
    assert!(jmh("ops/ms").ends_with(" 3.377e12 ops/s"));
    assert!(jmh("us/op").ends_with(" 3.377e3 s"));
    let primary = r#""primary_metric": "memory_peak_resident""#;
    let memory =
        fixture("hyperfine-2.json").replace(r#""primary_metric": "time_wall_clock""#, primary);
    assert_eq!(listed(&memory), "short 5.456e6 B; sleep 0.02 5.718e6 B");
}

#[test]
fn a_file_of_another_kind_is_refused_with_the_reason() {
    let error = |text: &str| read(text).unwrap_err().to_string();
    assert_eq!(error(" \n"), "it is empty");
    assert_eq!(
        error(&fixture("google.json")[..900]),
        "it is not valid JSON"
    );
    assert_eq!(error(&r#"{"a":"#.repeat(1000)), "it is not valid JSON");
    for other in [
        "[]",
        "{}",
        r#"{"results": [1]}"#,
        "[INFO] done",
        "Benchmarking 3 things",
    ] {
        assert!(error(other).starts_with("it holds no benchmark"), "{other}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn repeats_give_their_median(mut times in prop::collection::vec(1..1_000_000u32, 1..9)) {
        let line = |time| format!("BenchmarkA-8 \t 10\t {time} ns/op\n");
        let all = read(&times.iter().map(line).collect::<String>()).unwrap();
        times.sort_unstable();
        let median = f64::midpoint(times[(times.len() - 1) / 2].into(), times[times.len() / 2].into());
        prop_assert_eq!(all.len(), 1);
        prop_assert!((all[0].value * 1e9 - median).abs() < 1e-6);
    }
}
