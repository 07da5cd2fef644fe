//! Pull-request numbers from commit messages, and links from a remote's URL. No network is used.

use std::sync::LazyLock;

use regex::Regex;

static SUBJECTS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    patterns(&[
        // GitHub, Bitbucket Server, and Azure DevOps without the sign.
        r"^Merge pull request #?(\d+)\b",
        // Azure DevOps.
        r"^Merged PR (\d+)\b",
        // Bitbucket Cloud, then Bitbucket Server.
        r"^Merged in .*\(pull request #(\d+)\)",
        r"^Pull request #(\d+):",
        // homu, then bors-ng, whose batches of several pull requests name no single one.
        r"^(?:Auto|Rollup) merge of #(\d+)\b",
        r"^Merge #(\d+)$",
        // Gitea and Forgejo.
        r"^Merge pull request '.*' \(#(\d+)\) from ",
        // A squash. The last number is that of the pull request that landed it.
        r"\([#!](\d+)\)$",
        r"\(pull request #(\d+)\)$",
    ])
});

static BODIES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    patterns(&[
        // GitLab.
        r"(?m)^See merge request \S*(?:!|/merge_requests/)(\d+)\s*$",
        // A squash on Bitbucket Cloud.
        r"(?m)^Merged in .*\(pull request #(\d+)\)\s*$",
    ])
});

fn patterns(sources: &[&str]) -> Vec<Regex> {
    let compile = |source: &&str| Regex::new(source).expect("the pattern is valid");
    sources.iter().map(compile).collect()
}

/// The number of the pull request that a merge or squash commit landed.
pub fn pull_request(subject: &str, body: &str) -> Option<u64> {
    let find = |patterns: &[Regex], text| {
        let last = |pattern: &Regex| pattern.captures_iter(text).last()?[1].parse().ok();
        patterns.iter().find_map(last)
    };
    find(&SUBJECTS, subject.trim()).or_else(|| find(&BODIES, body))
}

/// A repository's pages on the web.
#[derive(Clone, Debug, PartialEq)]
pub struct Forge {
    home: String,
    commits: &'static str,
    pull_requests: &'static str,
}

impl Forge {
    /// `None` for a local path, and for a host whose kind its URL does not show.
    pub fn from_remote(url: &str) -> Option<Self> {
        let Remote { site, host, path } = Remote::parse(url.trim())?;
        let parts: Vec<&str> = path.split('/').collect();
        let azure = |home| (home, "commit", "pullrequest");
        let bitbucket = |home| (home, "commits", "pull-requests");
        let (home, commits, pull_requests) = match parts[..] {
            ["v3", organization, project, name]
                if host == "ssh.dev.azure.com" || host == "vs-ssh.visualstudio.com" =>
            {
                azure(format!(
                    "https://dev.azure.com/{organization}/{project}/_git/{name}"
                ))
            }
            [.., "_git", _] => azure(format!("{site}/{path}")),
            [] | [_] => return None,
            _ if host == "ssh.github.com" => {
                (format!("https://github.com/{path}"), "commit", "pull")
            }
            _ if host.contains("github") || host.ends_with(".ghe.com") => {
                (format!("{site}/{path}"), "commit", "pull")
            }
            _ if host.contains("gitlab") => {
                (format!("{site}/{path}"), "-/commit", "-/merge_requests")
            }
            _ if host == "bitbucket.org" => bitbucket(format!("{site}/{path}")),
            [ref context @ .., "scm", project, name] => {
                let context: String = context.iter().map(|part| format!("/{part}")).collect();
                bitbucket(format!("{site}{context}/projects/{project}/repos/{name}"))
            }
            [project, name] if host.contains("bitbucket") => {
                bitbucket(format!("{site}/projects/{project}/repos/{name}"))
            }
            _ if ["codeberg", "gitea", "forgejo"]
                .iter()
                .any(|kind| host.contains(kind)) =>
            {
                (format!("{site}/{path}"), "commit", "pulls")
            }
            _ => return None,
        };
        Some(Self {
            home,
            commits,
            pull_requests,
        })
    }

    pub fn commit_url(&self, id: &str) -> String {
        format!("{}/{}/{id}", self.home, self.commits)
    }

    pub fn pull_request_url(&self, number: u64) -> String {
        format!("{}/{}/{number}", self.home, self.pull_requests)
    }
}

