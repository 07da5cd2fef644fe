//! The dependencies between events: checked, and put in order without recursion.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::read::TraceEvent;

/// The events that each event depends on, and warnings.
///
/// A span's parent may be missing, as it is whenever one service exports its share of a trace.
pub fn resolve(events: &[TraceEvent], spans: bool) -> Result<(Vec<Vec<usize>>, Vec<String>)> {
    let mut indices = HashMap::new();
    for (index, event) in events.iter().enumerate() {
        if let Some(first) = indices.insert(key(event, &event.id, spans), index) {
            bail!(
                "duplicate id `{}`: events {} and {} both have it",
                event.id,
                first + 1,
                index + 1
            );
        }
    }
    let mut missing = Vec::new();
    let mut needs = vec![Vec::new(); events.len()];
    for (event, needs) in events.iter().zip(&mut needs) {
        for id in &event.dependencies {
            match indices.get(&key(event, id, spans)) {
                Some(&index) => needs.push(index),
                None => missing.push(format!("`{}` depends on `{id}`", event.id)),
            }
        }
    }
    if missing.is_empty() {
        return Ok((needs, Vec::new()));
    }
    let missing = shortened(missing, ", ");
    if !spans {
        bail!(
            "missing dependencies: {missing}. Add those events, or take them out of `dependencies`"
        );
    }
    Ok((
        needs,
        vec![format!(
            "spans whose parent is missing from the file count as roots: {missing}"
        )],
    ))
}

/// What an id is looked up by. Those of spans are hexadecimal, in either case, and hold in one trace.
fn key(event: &TraceEvent, id: &str, is_span: bool) -> (String, String) {
    if is_span {
        (event.scope.to_lowercase(), id.to_lowercase())
    } else {
        (String::new(), id.to_owned())
    }
}

/// Every event after those that it depends on, and otherwise in the file's order.
pub fn order(events: &[TraceEvent], needs: &[Vec<usize>]) -> Result<Vec<usize>> {
    let mut order = Vec::with_capacity(events.len());
    let (mut entered, mut placed) = (vec![false; events.len()], vec![false; events.len()]);
    for start in 0..events.len() {
        if std::mem::replace(&mut entered[start], true) {
            continue;
        }
        let mut path = vec![(start, needs[start].iter())];
        while let Some((event, unvisited)) = path.last_mut() {
            match unvisited.next() {
                None => {
                    placed[*event] = true;
                    order.push(*event);
                    path.pop();
                }
                Some(&need) if placed[need] => {}
                Some(&need) if entered[need] => {
                    let cycle = path
                        .iter()
                        .map(|step| step.0)
                        .skip_while(|&event| event != need);
                    let ids = cycle
                        .chain([need])
                        .map(|event| format!("`{}`", events[event].id));
                    bail!(
                        "dependency cycle: {}. Take one of these dependencies out",
                        shortened(ids.collect(), " -> ")
                    );
                }
                Some(&need) => {
                    entered[need] = true;
                    path.push((need, needs[need].iter()));
                }
            }
        }
    }
    Ok(order)
}

fn shortened(mut items: Vec<String>, separator: &str) -> String {
    const SHOWN: usize = 8;
    if items.len() > SHOWN {
        let more = items.split_off(SHOWN).len();
        items.push(format!("{more} more"));
    }
    items.join(separator)
}
