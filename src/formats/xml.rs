//! Walking an XML document that another tool wrote, one element at a time.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

/// The deepest nesting that is read. Test reports use about six levels.
const MAX_DEPTH: usize = 256;

pub struct Element<'a>(&'a BytesStart<'a>);

impl Element<'_> {
    /// The name without its namespace prefix.
    pub fn name(&self) -> &str {
        self.0.local_name().into_inner()
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        let mut attributes = self.0.attributes();
        let mut attributes = attributes.with_checks(false).flatten();
        let found = attributes.find(|attribute| attribute.key.into_inner() == name)?;
        Some(unescaped(&found.value).into_owned())
    }

    /// An attribute without the spaces around it; empty if there is none.
    pub fn value(&self, name: &str) -> String {
        self.attribute(name).unwrap_or_default().trim().to_owned()
    }
}

pub enum Node<'a> {
    Open(Element<'a>),
    Text(&'a str),
    /// The end of the element of this name. An empty element has one too.
    Close(&'a str),
}

/// Calls `visit` with each node in document order. Entities that a document defines for itself
/// are never expanded.
pub fn walk(text: &str, mut visit: impl FnMut(Node<'_>) -> Result<()>) -> Result<()> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut depth = 0;
    loop {
        let event = reader.read_event().map_err(|error| {
            let before = text.bytes().take(reader.error_position() as usize);
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            anyhow!("line {line}: {error}")
        })?;
        match event {
            Event::Start(start) => {
                depth += 1;
                if depth > MAX_DEPTH {
                    bail!("elements are nested more than {MAX_DEPTH} deep");
                }
                visit(Node::Open(Element(&start)))?;
            }
            Event::End(end) => {
                depth -= 1;
                visit(Node::Close(end.local_name().into_inner()))?;
            }
            Event::Text(content) => visit(Node::Text(&content.xml10_content()))?,
            Event::CData(content) => visit(Node::Text(&content.xml10_content()))?,
            Event::GeneralRef(name) => {
                let reference = format!("&{};", name.xml10_content());
                visit(Node::Text(&unescaped(&reference)))?;
            }
            Event::Eof if depth > 0 => bail!("it is cut short: an element is never closed"),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// Test runners do write references that XML forbids, such as `&#0;`; such text stays as it is.
fn unescaped(text: &str) -> Cow<'_, str> {
    unescape(text).unwrap_or(Cow::Borrowed(text))
}
