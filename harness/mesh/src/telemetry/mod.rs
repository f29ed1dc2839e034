//! What the Telemetry resources of a proxy, laid over the mesh's default providers, come to (TE1).

mod logs;
mod metrics;
mod names;
mod traces;

use chainproof_resources::telemetry::TelemetryRules;
use chainproof_resources::{MeshConfig, Mode, Named, Service, Telemetry};
use itertools::Itertools;
pub use logs::Log;
pub use metrics::{Metric, Metrics};
pub use names::TraceNames;
pub use traces::{Spans, Traces};

use crate::{Mesh, Proxy, attachment};

/// The rules for one side of a proxy.
pub struct Levels<'a> {
    config: &'a MeshConfig,
    /// From the mesh's to the workload's.
    levels: Vec<&'a TelemetryRules>,
    side: Mode,
}

impl<'a> Levels<'a> {
    /// `service` is that of a waypoint's chain.
    pub fn of(mesh: &'a Mesh, proxy: &Proxy, service: Option<&Service>, side: Mode) -> Self {
        let index = &mesh.store.telemetry;
        let home = match service {
            Some(service) if mesh.control_plane.dialect.waypoint_foreign_telemetry => &service.namespace,
            _ => &proxy.namespace,
        };
        let mut found = Vec::new();
        for namespace in [&mesh.root_namespace, &proxy.namespace, home].into_iter().dedup() {
            let mut unselective = index.unselective(namespace).map(|telemetry| &**telemetry);
            found.extend(unselective.find(|telemetry| is_namespace_wide(telemetry)));
        }
        let attached = attachment::policies(mesh, proxy, index, service).into_iter();
        found.extend(attached.filter(|telemetry| !is_namespace_wide(telemetry) && telemetry.meta.namespace == *home));
        Self { config: &mesh.config, levels: found.into_iter().map(|telemetry| &telemetry.spec).collect(), side }
    }
}

fn is_namespace_wide(telemetry: &Telemetry) -> bool {
    telemetry.attachment.selector.is_empty() && telemetry.attachment.targets.is_empty()
}

fn names(providers: &[Named]) -> Vec<&str> {
    providers.iter().map(|provider| provider.name.as_str()).collect()
}
