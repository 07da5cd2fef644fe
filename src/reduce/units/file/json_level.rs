//! The values at one depth of a JSON text. A full outline would take twenty times the text.

use anyhow::Result;

use super::positions::Positions;
use crate::engine::reduce::Selection;
use crate::reduce::units::json::walk;

#[derive(Default)]
pub struct JsonLevel {
    depth: usize,
    pub starts: Positions,
    value_ends: Positions,
    tail_ends: Positions,
    /// The numbers of the values that are the last of their container.
    lasts: Positions,
}

impl JsonLevel {
    /// Also returns the values that touch `fixed`.
    pub fn read(text: &[u8], depth: usize, fixed: &Selection) -> Result<(Self, Selection)> {
        let mut level = Self {
            depth,
            ..Self::default()
        };
        let (mut number, mut touched) = (0, Vec::new());
        walk(text, |_, node| {
            if node.depth != depth {
                return;
            }
            level.starts.insert(node.key.start);
            level.value_ends.insert(node.value.end);
            level.tail_ends.insert(node.tail_end);
            if node.next.is_none() {
                level.lasts.insert(number);
            }
            if fixed.overlaps(&(node.key.start..node.value.end)) {
                touched.push(number);
            }
            number += 1;
        })?;
        Ok((level, touched.into_iter().collect()))
    }

    /// The bytes to cut so that the `dropped` values are gone and the rest is still JSON.
    pub fn bytes_of(&self, dropped: &Selection) -> Selection {
        let cuts = dropped.ranges().iter().flat_map(|range| {
            let mut first = range.start;
            std::iter::from_fn(move || {
                let last_sibling = self.lasts.get(self.lasts.count_below(first))?;
                let last = Some(last_sibling.min(range.end - 1)).filter(|&last| first <= last)?;
                // A value that becomes the last of its container loses the comma after it.
                let follows_sibling = first > 0 && !self.lasts.contains(first - 1);
                let start = if self.depth > 0 && last == last_sibling && follows_sibling {
                    self.value_ends.get(first - 1)
                } else {
                    self.starts.get(first)
                };
                first = last + 1;
                Some(start?..self.tail_ends.get(last)?)
            })
        });
        cuts.collect()
    }
}
