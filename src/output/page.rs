//! The shell of every HTML report: one file, with no script and nothing to fetch.

use super::escape;

const STYLE: &str = include_str!("page.css");

/// A whole page. `title` is text; `body` is HTML, which may use the classes of `page.css` and
/// bring a `<style>` of its own.
pub fn wrap(title: &str, body: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<main>
{body}
</main>
<footer>Written by git-culprit {version}</footer>
</body>
</html>
"#,
        title = escape::xml(&escape::one_line(title)),
        version = env!("CARGO_PKG_VERSION"),
    )
}
