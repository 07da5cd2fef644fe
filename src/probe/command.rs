//! The user's command line: which of its words may name files, and what is finally executed.

use std::ops::Range;

use regex::regex;

use super::shell::{self, Token};
use crate::sys::paths::{bare_name, has_folder, has_root};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// Programs, besides shells, whose first plain argument is a script. Versions are left off.
const INTERPRETERS: [&str; 12] = [
    "python", "pypy", "node", "ruby", "perl", "php", "lua", "tclsh", "Rscript", "pwsh", ".",
    "source",
];

/// Words after which a command is still to come.
const PREFIXES: [&str; 15] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "time", "env", "nice",
    "nohup", "timeout",
];

/// Programs whose arguments are what is being tested, and no part of the probe.
const INSPECTORS: [&str; 7] = ["test", "[", "grep", "cat", "ls", "wc", "stat"];

/// These take one of the [`SUBCOMMANDS`] first, though a script beside them may have the same name.
const BUILD_TOOLS: [&str; 16] = [
    "cargo", "go", "npm", "pnpm", "yarn", "bun", "deno", "dotnet", "make", "ninja", "meson",
    "rake", "just", "mvn", "gradle", "gradlew",
];
const SUBCOMMANDS: [&str; 4] = ["test", "check", "run", "build"];

/// Their values are no files, though a test file may well have such a name.
const SETTINGS: [&str; 3] = ["--features", "-tags", "--tags"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Program,
    /// The file that an interpreter is asked to run.
    Script,
    Argument,
    /// An argument that is only looked at.
    Subject,
    /// The target of a redirection, or of `-o`.
    Output,
}

impl Role {
    pub fn is_executed(self) -> bool {
        matches!(self, Self::Program | Self::Script)
    }
}

/// A word, or the part of one, that may name a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    pub path: String,
    pub role: Role,
    /// What the word holds around the path, as in `--config=PATH` and `PATH::test_name`.
    around: (String, String),
    argument: usize,
    /// Where the word stands, if its argument is a shell line.
    span: Option<Range<usize>>,
}

impl Mention {
    /// A program without a slash is looked up in `PATH`, whatever files lie nearby.
    pub fn names_file(&self) -> bool {
        self.role != Role::Program || has_folder(&self.path)
    }

