//! The meshes that list their Pods. For each proxy, `render` must state the same facts as istiod.

use libtest_mimic::Failed;

use crate::facts::Facts;
use crate::recording::{Mesh, Proxy};

/// One fault tends to show in many places, and the first few say enough.
const DIFFERENCES_SHOWN: usize = 3;

pub fn check(mesh: &Mesh) -> Result<(), Failed> {
    assert!(!mesh.proxies.is_empty(), "no proxy was recorded");
    let folder = mesh.write();
    for proxy in &mesh.proxies {
        let command = render_command(mesh, proxy);
        let planned = Facts::of(&folder.run(&command).exits(0).json());
        let differences = Facts::of(&proxy.config).differences_from(&planned);
        if !differences.is_empty() {
            let count = differences.len();
            let shown = differences[..count.min(DIFFERENCES_SHOWN)].join("\n");
            let manifests = folder.keep();
            let rerun = format!("cd {} && chainproof {command}", manifests.display());
            return Err(format!("{} differs in {count} places:\n{shown}\nTo see its plan: {rerun}", proxy.name).into());
        }
    }
    Ok(())
}

fn render_command(mesh: &Mesh, proxy: &Proxy) -> String {
    let labels: String = proxy.labels.iter().map(|(key, value)| format!(" --label {key}={value}")).collect();
    format!(
        "render mesh.json --format json --dialect {} --proxy-version {} --role {} --namespace {}{labels}",
        mesh.dialect,
        mesh.version,
        proxy.kind.role(),
        proxy.namespace,
    )
}
