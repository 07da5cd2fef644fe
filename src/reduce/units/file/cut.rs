//! One file's text, cut into the units that may be removed.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::json_level::JsonLevel;
use super::pieces;
use super::positions::Positions;
use crate::engine::reduce::Selection;
use crate::reduce::units::json::{Outline, walk};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum By {
    File,
    Json,
    Csv,
    Line,
    Token,
    Char,
    Byte,
}

impl By {
    pub fn noun(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Json => "value",
            Self::Csv => "row",
            Self::Line => "line",
            Self::Token => "token",
            Self::Char => "character",
            Self::Byte => "byte",
        }
    }

    /// Where each piece begins, and how many of the first ones are a header that must stay.
    /// A text that is no JSON is cut into lines instead.
    pub fn pieces(self, text: &[u8]) -> (Positions, usize) {
        let starts = match self {
            Self::Csv => return pieces::rows(text),
            Self::File => Positions::from_iter([0]),
            Self::Line => pieces::lines(text),
            Self::Token => pieces::tokens(text),
            Self::Char => pieces::characters(text),
            Self::Byte => (0..text.len()).collect(),
            Self::Json => {
                let mut starts = Positions::default();
                let walked = walk(text, |_, node| starts.insert(node.key.start));
                walked.map_or_else(|_| pieces::lines(text), |()| starts)
            }
        };
        (starts, 0)
    }
}

/// Which values of a JSON text are units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// Whole values go first, since a part of one is often invalid.
    Only(usize),
    All,
}

enum Shape {
    /// Where each piece begins.
    Flat(Positions),
    Level(JsonLevel),
    Nested(Outline),
}

pub struct Cut {
    shape: Shape,
    length: usize,
    /// The pieces or JSON values that are units.
    removable: Selection,
    /// The bytes that no finer cut may remove either.
    pub fixed: Selection,
}

impl Cut {
    pub fn new(text: &[u8], by: By, depth: Depth, fixed: &Selection) -> Self {
        if by == By::Json
            && let Ok((shape, removable)) = json_values(text, depth, fixed)
        {
            return Self {
                shape,
                length: text.len(),
                removable,
                fixed: fixed.clone(),
            };
        }
        let (starts, head) = by.pieces(text);
        let touched = fixed
            .ranges()
            .iter()
            .map(|bytes| starts.count_below(bytes.start + 1) - 1..starts.count_below(bytes.end));
        let stay: Selection = touched.chain(std::iter::once(0..head)).collect();
        let mut cut = Self {
            removable: Selection::all(starts.len()).without(&stay),
            shape: Shape::Flat(starts),
            length: text.len(),
            fixed: Selection::default(),
        };
        cut.fixed = cut.bytes_of(&stay);
        cut
    }

    pub fn count(&self) -> usize {
        self.removable.len()
    }

    /// Whether this is a level of JSON that has values, removable or not.
    pub fn has_values(&self) -> bool {
        matches!(&self.shape, Shape::Level(level) if level.starts.len() > 0)
    }

    /// For each unit, the unit that holds it, if one does.
    pub fn holders(&self) -> Vec<Option<usize>> {
        let Shape::Nested(outline) = &self.shape else {
            return vec![None; self.count()];
        };
        let nodes: Vec<usize> = self.removable.iter().collect();
        let holder = |&node: &usize| nodes.binary_search(&outline.nodes[node].parent?).ok();
        nodes.iter().map(holder).collect()
    }

    /// The bytes that are left without the `dropped` units.
    pub fn left_without(&self, dropped: &Selection) -> Selection {
        Selection::all(self.length).without(&self.bytes_of(&self.removable.pick(dropped)))
    }

    fn bytes_of(&self, pieces: &Selection) -> Selection {
        match &self.shape {
            Shape::Level(level) => level.bytes_of(pieces),
            Shape::Nested(outline) => outline.bytes_of(pieces),
            Shape::Flat(starts) => {
                let start = |piece: usize| starts.get(piece).unwrap_or(self.length);
                let ranges = pieces.ranges().iter();
                ranges.map(|it| start(it.start)..start(it.end)).collect()
            }
        }
    }
}

/// The values at `depth`, and those of them that may go. The only value of a text stays.
fn json_values(text: &[u8], depth: Depth, fixed: &Selection) -> Result<(Shape, Selection)> {
    let (shape, count, touched, has_lone_root) = match depth {
        Depth::Only(depth) => {
            let (level, touched) = JsonLevel::read(text, depth, fixed)?;
            let count = level.starts.len();
            (
                Shape::Level(level),
                count,
                touched,
                (depth, count) == (0, 1),
            )
        }
        Depth::All => {
            let outline = Outline::parse(text)?;
            let nodes = &outline.nodes;
            let touches = |&at: &usize| fixed.overlaps(&(nodes[at].key.start..nodes[at].value.end));
            let touched = (0..nodes.len()).filter(touches).collect();
            let (count, has_lone_root) = (nodes.len(), nodes[0].next.is_none());
            (Shape::Nested(outline), count, touched, has_lone_root)
        }
    };
    let removable = Selection::from(usize::from(has_lone_root)..count).without(&touched);
    Ok((shape, removable))
}
