//! `suspects`: what it takes a hint from, and what it says.

use serde_json::Value;

use super::{COMMITS, history, project, topic};
use crate::support::{BINARY, Ran, Sandbox};

fn guess(sandbox: &Sandbox, good: &str, arguments: &[&str]) -> Value {
    let fixed = ["suspects", "--json", "--good", good];
    let ran = sandbox.culprit(&[&fixed, arguments].concat());
    ran.expect(0).json()
}

#[track_caller]
fn assert_first(guess: &Value, id: &str, reason: &str) {
    let first = &guess["suspects"][0];
    assert_eq!(first["id"], id, "{guess:#}");
    assert!(first["reasons"].to_string().contains(reason), "{guess:#}");
}

#[test]
fn a_sentence_finds_the_commit_with_its_rare_word() {
    let (sandbox, ids) = project(0);
    let hint = format!("Reading {}s gives no text", topic(20));
    let listed = guess(&sandbox, &ids[0], &["--hint", &hint]);
    assert_first(&listed, &ids[20], &format!("`read_{}`", topic(20)));
    assert_eq!(listed["schema"], 1);
    assert_eq!(listed["suspects"].as_array().unwrap().len(), 10);

    let all = guess(&sandbox, &ids[0], &["--hint", &hint, "-n", "1000"]);
    let all = all["suspects"].as_array().unwrap().iter();
    let chances: Vec<f64> = all.map(|it| it["chance"].as_f64().unwrap()).collect();
    assert_eq!(chances.len(), COMMITS);
    assert!(chances.is_sorted_by(|a, b| a >= b));
    assert!((chances.iter().sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn it_runs_nothing_and_prints_the_search_that_proves_its_guess() {
    let (sandbox, ids) = project(20);
    let mark = sandbox.outside("ran");
    let probe = format!("touch {}; test ! -e bug", mark.display());
    let ran = sandbox.culprit(&["suspects", "--good", &ids[0], "--", &probe]);
    let text = ran.expect(0).says("This is a guess").stdout;
    assert!(!mark.exists());
    let next = text.lines().last().unwrap().trim();
    let next = next.replacen("git culprit run", &format!("'{BINARY}' run --json"), 1);
    Ran::of(sandbox.command("sh").args(["-c", &next])).blames(&ids[20]);
}

#[test]
fn the_one_test_that_a_command_names_is_the_hint() {
    // A file, the form of a test in it, and commands that name the test `second_case`.
    let languages: [(&str, &str, &[&[&str]]); 5] = [
        (
            "tests/test_reading.py",
            "def test_NAME():\n    assert CALL('')\n\n",
            &[
                &["pytest", "tests/test_reading.py::test_second_case"],
                &["pytest -q -k second_case"],
                &[
                    "python",
                    "-m",
                    "unittest",
                    "tests.test_reading.test_second_case",
                ],
            ],
        ),
        (
            "src/lib.rs",
            "    #[test]\n    fn NAME() {\n        CALL();\n    }\n\n",
            &[&["cargo", "test", "tests::second_case"]],
        ),
        (
            "pkg/reading_test.go",
            "func Test_NAME(t *testing.T) {\n\tCALL()\n}\n\n",
            &[&["go", "test", "-run", "^Test_second_case$", "./..."]],
        ),
        (
            "reading.test.js",
            "it('takes the NAME', () => {\n  CALL()\n})\n",
            &[&["npx", "jest", "-t", "takes the second_case"]],
        ),
        (
            "src/test/java/ReadingTest.java",
            "  @Test\n  public void NAME() {\n    CALL();\n  }\n\n",
            &[&["mvn", "test", "-Dtest=ReadingTest#second_case"]],
        ),
    ];
    let (sandbox, ids) = project(0);
    for (path, form, commands) in languages {
        let tests =
            [("first_case", 10), ("second_case", 20), ("third_case", 30)].map(|(name, n)| {
                form.replace("NAME", name)
                    .replace("CALL", &format!("read_{}", topic(n)))
            });
        sandbox.write(path, tests.concat());
        for &command in commands {
            let listed = guess(&sandbox, &ids[0], &[&["--"], command].concat());
            assert_first(&listed, &ids[20], &topic(20));
            let text = listed.to_string();
            assert!(
                !text.contains(&topic(10)) && !text.contains(&topic(30)),
                "{listed:#}"
            );
        }
        std::fs::remove_file(sandbox.dir.join(path)).unwrap();
    }
}

#[test]
fn a_new_case_outweighs_the_runner_that_the_command_names() {
    let (sandbox, ids) = project(0);
    let runner = format!("read_{0}(); read_{0}(); read_{0}()\n", topic(7));
    sandbox.write("tests/runner.py", runner);
    sandbox.commit("Add a runner");
    sandbox.write("tests/data/cases.txt", format!("{}\n", topic(20)));
    let listed = guess(&sandbox, &ids[0], &["--", "python3", "tests/runner.py"]);
    let listed = listed["suspects"].as_array().unwrap();
    let chance = |id: &str| listed.iter().find(|it| it["id"] == id)?["chance"].as_f64();
    assert!(chance(&ids[20]) > chance(&ids[7]), "{listed:#?}");
}

#[test]
fn a_script_outside_the_repository_is_a_hint() {
    let (sandbox, ids) = project(0);
    sandbox.write("../repro.py", format!("read_{}('')", topic(20)));
    let listed = guess(&sandbox, &ids[0], &["--", "python ../repro.py"]);
    assert_first(&listed, &ids[20], &topic(20));
}

#[test]
fn an_assertion_leads_to_the_test_around_it_and_passing_tests_are_left_out() {
    let (sandbox, ids) = project(0);
    let tests = [10, 20].map(|n| format!("func Test{n}() {{\n\t{}()\n\tcheck()\n}}\n\n", topic(n)));
    sandbox.write("a_test.go", tests.concat());
    sandbox.commit("Add tests");
    let output = format!(
        "--- PASS: Test_read_{}\n    a_test.go:8: wrong\n",
        topic(30)
    );
    let listed = guess(
        &sandbox,
        &ids[COMMITS / 8],
        &["--hint", &output, "--path", "src"],
    );
    assert_first(&listed, &ids[20], &topic(20));
    assert!(!listed.to_string().contains(&topic(30)), "{listed:#}");
}

#[test]
fn a_frame_leads_to_the_commit_that_wrote_its_line() {
    let frames = [
        (
            "app/core.py",
            r#"  File "/ci/work/app/core.py", line 151, in go"#,
        ),
        (
            "app/core.js",
            "    at go (file:///ci/work/app/core.js:151:9)",
        ),
        ("app/core.ts", r"    at go (C:\ci\app\core.ts:151:9)"),
        (
            "src/core.rs",
            "thread 'main' panicked at src/core.rs:151:9:",
        ),
        ("app/core.go", "\texample.com/m/app/core.go:151 +0x1d"),
        ("src/org/a/Core.java", "\tat org.a.Core$1.go(Core.java:151)"),
        (
            "lib/core.c",
            "\x1b[1mprog: ../lib/core.c:151: go: Assertion `p' failed.",
        ),
    ];
    // Commit n changes line 50 n + 1 of each file. Namesakes must not be taken for them.
    let (sandbox, ids) = history((0..6).map(|n| {
        let line = |at: usize| format!("{at} = {}\n", at.is_multiple_of(50) && at <= 50 * n);
        let text: String = (0..300).map(line).collect();
        let mut files = frames
            .map(|(path, _)| (path.to_owned(), text.clone()))
            .to_vec();
        files.extend(["src/org/b/Core.java", "old/core.py"].map(|path| (path.into(), "".into())));
        files
    }));
    for (path, frame) in frames {
        let listed = guess(&sandbox, &ids[0], &["--hint", frame]);
        assert_first(&listed, &ids[3], &format!("last changed {path}:151"));
    }
    let foreign = r#"File "/venv/site-packages/other/core.py", line 151"#;
    let listed = guess(&sandbox, &ids[0], &["--hint", foreign]);
    assert!(!listed.to_string().contains(":151"), "{listed:#}");
}

#[test]
fn a_merge_gets_what_its_branch_earns() {
    let (sandbox, ids) = project(0);
    sandbox.git(&["checkout", "-qb", "side", &ids[5]]);
    sandbox.write("src/quota.py", "def enforce_quota(): pass\n");
    let inner = sandbox.commit("One");
    sandbox.commit("Two");
    sandbox.git(&["checkout", "-q", "main"]);
    sandbox.git(&["merge", "-q", "side", "-m", "Three"]);
    let merge = sandbox.git(&["rev-parse", "HEAD"]);
    let hint = ["--hint", "enforceQuota throws"];
    assert_first(&guess(&sandbox, &ids[0], &hint), &inner, "enforce_quota");
    let mainline = guess(
        &sandbox,
        &ids[0],
        &[&hint[..], &["--first-parent"]].concat(),
    );
    assert_first(&mainline, &merge, &format!("merges {}", &inner[..9]));
    assert_eq!(mainline["commits"], COMMITS + 1);
}

#[test]
fn paths_and_priors_count_too() {
    let (sandbox, ids) = project(0);
    let hint = format!("{} {}", topic(20), topic(30));
    for n in [20, 30] {
        let prior = format!("src/{}.py=5", topic(n));
        let listed = guess(&sandbox, &ids[0], &["--hint", &hint, "--prior", &prior]);
        assert_first(&listed, &ids[n], &topic(n));
    }
    let path = format!("src/{}.py", topic(7));
    let listed = guess(&sandbox, &ids[0], &["--hint", &hint, "--path", &path]);
    assert_eq!(listed["suspects"][0]["id"], ids[7]);
    assert_eq!(listed["suspects"][0]["chance"], 1.0);
}

#[test]
fn a_useless_hint_is_refused_with_its_fault() {
    let (sandbox, ids) = project(0);
    sandbox.write("empty", " \n");
    sandbox.write("binary", b"\x7fELF\0\0\x01");
    let huge = std::fs::File::create(sandbox.dir.join("huge")).unwrap();
    huge.set_len(100 << 20).unwrap();
    for (file, fault) in [
        ("empty", "is empty"),
        ("binary", "is not text"),
        ("huge", "is over 32 MB"),
        ("absent", "cannot read --hint-file"),
    ] {
        let ran = sandbox.culprit(&["suspects", "--good", &ids[0], "--hint-file", file]);
        ran.expect(1).says(fault);
    }
    let ran = sandbox.culprit(&["suspects", "--hint", "unheard of"]);
    ran.expect(0).says("no commit shares a word");
}

#[test]
fn a_long_log_on_standard_input_is_cut_to_its_failure() {
    let (sandbox, ids) = project(0);
    let noise = format!("step with {}\r\n", topic(30)).repeat(5000);
    let calm = "waiting\r\n".repeat(50);
    let log = format!("{noise}{calm}Error in read_{}\r\n{calm}{noise}", topic(20));
    let utf16 = "\u{feff}".encode_utf16().chain(log.encode_utf16());
    let file = sandbox.outside("log");
    std::fs::write(&file, Vec::from_iter(utf16.flat_map(u16::to_le_bytes))).unwrap();
    let mut command = sandbox.command(BINARY);
    command.args(["suspects", "--json", "--good", &ids[0], "--hint-file", "-"]);
    let listed = Ran::of(command.stdin(std::fs::File::open(file).unwrap()))
        .expect(0)
        .json();
    assert_first(&listed, &ids[20], &topic(20));
    assert!(!listed.to_string().contains(&topic(30)), "{listed:#}");
}

#[test]
fn no_word_of_a_hint_is_shown_unless_the_repository_has_it() {
    let (sandbox, ids) = project(0);
    let hint = format!(
        "read_{}(hunter2pass) in /home/hunter2pass/src/{0}.py:1",
        topic(20)
    );
    let ran = sandbox.culprit(&["suspects", "--good", &ids[0], "--hint", &hint]);
    let ran = ran.expect(0).says(&ids[20][..9]);
    assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let (mut sandbox, ids) = project(0);
    sandbox.git(&["config", "uploadpack.allowFilter", "true"]);
    let source = format!("file://{}", sandbox.dir.display());
    sandbox.git(&["clone", "-qn", "--filter=blob:none", &source, "../partial"]);
    sandbox.dir = sandbox.outside("partial");
    let objects = sandbox.git(&["count-objects", "-v"]);
    let hint = format!("src/{}.py:1: error", topic(20));
    let listed = guess(&sandbox, &ids[0], &["--hint", &hint]);
    assert_first(&listed, &ids[20], &topic(20));
    assert!(listed["warnings"].to_string().contains("not in this clone"));
    assert_eq!(sandbox.git(&["count-objects", "-v"]), objects);
}
