//! One file's text, cut into the units that may be removed.

use super::{By, pieces};
use crate::engine::reduce::Selection;
use crate::reduce::units::json::Outline;

/// Which values of a JSON text are units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// Whole values go first, since a part of one is often invalid.
    Depth(usize),
    All,
}

enum Shape {
    /// Where each piece begins.
    Flat(Vec<usize>),
    Json(Outline),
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
    /// A text that is no JSON is cut into lines instead.
    pub fn new(text: &[u8], by: By, level: Level, fixed: &Selection) -> Self {
        let (starts, head) = match by {
            By::Json => match Outline::parse(text) {
                Ok(outline) => return Self::json(outline, text.len(), level, fixed),
                Err(_) => (pieces::lines(text), 0),
            },
            By::File => (vec![0], 0),
            By::Line => (pieces::lines(text), 0),
            By::Token => (pieces::tokens(text), 0),
            By::Char => (pieces::characters(text), 0),
            By::Byte => ((0..text.len()).collect(), 0),
            By::Csv => {
                let rows = pieces::rows(text);
                (rows.starts, rows.head)
            }
        };
        let piece_at = |byte: usize| starts.partition_point(|&start| start <= byte) - 1;
        let touched = fixed
            .ranges()
            .iter()
            .map(|r| piece_at(r.start)..piece_at(r.end - 1) + 1);
        let stay: Selection = touched.chain(std::iter::once(0..head)).collect();
        let mut cut = Self {
            removable: Selection::all(starts.len()).without(&stay),
            shape: Shape::Flat(starts),
            length: text.len(),
            fixed: fixed.clone(),
        };
        if by != By::File {
            cut.fixed = cut.bytes_of(&stay);
        }
        cut
    }

    fn json(outline: Outline, length: usize, level: Level, fixed: &Selection) -> Self {
        let lone_root = outline.roots().nth(1).is_none();
        let removable = outline.nodes.iter().enumerate().filter(|(_, node)| {
            (level == Level::All || level == Level::Depth(node.depth))
                && !(lone_root && node.depth == 0)
                && !fixed.overlaps(&(node.key.start..node.value.end))
        });
        Self {
            removable: removable.map(|(index, _)| index).collect(),
            shape: Shape::Json(outline),
            length,
            fixed: fixed.clone(),
        }
    }

    pub fn count(&self) -> usize {
        self.removable.len()
    }

    /// The depth of the deepest JSON value.
    pub fn deepest(&self) -> usize {
        match &self.shape {
            Shape::Flat(_) => 0,
            Shape::Json(outline) => outline
                .nodes
                .iter()
                .map(|node| node.depth)
                .max()
                .unwrap_or(0),
        }
    }

    /// Where each piece begins, removable or not.
    pub fn starts(&self) -> Selection {
        match &self.shape {
            Shape::Flat(starts) => starts.iter().copied().collect(),
            Shape::Json(outline) => outline.nodes.iter().map(|node| node.key.start).collect(),
        }
    }

    /// For each unit, the unit that holds it, if one does.
    pub fn holders(&self) -> Vec<Option<usize>> {
        let Shape::Json(outline) = &self.shape else {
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
            Shape::Json(outline) => outline.bytes_of(pieces),
            Shape::Flat(starts) => {
                let start = |piece: usize| starts.get(piece).copied().unwrap_or(self.length);
                pieces
                    .ranges()
                    .iter()
                    .map(|r| start(r.start)..start(r.end))
                    .collect()
            }
        }
    }
}
