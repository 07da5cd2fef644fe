//! The shell of every HTML report: one file, with no script and nothing to fetch.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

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

/// Fills in a Jinja template that is part of the program. Every value is escaped, and `none`
/// prints nothing.
pub fn fill(template: &'static str, values: &impl Serialize) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_formatter(|output, _, value| {
        if value.is_safe() {
            write!(output, "{value}")?;
        } else if !value.is_none() {
            output.write_str(&escape::xml(&value.to_string()))?;
        }
        Ok(())
    });
    environment
        .render_named_str("page.html", template, Serde(values))
        .unwrap_or_else(|error| panic!("a built-in template is wrong: {error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_escaped_once() {
        let template = "{% macro b(text) %}<b>{{ text }}</b>{% endmacro %}{{ b(a) }}{{ c }}";
        let values = serde_json::json!({ "a": "<i>\x1b[1m&", "c": null });
        assert_eq!(fill(template, &values), "<b>&lt;i&gt;&amp;</b>");
    }
}
