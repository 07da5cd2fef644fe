//! Coverage for shell scripts, which have no tracer that every `sh` shares.

use std::collections::BTreeSet;

use regex::regex;

/// Words that go on with or close a compound command, so that nothing may stand before them.
const CONTINUERS: [&str; 9] = [
    "then", "else", "elif", "fi", "do", "done", "esac", "in", "{",
];

pub fn is_script(path: &str, text: &str) -> bool {
    let shebang = regex!(r"^#!.*[/ ](ba|da|k|a)?sh\b");
    shebang.is_match(text)
        || !text.starts_with("#!") && (path.ends_with(".sh") || path.ends_with(".bash"))
}

/// Puts the command `note(line)` before the command that each of `lines` starts or goes on with.
/// `$?`, `set -e` and line numbers stay as they were.
pub fn instrument(script: &str, lines: &BTreeSet<u32>, note: impl Fn(u32) -> String) -> String {
    let mut lexer = Lexer::default();
    let mut instrumented = String::new();
    // Where the notes of the current command go.
    let mut before_command = None;
    for (number, line) in (1..).zip(script.split_inclusive('\n')) {
        let goes_on = lexer.is_inside_command();
        let start = lexer.command_start(line).map(|at| instrumented.len() + at);
        if start.is_some() || !goes_on {
            before_command = start;
        }
        instrumented += line;
        if lines.contains(&number)
            && let Some(at) = &mut before_command
        {
            let noting = format!("(s=$?; {}; exit $s) && :; ", note(number));
            instrumented.insert_str(*at, &noting);
            *at += noting.len();
        }
    }
    instrumented
}

/// Knows just enough of the grammar to tell where a command may be put. In doubt, it may not.
#[derive(Default)]
struct Lexer {
    /// The characters that would close the open quotes and brackets.
    closers: Vec<char>,
    /// The words that end the open here-documents.
    documents: Vec<String>,
    /// The last line asks for more.
    continues: bool,
    expects_pattern: bool,
}

impl Lexer {
    fn is_inside_command(&self) -> bool {
        !self.closers.is_empty() || !self.documents.is_empty() || self.continues
    }

    /// Takes in the next line, and returns where in it a command starts.
    fn command_start(&mut self, line: &str) -> Option<usize> {
        if let Some(end) = self.documents.first() {
            if line.trim() == end {
                self.documents.remove(0);
            }
            return None;
        }
        let is_free = !self.is_inside_command();
        let code = self.scan(line).trim_end();
        let first = code.split([' ', '\t', ';']).find(|word| !word.is_empty());
        if code.is_empty() {
            self.continues |= !self.closers.is_empty();
            return None;
        }
        let after_pattern = self
            .expects_pattern
            .then(|| code.find(')').map(|at| at + 1));
        let ends = |endings: &[&str]| endings.iter().any(|end| code.ends_with(end));
        self.continues = ends(&["\\", "|", "&&", "()"]) && !ends(&[";;&"]);
        self.expects_pattern = ends(&[";;", ";&"]) || ends(&[" in"]) && code.contains("case ");
        let start = match after_pattern {
            Some(_) if first == Some("esac") => return None,
            Some(at) => at?,
            None => 0,
        };
        let command = code[start..].trim_start();
        let word = command.split([' ', '\t', ';']).next().unwrap_or_default();
        let starts =
            !word.is_empty() && !CONTINUERS.contains(&word) && !word.starts_with(['}', ')']);
        (is_free && starts).then_some(code.len() - command.len())
    }

    /// Follows the quotes of a line, and returns it without its comment.
    fn scan<'a>(&mut self, line: &'a str) -> &'a str {
        let document = regex!(r#"^<<-?\s*["'\\]?([^\s"'<;&|)]+)"#);
        let mut characters = line.char_indices();
        while let Some((at, character)) = characters.next() {
            let (closer, before) = (self.closers.last().copied(), &line[..at]);
            match character {
                _ if closer == Some(character) => drop(self.closers.pop()),
                _ if closer == Some('\'') => {}
                '\\' => drop(characters.next()),
                '(' if closer != Some('"') || before.ends_with('$') => self.closers.push(')'),
                '`' => self.closers.push('`'),
                _ if closer == Some('"') => {}
                '\'' | '"' => self.closers.push(character),
                '#' if before.is_empty() || before.ends_with([' ', '\t', ';']) => return before,
                '<' if !before.ends_with('<') && !before.contains("((") => {
                    let opened = document.captures(&line[at..]);
                    self.documents
                        .extend(opened.map(|found| found[1].to_owned()));
                }
                _ => {}
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn an_instrumented_script_does_the_same_and_notes_what_ran() {
        let script = r#"set -e
twice()
{
    echo "$1 it's
      $(echo "$1")" # it's
}
false && true
echo "status $?" \
    more |
    cat
cat <<-'END'
echo text
END
case b in
    a) echo a ;;
    b) twice b ;;
    *)
        echo other
        ;;
esac
if false
then
    echo never
else
    echo $((1 << 2))
fi
"#;
        let run = |script: &str| Command::new("sh").args(["-c", script]).output().unwrap();
        let instrumented = instrument(script, &(1..100).collect(), |line| {
            format!("printf '{line} ' >&2")
        });
        let (before, after) = (run(script), run(&instrumented));
        assert_eq!(
            (before.status, before.stdout),
            (after.status, after.stdout),
            "{instrumented}"
        );
        assert_eq!(
            String::from_utf8(after.stderr).unwrap(),
            "1 2 3 7 8 9 10 11 12 13 14 16 4 5 21 25 "
        );
    }
}
