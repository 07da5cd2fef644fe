//! Enough of the shell's grammar to find the words of a command line and to replace them.

use std::ops::Range;

#[derive(Debug, PartialEq)]
pub enum Token {
    Word {
        span: Range<usize>,
        /// The word without its quotes; `None` if the shell would expand it.
        literal: Option<String>,
    },
    /// `;`, `&&`, `|` and the like: a new command follows.
    Separator,
    /// `(` and `)`, around a subshell or after the `$` of a substitution.
    Open,
    Close,
    /// `<`: the next word is a file to read.
    Read,
    /// `>`: the next word is a file to write.
    Write,
}

/// The tokens of `line`, up to the first here-document, whose text is not made of words.
pub fn tokens(line: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(next) = line[at..].chars().next() {
        let rest = &line[at..];
        let (token, length) = match next {
            '<' if rest.starts_with("<<") => break,
            '#' => (None, rest.find('\n').unwrap_or(rest.len())),
            '\\' if rest.starts_with("\\\n") => (None, 2),
            ' ' | '\t' => (None, 1),
            '<' => (Some(Token::Read), 1),
            '>' => {
                let length = rest.find(|c| !matches!(c, '>' | '&' | '|'));
                (Some(Token::Write), length.unwrap_or(rest.len()))
            }
            '\n' | ';' | '&' | '|' => (Some(Token::Separator), 1),
            // Arithmetic holds variables, and no commands or files.
            '(' if line[..at].ends_with('$') && rest.starts_with("((") => {
                tokens.push(Token::Open);
                (Some(Token::Close), parenthesized(rest))
            }
            '(' => (Some(Token::Open), 1),
            ')' => (Some(Token::Close), 1),
            _ => {
                let (length, literal) = word(rest);
                let span = at..at + length;
                (Some(Token::Word { span, literal }), length)
            }
        };
        tokens.extend(token);
        at += length;
    }
    tokens
}

/// The length of `text` up to the end of the parentheses that it starts with.
fn parenthesized(text: &str) -> usize {
    let mut depth = 0;
    let is_end = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    };
    text.find(is_end).map_or(text.len(), |at| at + 1)
}

/// The length and the literal text of the word that `text` starts with.
fn word(text: &str) -> (usize, Option<String>) {
    let mut literal = String::new();
    let mut expands = text.starts_with('~');
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => literal.push(character),
            (_, '\\') => {
                let escaped = characters.next().map(|(_, escaped)| escaped);
                if quote.is_some() && !matches!(escaped, Some('$' | '`' | '"' | '\\')) {
                    literal.push('\\');
                }
                literal.extend(escaped);
            }
            (_, '$' | '`') | (None, '*' | '?') => expands = true,
            (None, '\'' | '"') => quote = Some(character),
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>') => {
                return (at, (!expands).then_some(literal));
            }
            _ => literal.push(character),
        }
    }
    (text.len(), (!expands && quote.is_none()).then_some(literal))
}

/// Turns each `{}` into the value of `variable`, as one word whatever quotes it stands in. The
/// value itself never enters the line, so no file name can be taken for shell syntax.
pub fn fill_braces(line: &str, variable: &str) -> String {
    let mut filled = String::new();
    let mut quote = None;
    // Quoting starts afresh inside `$(…)`.
    let mut outer_quotes = Vec::new();
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '{' && characters.next_if_eq(&'}').is_some() {
            filled += &match quote {
                None => format!("\"${variable}\""),
                Some('"') => format!("${{{variable}}}"),
                Some(_) => format!("'\"${variable}\"'"),
            };
            continue;
        }
        filled.push(character);
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => filled.extend(characters.next()),
            (Some(_), '$') if characters.peek() == Some(&'(') => {
                filled.extend(characters.next());
                outer_quotes.push(quote.take());
            }
            (None, '(') => outer_quotes.push(None),
            (None, ')') => quote = outer_quotes.pop().flatten(),
            (None, '\'' | '"') => quote = Some(character),
            _ => {}
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn literals(line: &str) -> Vec<Option<String>> {
        let words = tokens(line).into_iter().filter_map(|token| match token {
            Token::Word { literal, .. } => Some(literal),
            _ => None,
        });
        words.collect()
    }

    #[test]
    fn words_that_expand_have_no_literal() {
        let expected = [Some("a b"), None, None, None, Some("$c"), Some("d\\e")];
        assert_eq!(
            literals(r#"a\ b $HOME/x ~/y *.c '$c'&&"d\e" # f"#),
            expected.map(|word| word.map(String::from))
        );
    }

    #[test]
    fn braces_give_one_word_in_any_quotes() {
        let name = "it's a \"$(name)\" *";
        for word in ["{}", "'{}'", "\"{}\"", "\"$(printf %s {})\""] {
            let line = fill_braces(&format!("printf '<%s>' {word}"), "INPUT");
            let printed = std::process::Command::new("sh")
                .args(["-c", &line])
                .env("INPUT", name)
                .output();
            assert_eq!(
                printed.unwrap().stdout,
                format!("<{name}>").as_bytes(),
                "{line}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn quoted_words_come_back(words in prop::collection::vec("[ -}é\n]{0,8}", 0..5)) {
            let expected: Vec<_> = words.iter().cloned().map(Some).collect();
            prop_assert_eq!(literals(&shell_words::join(&words)), expected);
        }

        #[test]
        fn spans_are_in_order_in_any_text(line in "[ -~é\n]{0,30}") {
            let mut end = 0;
            for token in tokens(&line) {
                if let Token::Word { span, .. } = token {
                    prop_assert!(span.start >= end && line.get(span.clone()).is_some());
                    end = span.end;
                }
            }
        }
    }
}
