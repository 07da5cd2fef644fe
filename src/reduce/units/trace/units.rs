//! A trace of events that depend on each other: failmin's files, JSON Lines and OTLP/JSON.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::graph;
use super::read::{self, TraceEvent};
use crate::engine::reduce::{Selection, Units, identity_of};
use crate::reduce::units::json::Outline;
use crate::text::Encoding;

struct Recording {
    encoding: Encoding,
    text: String,
    outline: Outline,
    /// In the file's order.
    events: Vec<TraceEvent>,
    /// For each event, the events that it depends on.
    needs: Vec<Vec<usize>>,
    /// Every event, after those that it depends on.
    order: Vec<usize>,
    is_hierarchical: bool,
}

/// What a replay without a command looks for.
#[derive(Clone, Debug)]
pub enum Sought {
    Output(String),
    Exception(String),
}

enum Parts {
    /// The events of each unit. Keeping one keeps what its events depend on.
    Groups(Vec<Vec<usize>>),
    /// The event of each unit, and the units that it needs.
    Events(Vec<(usize, Vec<usize>)>),
}

pub struct Trace {
    recording: Rc<Recording>,
    parts: Parts,
}

impl Trace {
    /// With a `group_key`, groups are removed before events. Also returns warnings.
    pub fn new(bytes: Vec<u8>, group_key: Option<&str>) -> Result<(Self, Vec<String>)> {
        let (encoding, text) = Encoding::decode(bytes);
        let outline = Outline::parse(text.as_bytes())?;
        let (events, spans) = read::events(&text, &outline, group_key)?;
        ensure!(!events.is_empty(), "it has no events");
        let (needs, mut warnings) = graph::resolve(&events, spans)?;
        let order = graph::order(&events, &needs)?;
        let recording = Rc::new(Recording {
            encoding,
            text,
            outline,
            events,
            needs,
            order,
            is_hierarchical: group_key.is_some(),
        });
        let grouped = recording.events.iter().any(|event| event.group.is_some());
        if !grouped && let Some(key) = group_key {
            warnings.push(format!("no event has the group key `{key}`, so events go one by one; --group-key names another"));
        }
        let all = Selection::all(recording.events.len());
        let trace = if grouped {
            Self::by_group(recording)
        } else {
            Self::by_event(recording, &all)
        };
        Ok((trace, warnings))
    }

    fn by_group(recording: Rc<Recording>) -> Self {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut indices = HashMap::new();
        for &event in &recording.order {
            let index = match &recording.events[event].group {
                Some(name) => *indices.entry(name).or_insert(groups.len()),
                None => groups.len(),
            };
            groups.resize(groups.len().max(index + 1), Vec::new());
            groups[index].push(event);
        }
        Self {
            parts: Parts::Groups(groups),
            recording,
        }
    }

    fn by_event(recording: Rc<Recording>, events: &Selection) -> Self {
        let mut unit_of = vec![0; recording.events.len()];
        let mut units = Vec::new();
        for &event in recording
            .order
            .iter()
            .filter(|&&event| events.contains(event))
        {
            unit_of[event] = units.len();
            units.push((
                event,
                recording.needs[event]
                    .iter()
                    .map(|&need| unit_of[need])
                    .collect(),
            ));
        }
        Self {
            parts: Parts::Events(units),
            recording,
        }
    }

    pub fn is_by_group(&self) -> bool {
        matches!(self.parts, Parts::Groups(_))
    }

    /// Whether groups were asked for.
    pub fn is_hierarchical(&self) -> bool {
        self.recording.is_hierarchical
    }

    /// The events that these units keep.
    fn chosen(&self, kept: &Selection) -> Selection {
        let mut chosen = vec![false; self.recording.events.len()];
        match &self.parts {
            Parts::Events(units) => kept.iter().for_each(|unit| chosen[units[unit].0] = true),
            Parts::Groups(groups) => {
                kept.iter()
                    .flat_map(|unit| &groups[unit])
                    .for_each(|&event| chosen[event] = true);
                for &event in self.recording.order.iter().rev() {
                    for &need in &self.recording.needs[event] {
                        chosen[need] |= chosen[event];
                    }
                }
            }
        }
        (0..chosen.len()).filter(|&event| chosen[event]).collect()
    }

    /// In the file's order.
    pub fn events(&self, kept: &Selection) -> Vec<&TraceEvent> {
        self.chosen(kept)
            .iter()
            .map(|event| &self.recording.events[event])
            .collect()
    }

    pub fn text(&self, kept: &Selection) -> String {
        let Recording {
            text,
            outline,
            events,
            ..
        } = &*self.recording;
        let dropped = Selection::all(events.len()).without(&self.chosen(kept));
        let mut nodes: Selection = dropped.iter().map(|event| events[event].node).collect();
        // In OTLP a scope whose spans are all gone goes too, and then a resource likewise.
        let mut emptied = nodes.clone();
        while !emptied.is_empty() {
            let lists: Selection = emptied
                .iter()
                .filter_map(|node| outline.nodes[node].parent)
                .collect();
            let empty = lists
                .iter()
                .filter(|&list| outline.children(list).all(|node| nodes.contains(node)));
            let owners = empty.filter_map(|list| outline.nodes[list].parent);
            emptied = owners
                .filter(|&owner| outline.nodes[owner].depth > 0)
                .collect();
            nodes = nodes.with(&emptied);
        }
        let left = Selection::all(text.len()).without(&outline.bytes_of(&nodes));
        left.ranges()
            .iter()
            .map(|range| &text[range.clone()])
            .collect()
    }

    pub fn render(&self, kept: &Selection) -> Vec<u8> {
        self.recording.encoding.encode(self.text(kept).into_bytes())
    }

    /// A replay without a command: whether the last recorded output or exception holds the text.
    pub fn shows(&self, kept: &Selection, sought: &Sought) -> bool {
        let mut events = self.events(kept).into_iter().rev();
        let (recorded, text) = match sought {
            Sought::Output(text) => (events.find_map(|event| event.output.as_ref()), text),
            Sought::Exception(text) => (events.find_map(|event| event.exception.as_ref()), text),
        };
        recorded.is_some_and(|recorded| {
            read::spellings(recorded)
                .iter()
                .any(|shown| shown.contains(text))
        })
    }
}

impl Units for Trace {
    fn count(&self) -> usize {
        match &self.parts {
            Parts::Groups(groups) => groups.len(),
            Parts::Events(units) => units.len(),
        }
    }

    fn needs(&self, unit: usize) -> &[usize] {
        match &self.parts {
            Parts::Groups(_) => &[],
            Parts::Events(units) => &units[unit].1,
        }
    }

    fn identity(&self, kept: &Selection) -> u64 {
        identity_of(&self.chosen(kept))
    }

    fn finer(&self, kept: &Selection) -> Option<Self> {
        self.is_by_group()
            .then(|| Self::by_event(Rc::clone(&self.recording), &self.chosen(kept)))
    }
}
