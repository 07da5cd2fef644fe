//! Runners that may replay a result, which would hide a flaky failure.

use crate::probe::pattern::Pattern;

/// A runner that can report an earlier result without running the test.
pub struct Cache {
    pub runner: &'static str,
    /// How to make it run the test.
    pub remedy: &'static str,
    /// A variable that does the same, and its value.
    pub variable: Option<(&'static str, &'static str)>,
    sign: Pattern,
}

pub const GO_WITHOUT_CACHE: (&str, &str) = ("GOFLAGS", "-count=1");

static CACHES: [Cache; 5] = [
    Cache {
        runner: "go test",
        remedy: "-count=1",
        variable: Some(GO_WITHOUT_CACHE),
        sign: Pattern::new(r#"^(ok|PASS|✓)\s+\S+\s+\(cached\)|"ok +\\t\S+\\t\(cached\)"#),
    },
    Cache {
        runner: "bazel",
        remedy: "--nocache_test_results",
        variable: None,
        sign: Pattern::new(r"cached\) PASSED"),
    },
    Cache {
        runner: "Gradle",
        remedy: "--rerun after the test task",
        variable: None,
        sign: Pattern::new(
            r"^(> Task )?\S*:(test|test\w+Test|(integration|functional|jvm)Test) (UP-TO-DATE|FROM-CACHE)",
        ),
    },
    Cache {
        runner: "turbo",
        remedy: "--force",
        variable: Some(("TURBO_FORCE", "true")),
        sign: Pattern::new(r":test\S*: cache hit"),
    },
    Cache {
        runner: "nx",
        remedy: "--skip-nx-cache",
        variable: Some(("NX_SKIP_NX_CACHE", "true")),
        sign: Pattern::new(r"nx run \S+:test\S* +\[((local|remote) cache|existing outputs)"),
    },
];

/// The cache that `output` was replayed from, if any.
pub fn cache_in(output: &str) -> Option<&'static Cache> {
    CACHES.iter().find(|cache| cache.sign.is_in(output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replayed_result_names_its_runner() {
        for (output, runner) in [
            ("ok  \texample.com/a\t(cached)\n", Some("go test")),
            ("//a:test    (cached) PASSED in 0.1s\n", Some("bazel")),
            ("> Task :app:test UP-TO-DATE\n", Some("Gradle")),
            (
                "> Task :app:testClasses UP-TO-DATE\n> Task :app:test\n",
                None,
            ),
            ("web:test: cache hit, replaying logs 1a\n", Some("turbo")),
            ("> nx run web:test  [local cache]\n", Some("nx")),
            ("checking for gcc... (cached) gcc\n", None),
        ] {
            let cache = cache_in(output);
            assert_eq!(cache.map(|cache| cache.runner), runner, "{output}");
        }
    }
}