/// A remote's URL without its user, password, query and `.git`.
struct Remote {
    /// The scheme, host and port of the web site.
    site: String,
    host: String,
    path: String,
}

impl Remote {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("scp", url));
        // A password may hold any character, so all before the last `@` goes.
        let rest = rest.rsplit('@').next()?.split(['?', '#']).next()?;
        let (authority, path) = rest.split_once(if scheme == "scp" { ':' } else { '/' })?;
        let authority = authority.to_ascii_lowercase();
        let (host, port) = authority.split_once(':').unwrap_or((&authority, "0"));
        let in_host = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if host.is_empty() || !host.chars().all(in_host) || port.parse::<u16>().is_err() {
            return None;
        }
        let host = host.strip_prefix("altssh.").unwrap_or(host);
        let site = match scheme {
            "http" | "https" => format!("{scheme}://{authority}"),
            "scp" | "ssh" | "git" | "git+ssh" | "ssh+git" => {
                // `github.com-work` is a common alias in ssh's configuration.
                let name = host.find(".com-").map_or(host, |end| &host[..end + 4]);
                name.contains('.').then(|| format!("https://{name}"))?
            }
            _ => return None,
        };
        let path = path.trim_matches('/');
        let encode = |byte: u8| match byte {
            b'-' | b'.' | b'_' | b'~' | b'/' | b'%' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        let path = path
            .strip_suffix(".git")
            .unwrap_or(path)
            .bytes()
            .map(encode)
            .collect();
        Some(Self {
            site,
            host: host.into(),
            path,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(pull_request(subject, body), Some(7), "{subject}");
        }
    }

    #[test]
    fn other_numbers_are_not_pull_requests() {
        for subject in [
            "Fix #7",
            "Revert \"Add a cache (#7)\"",
            "Revert \"Merge pull request #7 from a/b\"",
            "Merge #7 #8",
            "Merge branch 'issue-7'",
            "Big (#99999999999999999999999)",
        ] {
            assert_eq!(pull_request(subject, "See #7"), None, "{subject}");
        }
    }

    #[test]
    fn links_follow_the_forge_and_hold_no_credentials() {
        let links = "\
            git@github.com:a/b.git https://github.com/a/b/pull/7
            git@github.com-work:a/b https://github.com/a/b/pull/7
            ssh://git@ssh.github.com:443/a/b.git https://github.com/a/b/pull/7
            https://me:se/c@r#et@GitHub.com/a/b.git/?token=secret https://github.com/a/b/pull/7
            https://github.com/a/b\"><x>) https://github.com/a/b%22%3E%3Cx%3E%29/pull/7
            https://ci:secret@gitlab.example.com:8443/a/b/c.git https://gitlab.example.com:8443/a/b/c/-/merge_requests/7
            ssh://git@gitlab.com:2222/a/b.git https://gitlab.com/a/b/-/merge_requests/7
            https://me@bitbucket.org/a/b.git https://bitbucket.org/a/b/pull-requests/7
            https://example.com/git/scm/a/b.git https://example.com/git/projects/a/repos/b/pull-requests/7
            ssh://git@bitbucket.example.com:7999/a/b.git https://bitbucket.example.com/projects/a/repos/b/pull-requests/7
            https://o@dev.azure.com/o/My%20P/_git/r https://dev.azure.com/o/My%20P/_git/r/pullrequest/7
            git@ssh.dev.azure.com:v3/o/p/r https://dev.azure.com/o/p/_git/r/pullrequest/7
            https://codeberg.org/a/b https://codeberg.org/a/b/pulls/7";
        for (remote, link) in links
            .lines()
            .map(|line| line.trim().split_once(' ').unwrap())
        {
            assert_eq!(
                Forge::from_remote(remote)
                    .expect(remote)
                    .pull_request_url(7),
                link
            );
        }
        let gitlab = Forge::from_remote("git@gitlab.com:a/b.git").unwrap();
        assert_eq!(
            gitlab.commit_url("ab"),
            "https://gitlab.com/a/b/-/commit/ab"
        );
    }

    #[test]
    fn other_remotes_have_no_links() {
        for remote in [
            "",
            "/srv/github/a/b.git",
            "file:///github.com/a/b",
            "javascript://github.com/a/b",
            "github:a/b",
            "https://example.com/a/b.git",
        ] {
            assert_eq!(Forge::from_remote(remote), None, "{remote}");
        }
    }
}
