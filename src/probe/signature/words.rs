//! The words of a message, without its data.

use std::collections::BTreeSet;

use regex::regex;

use crate::text::without_colours;

/// Messages tend to name the problem first and quote the data last.
const MOST_WORDS: usize = 6;

/// Stands where data was left out.
const GAP: &str = "…";

/// An output's lines without numbers, since times, addresses and line numbers move while a failure
/// stays.
pub fn plain_lines(output: &str) -> BTreeSet<String> {
    let output = without_colours(output);
    let output = regex!(r"[[:xdigit:]]*[0-9][[:alnum:].]*").replace_all(&output, "0");
    // Runners print a dot for each case that passes, however many those are.
    let output = output.replace('.', "");
    // A line without a letter is a ruler or a bar of progress.
    let lines = output.lines().filter(|it| it.contains(char::is_alphabetic));
    lines
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect()
}

/// The plain lines that every one of the `failing` outputs has, and no `passing` one.
pub fn telling_lines(
    failing: impl IntoIterator<Item = String>,
    passing: impl IntoIterator<Item = String>,
) -> BTreeSet<String> {
    let each = failing.into_iter().map(|output| plain_lines(&output));
    let common = each.reduce(|a, b| &a & &b).unwrap_or_default();
    let passing = passing.into_iter();
    passing.fold(common, |lines, output| &lines - &plain_lines(&output))
}

/// The first words of a message, with a gap for numbers, paths, ids and whatever is quoted or
/// bracketed.
pub fn without_data(message: &str) -> String {
    let (mut kept, mut words) = (Vec::<String>::new(), 0);
    let mut has_gap = false;
    for word in without_enclosed(message).split_whitespace() {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/');
        let is_id = bare.len() >= 8 && bare.chars().all(|c| c.is_ascii_hexdigit());
        let is_prose = bare
            .chars()
            .all(|c| c.is_alphabetic() || "_-':".contains(c));
        if words == MOST_WORDS {
            has_gap = true;
            break;
        } else if is_prose && !is_id && !bare.is_empty() {
            // What precedes a sentence is a time or a place, and no part of it.
            if has_gap && (words > 0 || bare.starts_with(char::is_lowercase)) {
                kept.push(GAP.into());
            }
            let stop = if word.ends_with([':', ',']) {
                &word[word.len() - 1..]
            } else {
                ""
            };
            kept.push(format!("{bare}{stop}"));
            (words, has_gap) = (words + 1, false);
        } else if word == GAP || !bare.is_empty() {
            has_gap = words > 0 || !word.ends_with(':');
        }
        // What follows "bad row:" is data; what follows "sh:" or "error:" is the message.
        if words > 1 && is_prose && word.ends_with(':') {
            break;
        }
    }
    kept.extend((has_gap && words > 0).then(|| GAP.into()));
    kept.join(" ").trim_end_matches([':', ',']).into()
}

/// The words of a signature, without its gaps and punctuation.
pub fn bare_words(signature: &str) -> impl Iterator<Item = &str> {
    let words = signature.split(' ').filter(|&word| word != GAP);
    words.map(|word| word.trim_end_matches([':', ',']))
}

fn without_enclosed(message: &str) -> String {
    let mut plain = String::new();
    let mut closers = Vec::new();
    let mut characters = message.chars().take(1000);
    while let Some(character) = characters.next() {
        let in_quotes = closers
            .last()
            .is_some_and(|closer| "'\"`’”".contains(*closer));
        match character {
            _ if closers.last() == Some(&character) => drop(closers.pop()),
            // GNU tools open with a backtick and close with an apostrophe.
            '\'' if closers.last() == Some(&'`') => drop(closers.pop()),
            '\\' if in_quotes => drop(characters.next()),
            _ if in_quotes => {}
            '\'' if closers.is_empty() && is_apostrophe(&plain) => plain.push(character),
            '\'' | '"' | '`' | '‘' | '“' | '(' | '[' | '{' => {
                closers.push(match character {
                    '‘' => '’',
                    '“' => '”',
                    '(' => ')',
                    '[' => ']',
                    '{' => '}',
                    quote => quote,
                });
                plain.extend([" ", GAP, " "]);
            }
            _ if closers.is_empty() => plain.push(character),
            _ => {}
        }
    }
    plain
}

/// True after "can", false after a space or the `b` of a Python bytes literal.
fn is_apostrophe(before: &str) -> bool {
    before
        .chars()
        .rev()
        .take_while(|c| c.is_alphabetic())
        .count()
        > 1
}
