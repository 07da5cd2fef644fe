//! The search for a commit, from the command line.

mod by_hand;
mod configuration;
mod confirming;
mod early_stop;
mod following_advice;
mod leftovers;
mod numbers;
mod ranges;
mod resuming;
mod several_tests;
mod steps;
mod stored_versions;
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

/// The ids of a result's `culprits`, in their order.
fn culprits(result: &Value) -> Vec<&str> {
    let all = result["culprits"].as_array().unwrap();
    all.iter()
        .map(|culprit| culprit["id"].as_str().unwrap())
        .collect()
}
