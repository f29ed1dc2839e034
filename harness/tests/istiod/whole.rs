//! The meshes as repositories keep them. For each proxy, `render` must give every value that istiod served, and no other.

use std::sync::LazyLock;

use libtest_mimic::Failed;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::recording::Mesh;

const PARTS: [&str; 5] = ["listeners", "routes", "clusters", "endpoints", "extension_configs"];
/// The lists below the top whose order means nothing to Envoy, and is left to chance in istiod.
const UNORDERED: [&str; 6] = ["endpoints", "lbendpoints", "filterchains", "virtualhosts", "domains", "prefixranges"];
/// It counts the API server's writes.
const RESOURCE_VERSION: &str = "istiometawasmpluginresourceversion";

/// The ranges from which the cluster gave addresses to pods, Services and ServiceEntries.
static GIVEN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:192\.0\.2|198\.51\.100|240\.\d+\.\d+)\.\d+|2001:2::[0-9a-f:]+").unwrap());

pub fn check(mesh: &Mesh) -> Result<(), Failed> {
    assert!(!mesh.proxies.is_empty(), "no proxy was recorded");
    let folder = mesh.write();
    for proxy in &mesh.proxies {
        let command = format!(
            "render mesh.json --format json --dialect {} --workload {}/{} --role {}",
            mesh.dialect,
            proxy.namespace,
            proxy.name,
            proxy.kind.role(),
        );
        let planned = folder.run(&command).exits(0).json();
        for part in PARTS {
            if let Some(difference) = first_difference(&resources(&proxy.config, part), &resources(&planned, part)) {
                let rerun = format!("cd {} && chainproof {command}", folder.keep().display());
                return Err(format!("{} differs at {part}{difference}\nTo see its plan: {rerun}", proxy.name).into());
            }
        }
    }
    Ok(())
}

fn resources(config: &Value, part: &str) -> Value {
    let listed = config[part].as_array().into_iter().flatten();
    sorted(listed.map(|resource| canonical(resource, "", "")).collect())
}

/// The one spelling of a value that stands under the field `key`, which stands under `parent`.
fn canonical(value: &Value, parent: &str, key: &str) -> Value {
    match value {
        Value::Object(fields) => {
            let mut plain = Map::new();
            for (name, field) in fields {
                let name = GIVEN_ADDRESS.replace_all(name, "address").replace('_', "").to_lowercase();
                let kept = canonical(field, key, &name);
                let is_emptied = kept == json!({}) && kept != *field;
                if name != RESOURCE_VERSION && kept != json!([]) && !is_emptied {
                    plain.insert(name, kept);
                }
            }
            plain.sort_keys();
            plain.into()
        }
        Value::Array(items) => {
            let items = items.iter().map(|item| canonical(item, parent, key)).collect();
            let is_unordered = UNORDERED.contains(&key) || (parent == "ormatch" && key == "rules");
            if is_unordered { sorted(items) } else { items.into() }
        }
        Value::String(text) => GIVEN_ADDRESS.replace_all(text, "address").into(),
        // proto3 JSON writes some integers as text, and a `float` with the digits that it has.
        Value::Number(number) => match number.as_f64().unwrap() {
            whole if whole.fract() == 0.0 => whole.to_string().into(),
            fraction => (fraction as f32).to_string().into(),
        },
        Value::Bool(_) | Value::Null => value.clone(),
    }
}

/// By name first, so that a resource that differs still meets its counterpart.
fn sorted(mut items: Vec<Value>) -> Value {
    items.sort_by_cached_key(|item| (item["name"].to_string(), item["clustername"].to_string(), item.to_string()));
    items.into()
}

/// The path to it, and both values.
fn first_difference(served: &Value, planned: &Value) -> Option<String> {
    match (served, planned) {
        (Value::Object(ours), Value::Object(theirs)) => ours
            .keys()
            .chain(theirs.keys())
            .find_map(|key| first_difference(&served[key], &planned[key]).map(|below| format!("/{key}{below}"))),
        (Value::Array(ours), Value::Array(theirs)) => (0..ours.len().max(theirs.len())).find_map(|index| {
            first_difference(&served[index], &planned[index]).map(|below| format!("/{index}{below}"))
        }),
        _ if served == planned => None,
        _ => Some(format!("\n  istiod:   {served}\n  the plan: {planned}")),
    }
}
