//! A recording as a proxy's config dump. Against the same manifests, `diff` must find nothing, and then the one edit.

use libtest_mimic::Failed;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::recording::{Mesh, Proxy};

pub fn check(mesh: &Mesh) -> Result<(), Failed> {
    let folder = mesh.write();
    let manifests = folder.read("mesh.json");
    for (index, proxy) in mesh.proxies.iter().enumerate() {
        let changes = |config: &Value| {
            folder.write("dump.json", dump(proxy, config, &manifests));
            let report = folder.run("diff mesh.json --config-dump dump.json --format json").json();
            let groups = report["differences"].as_array().unwrap().iter();
            Vec::from_iter(groups.flat_map(|group| group["changes"].as_array().unwrap().clone()))
        };
        if let Some(change) = changes(&proxy.config).first() {
            return Err(format!("{} drifts, in {}: {change:#}", proxy.name, folder.keep().display()).into());
        }
        if index == 0 {
            let mut edited = proxy.config.clone();
            edited["clusters"][0]["perConnectionBufferLimitBytes"] = 4321.into();
            let found = changes(&edited);
            assert!(matches!(&found[..], [only] if only["to"] == 4321), "{}: {found:#?}", proxy.name);
        }
    }
    Ok(())
}

/// As `istioctl proxy-config all -o json` prints it, with addresses from the ranges of a usual cluster.
fn dump(proxy: &Proxy, config: &Value, manifests: &str) -> String {
    let each = |part: &str, entry: fn(&Value) -> Value| {
        Value::from_iter(config[part].as_array().into_iter().flatten().map(entry))
    };
    let sections = json!([
        {"bootstrap": {"node": proxy.node}},
        {"dynamicActiveClusters": each("clusters", |cluster| json!({"cluster": cluster}))},
        {"dynamicListeners": each("listeners", |listener| json!({"activeState": {"listener": listener}}))},
        {"dynamicRouteConfigs": each("routes", |routes| json!({"routeConfig": routes}))},
        {"ecdsFilters": each("extension_configs", |extension| json!({"ecdsFilter": extension}))},
        {"dynamicEndpointConfigs": each("endpoints", |assignment| json!({"endpointConfig": assignment}))},
    ]);
    let given_to_services = Regex::new(r"198\.51\.100\.(\d+)").unwrap();
    let moved = |found: &Captures| {
        let is_stated = manifests.contains(&found[0]);
        if is_stated { found[0].to_owned() } else { format!("10.96.0.{}", &found[1]) }
    };
    given_to_services.replace_all(&json!({"configs": sections}).to_string(), moved).into_owned()
}
