//! The formats of a report, and how a file's name chooses one.

use std::path::Path;

use anyhow::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    #[value(alias = "xml")]
    Junit,
}

impl Format {
    /// The format that a file's extension asks for.
    pub fn of_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str() {
            Some("json") => Self::Json,
            Some("md" | "markdown") => Self::Markdown,
            Some("html" | "htm") => Self::Html,
            Some("xml") => Self::Junit,
            _ => bail!(
                "cannot tell the format of the report {}: end its name in .json, .md, .html, or \
                 .xml for JUnit",
                path.display()
            ),
        })
    }
}
