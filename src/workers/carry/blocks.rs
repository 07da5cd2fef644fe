//! A file of any language as a tree of blocks, which follows its indentation.

use std::collections::HashSet;

use regex::regex;

/// Lines that are nested deeper than this are not told apart, which bounds the recursion.
const DEEPEST: usize = 40;

/// A statement, a definition or a row, with its comments, its decorators and its closing lines.
#[derive(Clone, Debug)]
pub struct Block {
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug)]
pub struct Line {
    /// As it was written, with the blank lines before it, and the whole of a string that it opens.
    pub text: String,
    /// The same without a comment and the space around it.
    pub code: String,
    /// What follows it at a deeper indent.
    pub inner: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Import,
    /// A function, a class or a module, and its name.
    Definition(String),
    /// A variable or a constant, and its name.
    Value(String),
    /// A test or a suite that is named by a string, as in `it("adds", …)`.
    Titled(String),
    /// An assertion, on which no later statement depends.
    Check,
    /// A line such as `#ifdef` or `#endif`.
    Conditional,
    Other,
}

pub fn parse(text: &str) -> Vec<Block> {
    nest(&logical_lines(text), 0)
}

pub fn text_of(blocks: &[Block]) -> String {
    blocks.iter().map(Block::text).collect()
}

/// Strings, comments, and the ends of lines that are outside both.
fn tokens(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    // In Rust a plain string may span lines, and a single quote may only mark a lifetime. In Go a
    // backslash does not keep a backtick from ending its string. In Python two slashes divide, and in
    // JavaScript a pattern may escape them.
    let pattern = if regex!(r"(?m)^ *#\[[\w:(]*test").is_match(text) {
        regex!(
            r##"(?s:r#+".*?"#+|\br"[^"]*"|"(?:\\.|[^"\\])*")|'(?:\\.[^'\n]*|[^'\\\n])'|//.*|\n"##
        )
    } else if regex!(r"\A(?:\s|//.*|/\*(?s:.*?)\*/)*package \w+\s").is_match(text) {
        regex!(r#"(?s:""".*?""")|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//.*|\n"#)
    } else if is_python(text) {
        regex!(r#"(?s:""".*?"""|'''.*?''')|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*|\n"#)
    } else {
        regex!(
            r##"(?s:""".*?"""|'''.*?'''|r#+".*?"#+|`(?:\\.|[^`\\])*`)|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\/|//.*|# .*|\n"##
        )
    };
    pattern.find_iter(text)
}

/// The first line that tells decides, since a test may quote code of another language.
fn is_python(text: &str) -> bool {
    let telling = regex!(
        r"(?m)^ *(?:((?:async )?def \w+\(.*:\r?$|from \S+ import )|/[/*]|#include|(?:const|let|var|function|describe|import .* from)\b)"
    );
    telling.captures(text).is_some_and(|it| it.get(1).is_some())
}

/// Each line with its indent. Every one ends in a line break.
fn logical_lines(text: &str) -> Vec<(usize, Line)> {
    let mut lines: Vec<(usize, Line)> = Vec::new();
    let text = if text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    };
    let (mut start, mut own_start, mut comment) = (0, 0, None);
    for token in tokens(&text) {
        if token.as_str().starts_with(['/', '#']) {
            comment = Some(token.start());
        }
        if token.as_str() != "\n" {
            continue;
        }
        let own = &text[own_start..token.end()];
        let code = text[own_start..comment.take().unwrap_or(token.end())].trim();
        if !own.trim().is_empty() {
            let line = Line {
                text: text[start..token.end()].into(),
                code: code.into(),
                inner: Vec::new(),
            };
            lines.push((own.len() - own.trim_start().len(), line));
            start = token.end();
        }
        own_start = token.end();
    }
    if let Some((_, last)) = lines.last_mut() {
        last.text += &text[start..];
    }
    indent_asides(&mut lines);
    lines
}

/// A comment or C's `#ifdef` may stand at the margin, where it would end the function that it is in.
fn indent_asides(lines: &mut [(usize, Line)]) {
    let mut of_next = 0;
    for (indent, line) in lines.iter_mut().rev() {
        let is_directive = line.code.starts_with('#') && !line.code.starts_with("#[");
        let opens = line.code.ends_with(['\\', '{', '(', '[']);
        if line.code.is_empty() || line.is_conditional() || is_directive && !opens {
            *indent = of_next;
        } else {
            of_next = *indent + usize::from(line.closes());
        }
    }
}

fn nest(mut rest: &[(usize, Line)], depth: usize) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    while let Some(((indent, line), later)) = rest.split_first() {
        let deeper = later.iter().take_while(|(other, _)| other > indent);
        let inner;
        (inner, rest) = later.split_at(if depth < DEEPEST { deeper.count() } else { 0 });
        let line = Line {
            inner: nest(inner, depth + 1),
            ..line.clone()
        };
        match blocks.last_mut() {
            Some(block) if block.goes_on_with(&line) => block.lines.push(line),
            _ => blocks.push(Block { lines: vec![line] }),
        }
    }
    blocks
}

