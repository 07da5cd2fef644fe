//! Which pull requests a commit landed, by its message.

use std::sync::LazyLock;

use regex::{Regex, regex};

use super::forge::ForgeKind::{Azure, Bitbucket, GitHub, GitLab, Gitea};
use super::forge::{Forge, ForgeKind};

/// The pull requests that one commit landed: several, if it is a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Landed {
    pub numbers: Vec<u64>,
    /// The page of the only one.
    pub url: Option<String>,
    /// Whether the message only ends its subject in a number, as people also do to name an issue.
    pub is_guess: bool,
}

/// A way in which servers or their bots name pull requests.
struct Convention {
    /// Has the group `numbers`, and may have `project` or `url`.
    pattern: Regex,
    is_in_body: bool,
    /// The servers on which the number is that of a pull request.
    forges: &'static [ForgeKind],
    is_guess: bool,
}

/// The surest first.
static CONVENTIONS: LazyLock<Vec<Convention>> = LazyLock::new(|| {
    let subject = |pattern: &str, forges: &'static [ForgeKind]| {
        let pattern = pattern.replace("NUMBER", r"(?<numbers>[0-9]+)");
        let pattern = pattern.replace("LIST", r"(?<numbers>#[0-9]+(?:,?(?: and| \+)? #[0-9]+)*)");
        Convention {
            pattern: Regex::new(&pattern).expect("the pattern is valid"),
            is_in_body: false,
            forges,
            is_guess: false,
        }
    };
    let body = |line: &str, forges| Convention {
        is_in_body: true,
        ..subject(&format!(r"(?m)^{line}\s*$"), forges)
    };
    vec![
        subject(r"^Merge pull requests? LIST\b", &[GitHub, Bitbucket]),
        subject(r"^(?:Merge pull request|Merged PR) NUMBER\b", &[Azure]),
        subject(r"^Pull request #NUMBER:", &[Bitbucket]),
        subject(r"\(pull request #NUMBER\)$", &[Bitbucket]),
        subject(r"^Merged in .*\(pull request #NUMBER\)", &[Bitbucket]),
        subject(r"^Merge pull request '.*' \(#NUMBER\) from ", &[Gitea]),
        // homu, then bors-ng.
        subject(r"^(?:Auto|Rollup) merge of LIST\b", &[GitHub]),
        subject(r"^Merge LIST$", &[GitHub]),
        // Gerrit and Gitea, Node.js, and Meta's projects.
        body(
            r"(?:Reviewed-on|PR-URL|Pull Request resolved|Pull-Request): (?<url>https?://[-A-Za-z0-9._~:/+%#]+/NUMBER)/?",
            &[],
        ),
        body(
            r"See merge request (?<url>https?://[-A-Za-z0-9._~:/%]+/merge_requests/NUMBER)",
            &[],
        ),
        body(
            r"See merge request (?<project>[-A-Za-z0-9._/]+)?!NUMBER",
            &[GitLab],
        ),
        body(r"Merged in .*\(pull request #NUMBER\)", &[Bitbucket]),
        subject(r"\(!NUMBER\)$", &[GitLab, Azure]),
        // A squash. The last number is that of the pull request that landed it.
        Convention {
            is_guess: true,
            ..subject(r"\(LIST\)$", &[GitHub, Gitea])
        },
    ]
});

pub fn landed_by(subject: &str, body: &str, forge: Option<&Forge>) -> Option<Landed> {
    CONVENTIONS.iter().find_map(|convention| {
        let text = if convention.is_in_body {
            body
        } else {
            subject.trim()
        };
        let found = convention.pattern.captures_iter(text).last()?;
        let numbers = found["numbers"].split(|part: char| !part.is_ascii_digit());
        let numbers: Vec<u64> = numbers.flat_map(str::parse).collect();
        // A history that has moved keeps the numbers of its old server, which the new one lacks.
        let native = forge.filter(|forge| convention.forges.contains(&forge.kind));
        let is_issue = forge != native || numbers.iter().any(|&number| closes(body, number));
        if numbers.is_empty() || convention.is_guess && is_issue {
            return None;
        }
        let url = match (&numbers[..], found.name("url"), found.name("project")) {
            (_, Some(url), _) => Some(url.as_str().to_owned()),
            (&[only], _, Some(project)) => {
                native.map(|forge| forge.project(project.as_str()).pull_request_url(only))
            }
            (&[only], ..) => native.map(|forge| forge.pull_request_url(only)),
            _ => None,
        };
        Some(Landed {
            numbers,
            url,
            is_guess: convention.is_guess,
        })
    })
}

