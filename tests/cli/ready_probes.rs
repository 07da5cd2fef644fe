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

    /// Returns the project, with the right answer.
    fn tells_broken_from_failing(&self) -> Sandbox {
        let sandbox = self.create();
        probe(&sandbox, &[]).expect(0);
        probe(&sandbox, self.no_test).expect(125);
        self.answer(&sandbox, "41");
        probe(&sandbox, &[]).expect(1);
        self.answer(&sandbox, "4 2 (");
        probe(&sandbox, &[]).expect(125);
        self.answer(&sandbox, "42");
        sandbox
    }
}

fn probe(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Ran::of(sandbox.command("./culprit-probe.sh").args(arguments))
}

/// A run that is asked for the tests of this list alone.
fn probe_only(sandbox: &Sandbox, list: &str) -> Ran {
    std::fs::write(sandbox.outside("list"), list).unwrap();
    let mut command = sandbox.command("./culprit-probe.sh");
    Ran::of(command.env("CULPRIT_TESTS", sandbox.outside("list")))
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
        let sandbox = project.tells_broken_from_failing();
        sandbox.write(
            "b_test.go",
            r#"package a
            import "testing"
            func TestAnswerAgain(t *testing.T) { t.Fail() }
            func TestSub(t *testing.T) {
                t.Run("runs", func(t *testing.T) {})
                t.Run("skips", func(t *testing.T) { t.Skip() })
            }"#,
        );
        for (name, status) in [("runs", 0), ("skips", 125), ("absent", 125)] {
            probe(&sandbox, &["-run", &format!("TestSub/{name}"), "./..."]).expect(status);
        }
        probe_only(
            &sandbox,
            "example.com/a::TestAnswer\nexample.com/a::TestNew/a\n",
        )
        .expect(0);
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
        let sandbox = project.tells_broken_from_failing();
        if have_python("pytest_cov") {
            let options = ["--cov=src", "--cov-fail-under=100", "-k", "answer"];
            sandbox.write("src/unused.py", "a = 1\n");
            probe(&sandbox, &options).expect(0).says("not reached");
        }
        sandbox.write(
            "tests/test_b.py",
            "class TestB:\n def test_b(self): assert 0\n",
        );
        probe(&sandbox, &["--sw"]).expect(1);
        if have_python("xdist") {
            probe(&sandbox, &["-x", "-n", "1"]).expect(1);
        }
        probe_only(
            &sandbox,
            "tests.test_a::test_answer\ntests.test_new::test_c\n",
        )
        .expect(0);
        probe_only(&sandbox, "tests.test_b.TestB::test_b\n").expect(1);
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
        let sandbox = project.tells_broken_from_failing();
        sandbox.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
        sandbox.write("test.js", "require('node:test').skip('later', () => {});");
        probe(&sandbox, &["--no-build"]).expect(125);
        if which::which("pnpm").is_err() {
            sandbox.write("pnpm-lock.yaml", "");
            probe(&sandbox, &["--setup"])
                .expect(255)
                .says("pnpm is not installed");
        }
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
        let sandbox = project.tells_broken_from_failing();
        let more = "add_test(NAME answer_again COMMAND false)
            add_test(NAME off COMMAND false)
            add_test(NAME skips COMMAND false)
            set_tests_properties(off PROPERTIES DISABLED TRUE)
            set_tests_properties(answer PROPERTIES FIXTURES_SETUP f)
            set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1 FIXTURES_REQUIRED f)\n";
        sandbox.write("CMakeLists.txt", sandbox.read("CMakeLists.txt") + more);
        for name in ["off", "skips"] {
            probe(&sandbox, &["-R", name]).expect(125);
        }
        probe_only(&sandbox, "answer\nnew (1)\n").expect(0);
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
            let sandbox = Project {
                probe: "make",
                files,
                source,
                template,
                no_test,
            }
            .tells_broken_from_failing();
            sandbox.write("tests/readme", "");
            probe(&sandbox, &["tests"]).expect(125);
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

const DOTNET_PROJECT: &str = r#"<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <AssemblyName>A.TestAdapter</AssemblyName>
    <IsTestProject>true</IsTestProject>
    <ImplicitUsings>true</ImplicitUsings>
    <GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
  </PropertyGroup>
  <ItemGroup>
    <Reference Include="$(MSBuildToolsPath)/Microsoft.VisualStudio.TestPlatform.ObjectModel.dll" />
    <Reference Include="$(MSBuildToolsPath)/testhost.dll" />
  </ItemGroup>
</Project>
"#;

/// Test frameworks come from the network, so the project is its own, with one test.
const DOTNET_ADAPTER: &str = r#"using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

[FileExtension(".dll"), DefaultExecutorUri(Id), ExtensionUri(Id)]
public class Adapter : ITestDiscoverer, ITestExecutor {
    const string Id = "executor://a";
    public void RunTests(IEnumerable<string> sources, IRunContext run, IFrameworkHandle handle) {
        var test = new TestCase("A.Tests.Answer", new Uri(Id), sources.First());
        var filter = run.GetTestCaseFilter(null, _ => null);
        if (filter?.MatchTestCase(test, _ => test.FullyQualifiedName) == false) return;
        var outcome = Enum.Parse<TestOutcome>(Environment.GetEnvironmentVariable("OUTCOME"));
        handle.RecordResult(new(test) { Outcome = outcome });
    }
    public void RunTests(IEnumerable<TestCase> a, IRunContext b, IFrameworkHandle c) {}
    public void DiscoverTests(IEnumerable<string> a, IDiscoveryContext b, IMessageLogger c, ITestCaseDiscoverySink d) {}
    public void Cancel() {}
}
"#;

#[test]
fn dotnet() {
    if !have("dotnet") {
        return;
    }
    let sandbox = Sandbox::folder();
    sandbox.write("a.csproj", DOTNET_PROJECT);
    sandbox.write("Adapter.cs", DOTNET_ADAPTER);
    let offline = "<configuration><packageSources><clear/></packageSources></configuration>";
    sandbox.write("nuget.config", offline);
    sandbox.culprit(&["init"]).expect(0).says("dotnet");
    let probe = |outcome: &str, arguments: &[&str]| {
        let mut command = sandbox.command("./culprit-probe.sh");
        command.env("DOTNET_CLI_TELEMETRY_OPTOUT", "1");
        command.env("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "true");
        Ran::of(command.env("OUTCOME", outcome).args(arguments))
    };
    probe("Passed", &[]).expect(0);
    probe("Failed", &["--no-build"]).expect(1);
    probe("Skipped", &["--no-build"]).expect(125);
    probe("Passed", &["--no-build", "--filter", "Absent"]).expect(125);
    sandbox.write("a.csproj", "<Project");
    probe("Passed", &[]).expect(125);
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