impl Line {
    /// Whether it is a comment, a decorator or an attribute, which belong to what follows them.
    fn leads(&self) -> bool {
        self.code.is_empty()
            || regex!(r"^(?:@|#\[.*[\](,]$|#!|/\*)").is_match(&self.code)
                && !regex!(r"^@test |^@\w+ +(?:public|void) |^@\w+(?:\(.*\))? +\w.*\{$")
                    .is_match(&self.code)
            || self.is_return_type()
    }

    /// Some C puts a function's name at the start of the next line.
    fn is_return_type(&self) -> bool {
        regex!(r"^(?:static|void|int)\b[\w *]*$").is_match(&self.code)
    }

    pub fn is_conditional(&self) -> bool {
        regex!(r"^#(?:if|ifn?def|elif|else|endif)\b").is_match(&self.code)
    }

    fn closes(&self) -> bool {
        regex!(r"^(?:[)\]}]|'$|(?:end|else|elif|except|finally|fi|done|esac|where)\b(?:$|[^=(]*$))")
            .is_match(&self.code)
    }

    pub fn holds_cases(&self) -> bool {
        self.inner.iter().any(Block::is_case)
    }

    pub fn set_code(&mut self, code: String) {
        self.text = self.text.replacen(&self.code, &code, 1);
        self.code = code;
    }

    /// Its code without what a formatter would change.
    pub fn plain(&self) -> String {
        self.code
            .replace(|c: char| c.is_whitespace() || "'\";,".contains(c), "")
    }
}

impl Block {
    fn goes_on_with(&self, line: &Line) -> bool {
        // A lone brace opens the body of the line before it, unless that is a row.
        let opens_body = line.code == "{" && !self.ends_with_comma();
        // The tests in a namespace are often not indented, and its brace is not the last test's.
        let is_whole = |last: &Line| last.inner.is_empty() && last.code.ends_with(['}', ';']);
        let closes_outer = line.code.starts_with('}') && self.lines.last().is_some_and(is_whole);
        line.closes() && !closes_outer || opens_body || self.awaits_head()
    }

    /// Whether it has only comments and decorators so far. A long one ends on a line of its own.
    fn awaits_head(&self) -> bool {
        let is_decorator = |line: &Line| line.code.starts_with(['@', '#']);
        let mut is_in_decorator = false;
        self.lines.iter().all(|line| {
            is_in_decorator |= is_decorator(line);
            line.leads() || is_in_decorator && line.closes()
        })
    }

