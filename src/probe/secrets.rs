//! Masking the values of secret-looking variables in what is stored or quoted of a run.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::Path;

use regex::bytes::Regex;

const MASK: &[u8] = b"***";

/// A shorter value, such as `true` or `test`, would be masked in ordinary output too.
const SHORTEST: usize = 6;

/// Only this much of a longer line is looked for, which bounds what a stream holds back.
const LONGEST: usize = 4096;

/// Whether a variable of this name looks as if it holds a secret.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        "TOKEN",
        "SECRET",
        "SECRETS",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "CREDENTIAL",
        "CREDENTIALS",
        "WEBHOOK",
    ];
    const LAST_WORDS: [&str; 9] = [
        "KEY",
        "APIKEY",
        "PASS",
        "PWD",
        "PAT",
        "AUTH",
        "AUTHORIZATION",
        "COOKIE",
        "JWT",
    ];
    let name = name.to_ascii_uppercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    let has_ending = |word: &str| ENDINGS.iter().any(|ending| word.ends_with(ending));
    words.clone().any(has_ending)
        || ["API_KEY", "ACCESS_KEY", "PRIVATE_KEY"]
            .iter()
            .any(|part| name.contains(part))
        || words
            .rfind(|word| !word.is_empty())
            .is_some_and(|word| LAST_WORDS.contains(&word))
}

/// The password of `scheme://user:password@host`.
fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// The secret parts of one variable's value.
fn secret_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    // A variable such as GOOGLE_APPLICATION_CREDENTIALS or PWD only says where a file is.
    let is_path = || Path::new(value).is_absolute() && Path::new(value).exists();
    let mut parts = Vec::from_iter(password_in_url(value));
    if is_secret_name(name) && !is_path() {
        parts.extend(value.lines().map(str::trim));
    }
    parts
}

/// The values to mask.
#[derive(Default)]
pub struct Secrets {
    values: Vec<Vec<u8>>,
    pattern: Option<Regex>,
    /// The end of a stream so far, which may be the start of a value.
    held_back: Vec<u8>,
}

impl Secrets {
    /// Those of this process's variables, and of `added`.
    pub fn of(added: &[(String, Option<OsString>)]) -> Self {
        let text = |value: &OsString| value.to_string_lossy().into_owned();
        let inherited = std::env::vars_os().map(|(name, value)| (text(&name), text(&value)));
        let added = added.iter();
        let added = added.filter_map(|(name, value)| Some((name.clone(), text(value.as_ref()?))));
        Self::among(inherited.chain(added))
    }

    fn among(variables: impl Iterator<Item = (String, String)>) -> Self {
        let mut values: Vec<String> = Vec::new();
        for (name, value) in variables {
            let parts = secret_parts(&name, &value).into_iter();
            let parts = parts.filter(|part| part.len() >= SHORTEST);
            values.extend(parts.map(|part| part.chars().take(LONGEST).collect()));
        }
        // The longest comes first, in case one value begins with another.
        values.sort_by_key(|value| Reverse(value.len()));
        let choices: Vec<String> = values.iter().map(|value| regex::escape(value)).collect();
        let compile = || {
            let mut builder = regex::bytes::RegexBuilder::new(&choices.join("|"));
            let built = builder.size_limit(usize::MAX).build();
            built.expect("escaped text is a valid pattern")
        };
        Self {
            pattern: (!values.is_empty()).then(compile),
            values: values.into_iter().map(String::into_bytes).collect(),
            held_back: Vec::new(),
        }
    }

    fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match &self.pattern {
            Some(pattern) => pattern.replace_all(bytes, MASK),
            None => Cow::Borrowed(bytes),
        }
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    /// Masks the next piece of a stream. A value may be split between pieces, so an end that
    /// could begin one is held back until the next piece, or until `flush`.
    pub fn mask_piece<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(pattern) = &self.pattern else {
            return Cow::Borrowed(piece);
        };
        let mut bytes = std::mem::take(&mut self.held_back);
        bytes.extend(piece);
        let may_go_on = |&start: &usize| {
            let end = &bytes[start..];
            let mut longer = self.values.iter().filter(|value| value.len() > end.len());
            longer.any(|value| value.starts_with(end))
        };
        let first = bytes.len().saturating_sub(self.values[0].len());
        let mut cut = (first..bytes.len()).find(may_go_on).unwrap_or(bytes.len());
        if let Some(across) = pattern.find_iter(&bytes).find(|found| found.end() > cut) {
            cut = cut.min(across.start());
        }
        self.held_back = bytes.split_off(cut);
        self.mask_bytes(&bytes).into_owned().into()
    }

    /// What is left at the end of a stream.
    pub fn flush(&mut self) -> Vec<u8> {
        let rest = std::mem::take(&mut self.held_back);
        self.mask_bytes(&rest).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn secrets(variables: &[(&str, &str)]) -> Secrets {
        Secrets::among(variables.iter().map(|&(n, v)| (n.into(), v.into())))
    }

    #[test]
    fn only_secret_looking_values_are_masked() {
        for (name, value, masked) in [
            ("GITHUB_TOKEN", "a.b+c123", "***"),
            ("PGPASSWORD", "hunter2", "***"),
            ("npm_config__authToken", "abcdef", "***"),
            ("AWS_SECRET_ACCESS_KEY", "/abc/def", "***"),
            ("DEPLOY_KEY_2", "first line\r\nsecond line", "***\r\n***"),
            ("DATABASE_URL", "pg://u:p@ss12@h/d", "pg://u:***@h/d"),
            ("MAX_TOKENS", "1000000", "1000000"),
            ("USE_TOKEN", "false", "false"),
            ("KEYBOARD", "dvorak", "dvorak"),
            ("GIT_AUTHOR_NAME", "Ann Lee", "Ann Lee"),
            (
                "PWD",
                env!("CARGO_MANIFEST_DIR"),
                env!("CARGO_MANIFEST_DIR"),
            ),
        ] {
            assert_eq!(secrets(&[(name, value)]).mask(value), masked, "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_stream_is_masked_alike_however_it_is_cut(text in "(ab|abab|a|c){0,20}", size in 1..9usize) {
            let mut secrets = secrets(&[("TOKEN", "ababab"), ("SECRET", "abababcab")]);
            let mut masked = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                masked.extend_from_slice(&secrets.mask_piece(piece));
            }
            masked.extend(secrets.flush());
            prop_assert_eq!(String::from_utf8(masked).unwrap(), secrets.mask(&text));
        }
    }
}