/// Whether the message says that it fixes the issue with this number.
fn closes(body: &str, number: u64) -> bool {
    regex!(r"(?i)\b(?:fix(?:e[sd])?|resolve[sd]?):? #([0-9]+)")
        .captures_iter(body)
        .any(|found| found[1].parse() == Ok(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(subject: &str, body: &str) -> Vec<u64> {
        landed_by(subject, body, None).map_or(Vec::new(), |landed| landed.numbers)
    }

    #[test]
    fn each_forge_names_its_pull_request() {
        let landed = [
            ("Merge pull request #7 from a/fix-(#3)", ""),
            ("Fix #3 (#7)", ""),
            ("Revert \"Add a cache (#3)\" (#7)", ""),
            ("Add a cache (#3) (#7)", ""),
            (
                "Merge branch 'a' into 'main'",
                "Closes #3\n\nSee merge request group/sub/app!7\n",
            ),
            ("Add a cache (!7)", ""),
            ("Add a cache (#3)", "See merge request group/app!7"),
            (
                "Add a cache (#3)",
                "> Reviewed-on: https://example.com/c/a/+/2\nReviewed-on: https://example.com/c/a/+/7",
            ),
            (
                "Add a cache",
                "PR-URL: https://github.com/a/b/pull/7\r\nReviewed-By: Ann",
            ),
            ("Merged in a/b (pull request #7)", ""),
            (
                "Add a cache",
                "Merged in cache (pull request #7)\r\n\r\nApproved",
            ),
            ("Pull request #7: Add a cache", ""),
            ("Merged PR 7: Add a cache (#3)", ""),
            ("Merge pull request 7 from cache into main", ""),
            ("Auto merge of #7 - a:b, r=c", ""),
            ("Rollup merge of #7 - a:b, r=c", ""),
            ("Merge #7", "7: Add a cache r=a"),
            ("Merge pull request 'Cache (#3)' (#7) from a into main", ""),
        ];
        for (subject, body) in landed {
            assert_eq!(numbers(subject, body), [7], "{subject}");
        }
    }

    #[test]
    fn other_numbers_are_not_pull_requests() {
        for subject in [
            "Fix #7",
            "Revert \"Add a cache (#7)\"",
            "Revert \"Merge pull request #7 from a/b\"",
            "Merge branch 'issue-7'",
            "Big (#99999999999999999999999)",
        ] {
            assert_eq!(numbers(subject, "See #7"), [0; 0], "{subject}");
        }
    }

    #[test]
    fn a_batch_names_all_of_its_pull_requests() {
        for subject in [
            "Merge #7 #8",
            "Merge pull requests #7, #8 into main",
            "Caches (#7 and #8)",
        ] {
            assert_eq!(numbers(subject, ""), [7, 8], "{subject}");
        }
    }

    #[test]
    fn a_link_leads_to_the_pull_request_or_is_left_out() {
        let on = |remote, subject, body| {
            let landed = landed_by(subject, body, Forge::from_remote(remote).as_ref());
            landed.map(|landed| landed.url.unwrap_or_default())
        };
        let (gitlab, azure) = ("git@gitlab.com:me/b", "https://dev.azure.com/o/p/_git/r");
        assert_eq!(on(gitlab, "Cache (#7)", ""), None);
        assert_eq!(on(azure, "Cache (#7)", ""), None);
        assert_eq!(on("git@github.com:a/b", "Cache (#7)", "Fixes #7"), None);
        assert_eq!(
            on(gitlab, "Merge pull request #7 from a/b", "").unwrap(),
            ""
        );
        assert_eq!(
            on(gitlab, "Merge branch 'a'", "See merge request group/b!7").unwrap(),
            "https://gitlab.com/group/b/-/merge_requests/7"
        );
        assert_eq!(
            on(
                gitlab,
                "Cache",
                "Reviewed-on: https://review.example.com/c/b/+/7"
            )
            .unwrap(),
            "https://review.example.com/c/b/+/7"
        );
    }
}
