//! The words of a message, without its data.

/// Messages tend to name the problem first and quote the data last.
const MOST_WORDS: usize = 6;

/// The first words of a message, but for numbers, paths, ids and whatever is quoted or bracketed.
pub fn without_data(message: &str) -> String {
    let mut kept = Vec::new();
    let plain = without_enclosed(message);
    for word in plain.split_whitespace() {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/');
        let is_id = bare.len() >= 8 && bare.chars().all(|c| c.is_ascii_hexdigit());
        let is_prose = bare
            .chars()
            .all(|c| c.is_alphabetic() || "_-':".contains(c));
        if is_prose && !is_id && !bare.is_empty() {
            kept.push(bare);
        }
        // What follows "bad row:" is data; what follows "sh:" or "error:" is the message.
        if kept.len() == MOST_WORDS || kept.len() > 1 && is_prose && word.ends_with(':') {
            break;
        }
    }
    kept.join(" ")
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
                plain.push(' ');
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
