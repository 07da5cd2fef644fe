//! `locate`, from finished results and from real test runners.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{BINARY, Ran, Sandbox, left_out};

/// The middle of three numbers, with a fault in line 7.
const MID: &str = "\
def mid(x, y, z):
    m = z
    if y < z:
        if x < y:
            m = y
        elif x < z:
            m = y
    else:
        if x > y:
            m = y
        elif x > z:
            m = x
    return m
";

/// The arguments of each test, and the lines that it runs. The last one fails.
const TESTS: [([u32; 3], &[u32]); 6] = [
    ([3, 3, 5], &[2, 3, 4, 6, 7, 13]),
    ([1, 2, 3], &[2, 3, 4, 5, 13]),
    ([3, 2, 1], &[2, 3, 9, 10, 13]),
    ([5, 5, 5], &[2, 3, 9, 11, 13]),
    ([5, 3, 4], &[2, 3, 4, 6, 13]),
    ([2, 1, 3], &[2, 3, 4, 6, 7, 13]),
];

const RESULTS: [&str; 5] = ["locate", "--coverage", "cov", "--junit", "junit.xml"];

fn junit(failing: &[usize]) -> String {
    let case = |n| {
        let body = if failing.contains(&n) {
            "<failure/>"
        } else {
            ""
        };
        format!(r#"<testcase classname="tests.test_mid" name="test_{n}">{body}</testcase>"#)
    };
    format!(
        "<testsuite>{}</testsuite>",
        (0..6).map(case).collect::<String>()
    )
}

fn contexts(file: &str, shift: u32) -> String {
    let mut lines = json!({ "1": [""] });
    for line in 2..=13 {
        let tests = (0..6).filter(|&n| TESTS[n].1.contains(&line));
        let phases =
            |n| ["setup", "run"].map(|phase| format!("tests/test_mid.py::test_{n}|{phase}"));
        lines[(line + shift).to_string()] = tests.flat_map(phases).collect();
    }
    let own = json!({ "contexts": { "1": ["tests/test_mid.py::test_5|run"] } });
    json!({ "meta": {}, "files": { file: { "contexts": lines }, "tests/test_mid.py": own } })
        .to_string()
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/mid.py", MID);
    sandbox.write("tests/test_mid.py", "assert mid(2, 1, 3) == 2\n");
    sandbox.write("junit.xml", junit(&[5]));
    sandbox.write("cov/coverage.json", contexts("src/mid.py", 0));
    sandbox
}

fn locate(sandbox: &Sandbox, more: &[&str]) -> Ran {
    sandbox.culprit(&[&RESULTS, more].concat())
}

fn ranking(sandbox: &Sandbox, more: &[&str]) -> Value {
    locate(sandbox, &[&["--json"], more].concat())
        .expect(0)
        .json()
}

fn column(result: &Value, field: &str) -> Value {
    let suspects = result["suspects"].as_array().unwrap();
    suspects
        .iter()
        .map(|suspect| suspect[field].clone())
        .collect()
}

#[test]
fn a_worked_spectrum_gets_its_scores_and_honest_ties() {
    let sandbox = project();
    let result = ranking(&sandbox, &[]);
    assert_eq!(
        [
            &result["schema"],
            &result["formula"],
            &result["passed"],
            &result["failed"]
        ],
        [&json!(1), &json!("ochiai"), &json!(5), &json!(1)]
    );
    let first = json!({
        "file": "src/mid.py", "line": 7, "score": 0.5f64.sqrt(), "rank_best": 1, "rank_worst": 1,
        "ef": 1, "ep": 1, "nf": 0, "np": 4, "text": "m = y", "kind": "line",
    });
    assert_eq!(result["suspects"][0], first);
    assert_eq!(
        column(&result, "line"),
        json!([7, 6, 4, 3, 2, 13, 9, 11, 5, 10])
    );
    assert_eq!(
        column(&result, "rank_best"),
        json!([1, 2, 3, 4, 4, 4, 7, 7, 7, 7])
    );
    assert_eq!(
        column(&result, "rank_worst"),
        json!([1, 2, 3, 6, 6, 6, 10, 10, 10, 10])
    );
    for (formula, scores) in [("tarantula", [5.0 / 6.0, 5.0 / 7.0]), ("dstar", [1.0, 0.5])] {
        let result = ranking(&sandbox, &["--formula", formula, "--top", "2"]);
        assert_eq!(column(&result, "score"), json!(scores));
    }
    locate(&sandbox, &["--top", "4"])
        .says("4-6  0.408   1 of 1   5 of 5  src/mid.py:3  if y < z:")
        .says("2 more, 2 tied with the last");
}

#[test]
fn a_stack_trace_breaks_a_tie_and_changes_no_rank() {
    let sandbox = project();
    for path in ["/ci/src/mid.py", r"C:\ci\src\mid.py"] {
        let trace = format!(r#"<failure>File "{path}", line 13, in mid</failure>"#);
        sandbox.write("junit.xml", junit(&[5]).replace("<failure/>", &trace));
        let fourth = &ranking(&sandbox, &[])["suspects"][3];
        assert_eq!([&fourth["line"], &fourth["rank_worst"]], [13, 6]);
    }
}

#[test]
fn a_line_that_only_failures_run_leads_under_dstar() {
    let sandbox = project();
    sandbox.write("junit.xml", junit(&[0, 5]));
    let result = ranking(&sandbox, &["--formula", "dstar", "--top", "2"]);
    assert_eq!(column(&result, "line"), json!([7, 6]));
    assert_eq!(column(&result, "score"), json!([f64::MAX, 4.0]));
}

#[test]
fn test_files_are_ranked_only_on_request() {
    let result = ranking(&project(), &["--include-tests", "--top", "1"]);
    assert_eq!(column(&result, "file"), json!(["tests/test_mid.py"]));
}

fn per_test(format: &str, run: &[u32]) -> String {
    let lines = |line: fn(u32, bool) -> String| -> String {
        (2..=13).map(|n| line(n, run.contains(&n))).collect()
    };
    match format {
        "lcov" => format!(
            "TN:\nSF:C:\\ci\\src\\mid.py\n{}end_of_record\n",
            lines(|n, hit| format!("DA:{n},{}\n", u8::from(hit)))
        ),
        "xml" => format!(
            "<coverage><sources><source>/ci/src</source></sources>\
             <class filename='mid.py'><lines>{}</lines></class></coverage>",
            lines(|n, hit| format!("<line number='{n}' hits='{}'/>", u8::from(hit)))
        ),
        "out" => format!(
            "mode: set\n{}",
            lines(|n, hit| format!("example.com/m/src/mid.py:{n}.2,{n}.9 1 {}\n", u8::from(hit)))
        ),
        _ => json!({ "files": { "src/mid.py": { "executed_lines": run } } }).to_string(),
    }
}

#[test]
fn every_format_in_every_encoding_ranks_alike() {
    let expected = ranking(&project(), &[]);
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| format!("\u{feff}\n{text}").replace('\n', "\r\n").into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for format in ["lcov", "xml", "out", "json"] {
        let sandbox = project();
        sandbox.write("cov/coverage.json", "not coverage");
        for (n, (_, run)) in TESTS.iter().enumerate() {
            sandbox.write(
                format!("cov/test_{n}.{format}"),
                encodings[n % 3](per_test(format, run)),
            );
        }
        assert_eq!(ranking(&sandbox, &[]), expected, "{format}");
    }
    let sandbox = project();
    let record = |n: usize| per_test("lcov", TESTS[n].1).replace("TN:", &format!("TN:test_{n}"));
    sandbox.write("cov/all.info", (0..6).map(record).collect::<String>());
    assert_eq!(
        ranking(&sandbox, &[]),
        expected,
        "coverage that is given twice counts once"
    );
}

#[test]
fn a_test_without_coverage_is_left_out_and_named() {
    let sandbox = project();
    sandbox.write("junit.xml", junit(&[1, 5]));
    std::fs::remove_file(sandbox.dir.join("cov/coverage.json")).unwrap();
    for n in [0, 2, 3, 4, 5] {
        sandbox.write(format!("cov/test_{n}.out"), per_test("out", TESTS[n].1));
    }
    let ran = locate(&sandbox, &["--json"])
        .says("1 failing test with no coverage: tests.test_mid::test_1");
    assert_eq!(ran.json()["failed"], 1);
    std::fs::remove_file(sandbox.dir.join("cov/test_5.out")).unwrap();
    locate(&sandbox, &[])
        .expect(1)
        .says("no failing test (")
        .says("panic");
}

#[test]
fn results_that_cannot_be_ranked_say_how_to_mend_them() {
    let whole = contexts("src/mid.py", 0);
    let deep = format!(r#"{{"files": {}"#, "[".repeat(100_000));
    for (file, content, advice) in [
        ("junit.xml", junit(&[]), "no failing test among the 6"),
        (
            "junit.xml",
            junit(&[5]).replace("test_", "other_"),
            "do not match",
        ),
        ("junit.xml", "<html/>".into(), "not a JUnit XML report"),
        ("cov", per_test("json", &[2]), "--cov-context=test"),
        ("cov", per_test("lcov", &[2]), "no per-test data"),
        ("cov", per_test("xml", &[2]), "no per-test data"),
        ("cov", whole[..whole.len() / 2].into(), "not whole"),
        ("cov", deep, "not whole"),
        ("cov", "SF:a\nDA:x\n".into(), "line 2"),
        ("cov", "SF:a\nDA:1,1\n".into(), "cut short"),
        (
            "cov",
            "SQLite format 3\0".into(),
            "coverage json --show-contexts",
        ),
        ("cov", String::new(), "empty"),
        ("cov", contexts("tests/helpers.py", 0), "--include-tests"),
    ] {
        let sandbox = Sandbox::folder();
        sandbox.write("junit.xml", junit(&[5]));
        sandbox.write("cov", &whole);
        sandbox.write(file, content);
        let error = locate(&sandbox, &["--json"]).expect(1).json();
        assert!(
            error["error"].as_str().unwrap().contains(advice),
            "{advice}: {error}"
        );
    }
    let sandbox = Sandbox::folder();
    sandbox.culprit(&["locate"]).expect(1).says("--logs DIR");
    sandbox.culprit(&RESULTS[..3]).expect(1).says("go together");
    sandbox
        .culprit(&["locate", "--", "make", "test"])
        .expect(1)
        .says("--coverage");
    sandbox
        .culprit(&["locate", "--", "./pytest"])
        .expect(1)
        .says("pip install pytest");
}

#[test]
fn a_commit_keeps_its_lines_after_they_have_moved() {
    let sandbox = project();
    sandbox.write(
        "src/mid.py",
        MID.replace("z:\n            m = y", "z:\n            m = x")
            .replace("m = z", "m = 0"),
    );
    sandbox.commit("before");
    sandbox.write("src/mid.py", MID);
    let culprit = sandbox.commit("fault");
    sandbox.git(&["mv", "src/mid.py", "src/mé dian.py"]);
    sandbox.write("src/mé dian.py", format!("# one\n{MID}"));
    sandbox.commit("rename");
    sandbox.write("src/mé dian.py", format!("# one\n# two\n{MID}"));
    sandbox.write("cov/coverage.json", contexts("src/mé dian.py", 2));
    assert_eq!(
        column(&ranking(&sandbox, &["--commit", &culprit]), "line"),
        json!([9, 4])
    );
    let from_below = [
        "-C",
        "cov",
        "locate",
        "--json",
        "--coverage",
        ".",
        "--junit",
        "../*.xml",
    ];
    let result = sandbox.culprit(&[&from_below[..], &["--commit", &culprit]].concat());
    assert_eq!(
        column(&result.expect(0).json(), "text"),
        json!(["m = y", "m = z"])
    );
    locate(&sandbox, &["--commit", "HEAD"])
        .expect(1)
        .says("no test runs a line");
}

#[test]
fn source_stays_text_in_every_report() {
    let sandbox = project();
    let hostile = "m = '<script>|\x1b]0;x\x07 ##[error] ]]>'";
    sandbox.write("src/mid.py", MID.replace("m = y", hostile));
    let names = ["r.json", "r.md", "r.html", "r.xml"];
    let ran = locate(&sandbox, &names.map(|name| ["--report", name]).concat()).expect(0);
    let [json, markdown, html, xml] = names.map(|name| sandbox.read(name));
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["suspects"][0]["text"],
        hostile
    );
    for output in [&ran.stdout, &json, &markdown, &html, &xml] {
        assert!(
            !output.contains('\x1b') && !output.contains("##["),
            "{output}"
        );
    }
    for markup in [&markdown, &html, &xml] {
        assert!(
            markup.contains("&lt;script&gt;") && !markup.contains("<script"),
            "{markup}"
        );
    }
    assert!(
        html.contains(r#"id="f0-7" class="shaded" style="--heat: 100""#),
        "{html}"
    );
    assert!(html.contains(r#"id="f0-5" class="cleared""#), "{html}");
}

pub fn have_pytest_cov() -> bool {
    let import = Command::new("python3")
        .args(["-c", "import pytest_cov"])
        .output();
    import.is_ok_and(|output| output.status.success()) || left_out("pytest-cov")
}

/// Whether rustup's LLVM tools, or a system's of the same version as rustc's, are installed.
pub fn have_llvm_tools() -> bool {
    let script = r#"major=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
        command -v "llvm-cov-$major" || test -x "$(rustc --print target-libdir)/../bin/llvm-cov""#;
    Ran::of(Command::new("sh").args(["-c", script])).status == Some(0) || left_out("llvm-tools")
}

#[test]
fn pytest_is_run_and_measured() {
    if !have_pytest_cov() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("src/mid.py", MID);
    sandbox.write(".gitignore", "__pycache__\n");
    let tests = format!(
        "import pytest\nfrom src.mid import mid\nclass TestMid:\n    \
         @pytest.mark.parametrize('a', {:?}, ids=lambda a: '|'.join(map(str, a)))\n    \
         def test_mid(self, a):\n        assert mid(*a) == sorted(a)[1]\n",
        TESTS.map(|(arguments, _)| arguments)
    );
    sandbox.write("tests/test_mid.py", tests);
    sandbox.commit("project");
    let pytest = ["locate", "--json", "--", "python3", "-m", "pytest"];
    assert_eq!(
        sandbox.culprit(&pytest).expect(0).json(),
        ranking(&project(), &[])
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    let without = sandbox.culprit(&[&pytest[..], &["-p", "no:pytest_cov"]].concat());
    without.expect(1).says("pip install pytest-cov");
}

pub const CRATE: &str = "\
pub fn distance(a: i32, b: i32) -> i32 {
    if a < b {
        return a - b;
    }
    a - b
}
#[cfg(test)]
mod tests {
    #[test]
    fn down() {
        assert_eq!(super::distance(3, 1), 2);
    }
    #[test]
    fn up() {
        assert_eq!(super::distance(1, 3), 2);
    }
    #[test]
    #[ignore]
    fn later() {}
    #[test]
    fn filtered_out() {}
}
";

pub const MANIFEST: &str = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n";

#[test]
fn cargo_test_is_run_and_measured() {
    if !have_llvm_tools() {
        return;
    }
    let sandbox = Sandbox::folder();
    sandbox.write("Cargo.toml", MANIFEST);
    sandbox.write("src/lib.rs", CRATE);
    let mut command = sandbox.command(BINARY);
    command.args([
        "locate", "--json", "--", "cargo", "test", "--lib", "--", "--skip", "filtered",
    ]);
    let result = Ran::of(&mut command).expect(0).json();
    assert_eq!([&result["passed"], &result["failed"]], [1, 1]);
    let first = &result["suspects"][0];
    assert_eq!(
        [&first["file"], &first["text"]],
        ["src/lib.rs", "return a - b;"]
    );
    assert_eq!(first["rank_worst"], 1, "{result:#}");
    Ran::of(command.env("LLVM_COV", "absent"))
        .expect(1)
        .says("rustup component add llvm-tools");
}
