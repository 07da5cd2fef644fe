//! The scripts of `probes/`, run with the real tools.

use crate::support::{Ran, Sandbox, have, have_python};

/// A project whose `source` file holds `template`, with `ANSWER` replaced. Its test wants 42.
struct Project {
    probe: &'static str,
    files: &'static [(&'static str, &'static str)],
    source: &'static str,
    template: &'static str,
    /// Arguments that select no test.
    no_test: &'static [&'static str],
}

impl Project {
    fn create(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        for (path, content) in self.files {
            sandbox.write(path, content);
        }
        self.answer(&sandbox, "42");
        let chosen = sandbox.culprit(&["init", "--json"]).expect(0).json();
        assert_eq!(chosen["probe"], self.probe);
        sandbox
    }

    fn answer(&self, sandbox: &Sandbox, answer: &str) {
        sandbox.write(self.source, self.template.replace("ANSWER", answer));
    }

    fn tells_broken_from_failing(&self) {
        let sandbox = self.create();
        probe(&sandbox, &[]).expect(0);
        probe(&sandbox, self.no_test).expect(125);
        self.answer(&sandbox, "41");
        probe(&sandbox, &[]).expect(1);
        self.answer(&sandbox, "4 2 (");
        probe(&sandbox, &[]).expect(125);
    }
}

fn probe(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Ran::of(sandbox.command("./culprit-probe.sh").args(arguments))
}

const C_SOURCE: &str = "int main(void) { return (ANSWER) != 42; }\n";

const CARGO: Project = Project {
    probe: "cargo",
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false\n",
        ),
        (".gitignore", "target\nCargo.lock\n"),
    ],
    source: "src/lib.rs",
    template: "#[test] fn answer() { assert_eq!(ANSWER, 42); }\n",
    no_test: &["absent"],
};

#[test]
fn cargo() {
    CARGO.tells_broken_from_failing();
}

#[test]
fn go() {
    let project = Project {
        probe: "go",
        files: &[
            ("go.mod", "module example.com/a\ngo 1.16\n"),
            (
                "a_test.go",
                "package a\nimport \"testing\"\n\
                 func TestAnswer(t *testing.T) { if answer != 42 { t.Fail() } }\n",
            ),
        ],
        source: "a.go",
        template: "package a\nvar answer = ANSWER\n",
        no_test: &["-run", "Absent"],
    };
    if have("go") {
        project.tells_broken_from_failing();
    }
}

#[test]
fn pytest() {
    let project = Project {
        probe: "pytest",
        files: &[
            ("pyproject.toml", ""),
            (
                "tests/test_a.py",
                "import a, pytest\ndef test_answer(): assert a.answer == 42\n\
                 def test_skipped(): pytest.skip()\n",
            ),
        ],
        source: "src/a.py",
        template: "answer = ANSWER\n",
        no_test: &["-k", "test_skipped"],
    };
    if have_python("pytest") {
        project.tells_broken_from_failing();
        let sandbox = project.create();
        let mut without_pytest = sandbox.command("./culprit-probe.sh");
        Ran::of(without_pytest.env("PYTHON", "false"))
            .expect(255)
            .says("cannot import pytest");
    }
}

#[test]
fn npm() {
    let project = Project {
        probe: "npm",
        files: &[
            ("package.json", r#"{"scripts": {"test": "node test.js"}}"#),
            (".npmrc", "offline=true\nupdate-notifier=false\n"),
            (
                "test.js",
                "require('assert').equal(require(process.argv[2] || './a'), 42);\n",
            ),
        ],
        source: "a.js",
        template: "module.exports = ANSWER;\n",
        no_test: &["./absent"],
    };
    if have("npm") {
        project.tells_broken_from_failing();
    }
}

#[test]
fn ctest() {
    let project = Project {
        probe: "ctest",
        files: &[(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nenable_testing()\n\
             add_executable(a a.c)\nadd_test(NAME answer COMMAND a)\n",
        )],
        source: "a.c",
        template: C_SOURCE,
        no_test: &["-R", "absent"],
    };
    if have("ctest") {
        project.tells_broken_from_failing();
    }
}

#[test]
fn make() {
    // The build is the default target, or a part of the test target.
    let makefiles: [&[_]; 2] = [
        &[("Makefile", ".PHONY: a\na:\n\tcc -o a a.c\ncheck:\n\t./a\n")],
        &[("Makefile", "test:\n\tcc -o a a.c\n\t./a\n")],
    ];
    if have("make") {
        for files in makefiles {
            let (source, template, no_test) = ("a.c", C_SOURCE, &["absent"]);
            Project {
                probe: "make",
                files,
                source,
                template,
                no_test,
            }
            .tells_broken_from_failing();
        }
    }
}

#[test]
fn the_template_stops_a_search_until_it_has_a_test() {
    let sandbox = Sandbox::folder();
    sandbox.culprit(&["init"]).expect(0);
    probe(&sandbox, &[]).expect(255).says("check()");
    for (test, status) in [("true", 0), ("false", 1), ("./absent", 125)] {
        probe(&sandbox, &[test]).expect(status);
    }
}

/// Test frameworks for .NET come from the network, so a stand-in prints VSTest's summaries.
#[test]
fn dotnet() {
    let sandbox = Sandbox::folder();
    sandbox.write("a.csproj", "");
    sandbox.culprit(&["init"]).expect(0).says("dotnet");
    let path = format!(
        "{}:{}",
        sandbox.dir.display(),
        std::env::var("PATH").unwrap()
    );
    for (build, test, status) in [
        (
            0,
            "echo 'Passed!  - Failed:     0, Passed:     1, Skipped:     0'",
            0,
        ),
        (
            0,
            "echo 'Failed!  - Failed:     1, Passed:     1, Skipped:     0'; exit 1",
            1,
        ),
        (0, "echo 'No test matches the given testcase filter'", 125),
        (1, "exit 1", 125),
    ] {
        sandbox.script("dotnet", &format!("[ $1 = build ] && exit {build}; {test}"));
        Ran::of(sandbox.command("./culprit-probe.sh").env("PATH", &path)).expect(status);
    }
}

#[test]
fn what_init_writes_finds_the_bug_and_not_the_broken_build() {
    let sandbox = CARGO.create();
    sandbox.write(".git/info/exclude", "bisect.toml\nculprit-probe.sh\n");
    let ids = ["42", "4 2 (", "6 * 7", "41", "40"].map(|answer| {
        CARGO.answer(&sandbox, answer);
        sandbox.commit(answer)
    });
    sandbox
        .search(&ids[0], &["--deterministic"])
        .blames(&ids[3]);
}
