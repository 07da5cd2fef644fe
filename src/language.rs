//! The language of a source file, by the ending of its name.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Also C++, which is tested and built alike.
    C,
    CSharp,
    Go,
    Java,
    JavaScript,
    Kotlin,
    Lua,
    Perl,
    Php,
    Python,
    Ruby,
    Rust,
    Scala,
    Shell,
    Swift,
    TypeScript,
}

impl Language {
    /// `None` for data, prose and the languages that are not listed.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Some(match path.as_ref().extension()?.to_str()? {
            "c" | "cc" | "cpp" | "cxx" | "h" | "hpp" | "hxx" => Self::C,
            "cs" => Self::CSharp,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "cjs" | "mjs" => Self::JavaScript,
            "kt" => Self::Kotlin,
            "lua" => Self::Lua,
            "pl" | "pm" => Self::Perl,
            "php" => Self::Php,
            "py" | "pyi" | "pyx" => Self::Python,
            "rb" => Self::Ruby,
            "rs" => Self::Rust,
            "scala" => Self::Scala,
            "sh" | "bash" | "bats" => Self::Shell,
            "swift" => Self::Swift,
            "ts" | "tsx" | "cts" | "mts" => Self::TypeScript,
            _ => return None,
        })
    }

    /// Whether a command can run such a file as it is, as `uv run check.py` and `go run check.go` do.
    pub fn runs_from_source(self) -> bool {
        use Language::*;
        !matches!(self, C | CSharp | Kotlin | Rust | Scala | Swift)
    }

    /// Whether other files name one without its ending.
    pub fn has_modules(self) -> bool {
        !matches!(self, Self::C | Self::Shell)
    }

    pub fn comment_mark(self) -> &'static str {
        match self {
            Self::Perl | Self::Python | Self::Ruby | Self::Shell => "#",
            Self::Lua => "--",
            _ => "//",
        }
    }
}
