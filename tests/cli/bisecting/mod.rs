//! The search for a commit, from the command line.

mod by_hand;
mod configuration;
mod ranges;
mod resuming;
mod verdicts;

use serde_json::Value;

/// The ids in a list of a result, such as its `candidates`, sorted.
fn sorted_ids(list: &Value) -> Vec<String> {
    let mut ids: Vec<String> = list
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["id"].as_str().unwrap().to_owned())
        .collect();
    ids.sort();
    ids
}

fn sorted(ids: &[String]) -> Vec<String> {
    let mut ids = ids.to_vec();
    ids.sort();
    ids
}