    fn heads(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| !line.leads() && !line.closes())
    }

    /// The space before its first line.
    pub fn indent(&self) -> &str {
        let line = self.lines[0].text.trim_start_matches(['\r', '\n']);
        &line[..line.len() - line.trim_start().len()]
    }

    pub fn text(&self) -> String {
        let whole = |line: &Line| line.text.clone() + &text_of(&line.inner);
        self.lines.iter().map(whole).collect()
    }

    /// Its code without comments and indents, a line for each line.
    pub fn code(&self) -> String {
        let mut code = String::new();
        for line in self.lines.iter().filter(|line| !line.code.is_empty()) {
            code += &line.code;
            code.push('\n');
            code.extend(line.inner.iter().map(Block::code));
        }
        code
    }

    /// The same without what only stands before it, such as a licence. Its attributes stay.
    pub fn own_code(&self) -> String {
        let is_preface = |line: &&Line| line.leads() && !line.code.starts_with("#[");
        let lines = self.lines.iter().skip_while(is_preface).cloned().collect();
        Self { lines }.code()
    }

    /// Equal for blocks that differ only in comments, indents and a last comma.
    pub fn content(&self) -> String {
        self.code().trim_end_matches([',', '\n']).into()
    }

    pub fn inner(&self) -> impl Iterator<Item = &Block> {
        self.lines.iter().flat_map(|line| &line.inner)
    }

    pub fn kind(&self) -> Kind {
        let head = self.heads().next().map_or("", |line| &line.code);
        let import = regex!(
            r#"^(?:import\b|from \S+ import\b|(?:pub )?use \w|#\s*include\b|(?:const|let|var) \{)"#
        );
        let definition = regex!(
            r"^(?:(?:#\[\w+\]|pub(?:\(\w+\))?|export|default|async|unsafe) +)*(?:def|fn|func(?: \([^)]*\))?|function\*?|class|mod|struct|enum|type|sub) +(\w+)|^(?:@\w+ +)?(?:static|void|int|public|private)\b[^=(]*?(\w+) ?\(|^(\w+) ?\(\) ?\{|^\w+! ?[({] *(\w+)"
        );
        let value = regex!(
            r"^(?:(?:pub|export|const|let|var|static|mut) +)*(\w+) *(?::[^=]*)?:?=[^=>]|^(?:let|var) +(\w+)"
        );
        // The title of `test.each([…])("title", …)` is on the line that closes its table.
        let titled = regex!(
            r#"^(?:(?:await )?(?:\w+\.)?@?(?i:it|test\w*|describe|context|suite|specify|run)(?:\.\w+)*(?:\(.*\))?|[\])`]+)[ (] *(?:"(.*?)"|'(.*?)'|`(.*?)`)|^TEST\w*\((.*)\)"#
        );
        if self.heads().next().is_some_and(Line::is_conditional) {
            Kind::Conditional
        } else if self.lines.iter().any(Line::is_return_type)
            && let Some(name) = first_group(regex!(r"^(\w+) ?\("), head)
        {
            Kind::Definition(name)
        } else if regex!(
            r"^(?:await )?(?:\w+\.)?(?i:assert|expect|test_assert)|^(?:s?t|require)\.[a-zA-Z]+\(|^(?:self\.|this\.)?(?:check|CHECK|verify)(?:[_A-Z]\w*)?\("
        )
        .is_match(head)
            && !titled.is_match(head)
            // Such as `expected = 3` and `expected.push(4)`.
            && !regex!(r"^(?:\w+\.)?(?:(?i:expected|expectation)\w*\b[^(]|\w+ *[-+:]?= )").is_match(head)
        {
            Kind::Check
        } else if import.is_match(head) {
            Kind::Import
        } else if let Some(name) = first_group(definition, head) {
            Kind::Definition(name)
        } else if let Some(name) = first_group(value, head) {
            Kind::Value(name)
        } else {
            let mut titles = self
                .lines
                .iter()
                .filter_map(|line| first_group(titled, &line.code));
            titles.next().map_or(Kind::Other, Kind::Titled)
        }
    }

    /// What it is known by in another version of the file.
    pub fn key(&self) -> String {
        match self.kind() {
            Kind::Definition(name) | Kind::Value(name) | Kind::Titled(name) => name,
            _ => self.heads().next().unwrap_or(&self.lines[0]).plain(),
        }
    }

    /// Whether it is a test, or a class or a suite of tests.
    pub fn is_case(&self) -> bool {
        match self.kind() {
            Kind::Titled(_) => true,
            Kind::Definition(name) => {
                let is_macro = self
                    .heads()
                    .any(|line| regex!(r"^\w*test\w*!").is_match(&line.code));
                regex!(r"^(?i:test)|Tests?$").is_match(&name)
                    || self.is_marked_as_test()
                    || is_macro
            }
            _ => false,
        }
    }

    /// Whether it is a case that `is_it` accepts, or has one inside at any depth.
    pub fn has_case(&self, is_it: &dyn Fn(&Block) -> bool) -> bool {
        self.is_case() && is_it(self) || self.inner().any(|it| it.has_case(is_it))
    }

    /// Whether it has an attribute such as `#[test]`, `#[cfg(test)]` or `@Test`.
    pub fn is_marked_as_test(&self) -> bool {
        let mark = regex!(r"^#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)|^@\w*Test\b");
        self.lines.iter().any(|line| mark.is_match(&line.code))
    }

    /// The names that it uses. A member's name is none, nor is a word in a plain string.
    pub fn names_used(&self) -> HashSet<String> {
        let code = self.code();
        let (mut outside, mut start) = (String::new(), 0);
        for token in tokens(&code).filter(|token| !token.as_str().contains('{')) {
            outside += &code[start..token.start()];
            outside.push(' ');
            start = token.end();
        }
        outside += &code[start..];
        let names = regex!(r"(?:(?:self|this)\.|\.\.\.?)(\w+)|\.\w+|(\w+)").captures_iter(&outside);
        names
            .filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().into()))
            .collect()
    }

    pub fn ends_with_comma(&self) -> bool {
        self.lines
            .last()
            .is_some_and(|line| line.code.ends_with(','))
    }

    pub fn set_comma(&mut self, is_wanted: bool) {
        let Some(line) = self.lines.last_mut() else {
            return;
        };
        if line.code.is_empty() || line.is_conditional() || !line.inner.is_empty() {
            return;
        }
        let code = line.code.trim_end_matches(',').to_owned() + if is_wanted { "," } else { "" };
        line.set_code(code);
    }
}

fn first_group(pattern: &regex::Regex, text: &str) -> Option<String> {
    let groups = pattern.captures(text)?;
    Some(groups.iter().skip(1).flatten().next()?.as_str().into())
}
