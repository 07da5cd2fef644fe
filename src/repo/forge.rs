//! Links to a repository's pages, from its remote's URL. No network is used.

/// The kinds of server, which each write messages and addresses in their own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
    Bitbucket,
    Azure,
    Gitea,
}

/// A repository's pages on the web.
#[derive(Clone, Debug, PartialEq)]
pub struct Forge {
    pub kind: ForgeKind,
    /// The scheme, host and port.
    site: String,
    /// The repository's place on the site.
    path: String,
}

impl Forge {
    /// `None` for a local path, and for a host whose kind its URL does not show.
    pub fn from_remote(url: &str) -> Option<Self> {
        use ForgeKind::{Azure, Bitbucket, GitHub, GitLab, Gitea};

        let Remote {
            mut site,
            host,
            path,
        } = Remote::parse(url.trim())?;
        let parts: Vec<&str> = path.split('/').collect();
        let is = |names: &[&str]| names.iter().any(|name| host.contains(name));
        let (kind, path) = match parts[..] {
            ["v3", organization, project, name] if is(&["dev.azure.com", "visualstudio.com"]) => {
                site = "https://dev.azure.com".into();
                (Azure, format!("{organization}/{project}/_git/{name}"))
            }
            [ref project @ .., "_git", "_optimized" | "_full", name]
            | [ref project @ .., "_git", name] => {
                let project: String = project.iter().map(|part| format!("{part}/")).collect();
                (Azure, format!("{project}_git/{name}"))
            }
            [] | [_] => return None,
            _ if is(&["gitlab"]) => (GitLab, path.clone()),
            [_, _] if is(&["github", ".ghe.com"]) => {
                site = site.replace("://ssh.github.com", "://github.com");
                (GitHub, path.clone())
            }
            _ if host == "bitbucket.org" => (Bitbucket, path.clone()),
            [ref context @ .., "scm", project, name] => {
                let context: String = context.iter().map(|part| format!("{part}/")).collect();
                (
                    Bitbucket,
                    format!("{context}projects/{project}/repos/{name}"),
                )
            }
            [project, name] if is(&["bitbucket"]) => {
                (Bitbucket, format!("projects/{project}/repos/{name}"))
            }
            _ if is(&["codeberg", "gitea", "forgejo"]) => (Gitea, path.clone()),
            _ => return None,
        };
        Some(Self { kind, site, path })
    }

    pub fn commit_url(&self, id: &str) -> String {
        let commits = match self.kind {
            ForgeKind::GitLab => "-/commit",
            ForgeKind::Bitbucket => "commits",
            _ => "commit",
        };
        format!("{}/{}/{commits}/{id}", self.site, self.path)
    }

    pub fn pull_request_url(&self, number: u64) -> String {
        let pull_requests = match self.kind {
            ForgeKind::GitHub => "pull",
            ForgeKind::GitLab => "-/merge_requests",
            ForgeKind::Bitbucket => "pull-requests",
            ForgeKind::Azure => "pullrequest",
            ForgeKind::Gitea => "pulls",
        };
        format!("{}/{}/{pull_requests}/{number}", self.site, self.path)
    }

    /// Another project on the same site, such as the one that this was forked from.
    pub fn project(&self, path: &str) -> Self {
        // A site may be installed below a folder, which is no part of its projects' names.
        let mut forge = self.clone();
        if !self.path.ends_with(&format!("/{path}")) {
            forge.path = path.into();
        }
        forge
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
            https://dev.azure.com/o/p/_git/_optimized/r https://dev.azure.com/o/p/_git/r/pullrequest/7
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
