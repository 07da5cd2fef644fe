//! How many cases an output speaks of. Two runs of one test have the same counts.

use regex::regex;

#[derive(Debug, PartialEq)]
pub struct Counts {
    pub ran: u64,
    pub skipped: u64,
}

impl Counts {
    pub fn of(printed: &str) -> Self {
        let ran = regex!(
            r"(?m)\b(\d+) (?:passed|failed|passing|failing|examples?|runs)\b|^(?:Ran|\S pass|\S fail|.*Tests run:) (\d+)"
        );
        let skipped = regex!(
            r"(?i)\b(\d+) (?:skipped|skips|ignored|pending|todo|xfailed)\b|\b(?:skipped|todo|expected failures)(?:=|:? )(\d+)\b|(?:---|#) SKIP"
        );
        let sum = |pattern: &regex::Regex| {
            let numbers = pattern.captures_iter(printed).map(|found| {
                let number = found.get(1).or(found.get(2));
                number.and_then(|it| it.as_str().parse().ok()).unwrap_or(1)
            });
            numbers.fold(0, u64::saturating_add)
        };
        Self {
            ran: sum(ran),
            skipped: sum(skipped),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_are_counted_in_the_words_of_each_runner() {
        for (printed, ran, skipped) in [
            ("== 1 failed, 2 passed, 4 skipped in 0.1s ==", 3, 4),
            ("Ran 3 tests in 0.1s\n\nOK (skipped=1)", 3, 1),
            ("test result: ok. 2 passed; 0 failed; 1 ignored;", 2, 1),
            ("  2 passing (3ms)\n  1 pending\n  1 failing", 3, 1),
            ("ℹ pass 2\nℹ fail 1\nℹ skipped 0\nℹ todo 1", 3, 1),
            ("=== RUN   TestFare\n--- SKIP: TestFare (0.00s)", 0, 1),
            ("ok  \ttaxi\t0.002s", 0, 0),
        ] {
            assert_eq!(Counts::of(printed), Counts { ran, skipped }, "{printed}");
        }
    }
}