    /// Whether it names a case by its place in the file, as in `PATH:12` and RSpec's `PATH[1:2]`.
    pub fn names_a_place(&self) -> bool {
        !self.around.1.is_empty() && !self.around.1.starts_with("::")
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandLine(Vec<String>);

impl CommandLine {
    /// A single word with spaces or shell operators in it goes through the shell.
    pub fn new(words: &[String]) -> Self {
        let is_syntax = |c: char| c.is_whitespace() || ";&|<>$`".contains(c);
        match words {
            [line] if line.contains(is_syntax) => Self::shell(line),
            _ => Self(words.to_vec()),
        }
    }

    pub fn shell(line: &str) -> Self {
        Self(vec!["sh".into(), "-c".into(), line.into()])
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    pub fn contains(&self, text: &str) -> bool {
        self.0.iter().any(|word| word.contains(text))
    }

    /// The words that may name files, in order. Words that the shell expands are left out, and so
    /// are relative paths after a `cd`, since neither can be resolved beforehand.
    pub fn mentions(&self) -> Vec<Mention> {
        let mut scan = Scan::default();
        for (argument, word) in self.0.iter().enumerate() {
            if self.is_shell_line(argument) {
                scan.shell_line(word, argument);
                scan.expected = Expected::Argument;
            } else {
                scan.word(Some(word), argument, None);
            }
        }
        scan.mentions
    }

    /// The first program, and the script that it is given: what must exist for anything to run.
    pub fn entry_points(&self) -> Vec<Mention> {
        let mut mentions = self.mentions();
        if self.is_shell_line(2) {
            mentions.retain(|mention| mention.argument == 2);
        }
        mentions.retain(|mention| mention.role.is_executed());
        let has_script = mentions.get(1).is_some_and(|m| m.role == Role::Script);
        mentions.truncate(1 + usize::from(has_script));
        mentions
    }

    /// This command, with each path for which `replacement` has another.
    pub fn with_paths(&self, replacement: impl Fn(&str) -> Option<String>) -> Self {
        let mut words = self.0.clone();
        for mention in self
            .mentions()
            .into_iter()
            .filter(Mention::names_file)
            .rev()
        {
            let Some(path) = replacement(&mention.path) else {
                continue;
            };
            let word = format!("{}{path}{}", mention.around.0, mention.around.1);
            match mention.span {
                Some(span) => {
                    words[mention.argument].replace_range(span, &shell_words::quote(&word));
                }
                None => words[mention.argument] = word,
            }
        }
        Self(words)
    }

    /// This command with `path`, which is also the value of `variable`, in place of `{}`.
    pub fn with_input(&self, path: &str, variable: &str) -> Self {
        // In `python -c 'seen = {}' {}`, only the second pair stands for the input.
        let stands_alone = self.0.iter().any(|word| word == "{}");
        let words = self.0.iter().enumerate().map(|(argument, word)| {
            if self.is_shell_line(argument) {
                shell::fill_braces(word, variable)
            } else if stands_alone && word.contains(char::is_whitespace) {
                word.clone()
            } else {
                word.replace("{}", path)
            }
        });
        Self(words.collect())
    }

    /// The command that further words would go to. `None` if they could not be added at the end.
    pub fn last_command(&self) -> Option<String> {
        let Some(at) = (0..self.0.len()).find(|&it| self.is_shell_line(it)) else {
            return Some(self.0.join(" "));
        };
        let line = self.0[at].trim_end();
        let tokens = shell::tokens(line);
        let mut spans = Vec::new();
        for token in tokens.rsplit(|it| *it == Token::Separator).next()? {
            let Token::Word { span, .. } = token else {
                return None;
            };
            spans.push(span);
        }
        let is_at_end = at + 1 == self.0.len() && spans.last()?.end == line.len();
        is_at_end.then(|| line[spans[0].start..].to_owned())
    }

    /// This command, with more words for its [last command](Self::last_command).
    pub fn with_words(mut self, words: &[String]) -> Self {
        let last = self.0.len().saturating_sub(1);
        if self.is_shell_line(last) && !words.is_empty() {
            self.0[last] = format!("{} {}", self.0[last].trim_end(), shell_words::join(words));
        } else {
            self.0.extend_from_slice(words);
        }
        self
    }

    /// Whether this argument is the LINE of `sh -c LINE`, `bash -e -c LINE` or the like.
    fn is_shell_line(&self, argument: usize) -> bool {
        let mut before = self.0.iter().take(argument).rev().peekable();
        let is_c =
            |word: &&String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        argument < self.0.len()
            && before.peek().is_some_and(is_c)
            && before
                .find(|word| !word.starts_with('-'))
                .is_some_and(|program| SHELLS.contains(&program_name(program)))
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !has_folder(name))
}

/// `/usr/bin/python3.12` is `python`.
fn program_name(word: &str) -> &str {
    match bare_name(word) {
        "." => ".",
        name => name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expected {
    #[default]
    Program,
    Script,
    /// After a shell, most options take no value.
    ShellScript,
    Subcommand,
    Argument,
    Subject,
    Output,
    /// The value of one of the [`SETTINGS`].
    Setting,
}

#[derive(Default)]
struct Scan {
    mentions: Vec<Mention>,
    expected: Expected,
    changed_folder: bool,
}

impl Scan {
    fn shell_line(&mut self, line: &str, argument: usize) {
        self.expected = Expected::Program;
        let mut tokens = shell::tokens(line).into_iter();
        // What was expected outside each open parenthesis.
        let mut outside = Vec::new();
        while let Some(token) = tokens.next() {
            match token {
                Token::Word { span, .. }
                    if self.expected == Expected::Program && is_assignment(&line[span.clone()]) => {
                }
                // The rest of a word that began with a substitution.
                Token::Word { span, .. }
                    if self.expected != Expected::Program && line[..span.start].ends_with(')') => {}
                Token::Word { span, literal } => self.word(literal.as_ref(), argument, Some(span)),
                Token::Open => outside.push(std::mem::take(&mut self.expected)),
                Token::Close => self.expected = outside.pop().unwrap_or_default(),
                Token::Separator => {
                    self.expected = Expected::Program;
                    let is_cd = |m: &Mention| {
                        m.role == Role::Program && ["cd", "pushd"].contains(&&*m.path)
                    };
                    self.changed_folder = self.mentions.iter().any(is_cd);
                }
                Token::Read => self.expected = Expected::Argument,
                Token::Write => {
                    if let Some(Token::Word {
                        span,
                        literal: Some(target),
                    }) = tokens.next()
                    {
                        self.note(&target, Role::Output, argument, Some(span));
                    }
                }
            }
        }
    }

    fn word(&mut self, word: Option<&String>, argument: usize, span: Option<Range<usize>>) {
        let Some(word) = word else {
            if self.expected != Expected::Subject {
                self.expected = Expected::Argument;
            }
            return;
        };
        if let Some(role) = self.role(word) {
            self.note(word, role, argument, span);
        }
    }

    fn note(&mut self, word: &str, role: Role, argument: usize, span: Option<Range<usize>>) {
        // make and rake take their tests from a variable, as in `TESTS=PATH`.
        let before = regex!(r"^(?:-[^=]*|[A-Z_]*(?:TEST|SPEC)[A-Z_]*)=").find(word);
        let start = before.map_or(0, |it| it.end());
        let after = regex!(r"::|(?::\d+)+$|\[\d+(?:[:,]\d+)+\]$").find_at(word, start);
        let end = after.map_or(word.len(), |it| it.start());
        let path = &word[start..end];
        let resolvable = !self.changed_folder || has_root(path);
        if resolvable && !path.is_empty() && !path.starts_with('-') && !path.contains("{}") {
            self.mentions.push(Mention {
                path: path.into(),
                role,
                around: (word[..start].into(), word[end..].into()),
                argument,
                span,
            });
        }
    }

    /// `None` for a word that only leads up to a program: a keyword, a wrapper, an assignment.
    fn role(&mut self, word: &str) -> Option<Role> {
        match self.expected {
            Expected::Program => {
                let is_option = word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
                if is_assignment(word) || is_option && !has_folder(word) || PREFIXES.contains(&word)
                {
                    return None;
                }
                let name = program_name(word);
                self.expected = if SHELLS.contains(&name) {
                    Expected::ShellScript
                } else if INTERPRETERS.contains(&name) {
                    Expected::Script
                } else if INSPECTORS.contains(&name) {
                    Expected::Subject
                } else if BUILD_TOOLS.contains(&name) {
                    Expected::Subcommand
                } else {
                    Expected::Argument
                };
                Some(Role::Program)
            }
            Expected::ShellScript if word.starts_with('-') && !word.contains(['c', 'o']) => {
                Some(Role::Argument)
            }
            Expected::Script if matches!(word, "-u" | "-B" | "-O" | "-w") => Some(Role::Argument),
            Expected::Script | Expected::ShellScript => {
                // Any other option may take a value, as `-c` and `-m` do.
                self.expected = Expected::Argument;
                Some(if word.starts_with('-') {
                    Role::Argument
                } else {
                    Role::Script
                })
            }
            Expected::Subcommand if SUBCOMMANDS.contains(&word) => None,
            Expected::Subcommand => {
                self.expected = Expected::Argument;
                self.role(word)
            }
            Expected::Argument if SETTINGS.iter().any(|it| word.split('=').next() == Some(it)) => {
                if !word.contains('=') {
                    self.expected = Expected::Setting;
                }
                None
            }
            Expected::Setting => {
                self.expected = Expected::Argument;
                None
            }
            Expected::Argument => {
                if word == "-o" {
                    self.expected = Expected::Output;
                }
                Some(Role::Argument)
            }
            Expected::Output => {
                self.expected = Expected::Argument;
                Some(Role::Output)
            }
            Expected::Subject => Some(Role::Subject),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_goes_on_after_a_substitution() {
        let role = |line: &str, path: &str| {
            let mentions = CommandLine::shell(line).mentions();
            mentions
                .iter()
                .find(|mention| mention.path == path)
                .map(|mention| mention.role)
        };
        assert_eq!(
            role("./run -j $(nproc) cases.txt", "cases.txt"),
            Some(Role::Argument)
        );
        assert_eq!(
            role("test $((1 % 2)) = 0 -o ! -e bug", "bug"),
            Some(Role::Subject)
        );
        assert_eq!(role("N=$(./count) ./run", "./count"), Some(Role::Program));
        for line in ["cargo test --features env io", "go test -tags=env io"] {
            assert_eq!(role(line, "env"), None);
            assert_eq!(role(line, "io"), Some(Role::Argument));
        }
        assert_eq!(role("N=$(./count) ./run", "./run"), Some(Role::Program));
        assert_eq!(
            role("case $1 in a) ./run;; esac", "./run"),
            Some(Role::Program)
        );
        assert_eq!(role("echo $((n * (m + 1))) a", "n"), None);
        assert_eq!(role("sh $(pwd)/run", "/run"), None);
    }

    fn command(words: &[&str]) -> CommandLine {
        CommandLine::new(&words.iter().map(|&word| word.into()).collect::<Vec<_>>())
    }

    fn files(words: &[&str]) -> Vec<String> {
        let mentions = command(words).mentions().into_iter();
        mentions
            .filter(Mention::names_file)
            .map(|m| m.path)
            .collect()
    }

    #[test]
    fn paths_are_found_in_arguments_and_in_shell_lines() {
        assert_eq!(
            files(&["pytest", "-q", "--config=../c.ini", "t.py::a"]),
            ["../c.ini", "t.py"]
        );
        assert_eq!(
            files(&["A=1 ./a 'b c' >out <in && make $X; cd d; ./e /f"]),
            ["./a", "b c", "out", "in", "d", "/f"]
        );
        assert_eq!(
            files(&["make", "TESTS=a.sh", "BIN=app", "a.rb:3:9", "b.rb[1:2]"]),
            ["a.sh", "BIN=app", "a.rb", "b.rb"]
        );
        assert_eq!(files(&["npm run test -- a.js; go test b"]), ["a.js", "b"]);
        assert_eq!(files(&["sh test; pytest test"]), ["test", "test"]);
        assert_eq!(files(&["bash", "-ec", "! ../t.sh"]), ["../t.sh"]);
    }

    #[test]
    fn entry_points_are_the_first_program_and_its_script() {
        let entries = |words: &[&str]| -> Vec<String> {
            let entries = command(words).entry_points().into_iter();
            entries.map(|mention| mention.path).collect()
        };
        assert_eq!(
            entries(&["python3.12", "-u", "t.py", "x"]),
            ["python3.12", "t.py"]
        );
        assert_eq!(entries(&["bash", "-e", "t.sh"]), ["bash", "t.sh"]);
        assert_eq!(entries(&["python3", "-m", "pytest"]), ["python3"]);
        assert_eq!(entries(&["timeout 5 ./t.sh && sh b"]), ["./t.sh"]);
    }

    #[test]
    fn replaced_paths_are_quoted_only_for_a_shell() {
        let moved = |words: &[&str]| {
            command(words).with_paths(|path| (path == "../t").then(|| "/a b/t".into()))
        };
        assert_eq!(
            moved(&["../t", "--x=../t"]),
            command(&["/a b/t", "--x=/a b/t"])
        );
        assert_eq!(
            moved(&["../t | cmp \"../t\""]),
            command(&["'/a b/t' | cmp '/a b/t'"])
        );
    }

    #[test]
    fn braces_in_a_program_text_stay_when_the_input_has_a_word_of_its_own() {
        let filled = |words: &[&str]| command(words).with_input("/i", "I");
        assert_eq!(
            filled(&["python", "-c", "a = {}", "{}", "--in={}"]),
            command(&["python", "-c", "a = {}", "/i", "--in=/i"])
        );
        assert_eq!(
            filled(&["python", "-c", "f = open('{}')"]),
            command(&["python", "-c", "f = open('/i')"])
        );
    }
}
