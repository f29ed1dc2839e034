//! Compares every field, once both configs are rid of what the files cannot know.

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner::config::{Config, Connection, Origin};
use chainproof_xds::compare::{self, Difference, Object};

use super::served::{Drift, Limit, Sections, Served, Side};
use super::{addresses, endpoints, foreign, opaque, spelling};
use crate::diff::judge;
use crate::entrance::is_inbound;
use crate::narrow;

pub(super) fn compare(mesh: &Mesh, proxy: &Proxy, connection: &Connection, mut plan: Config, served: Served) -> Drift {
    let Served { config: mut real, sections, .. } = served;
    let mut limits = Vec::from_iter(drop_unlisted(&mut plan, &real, sections));
    limits.extend(spelling::align(&mut plan, &mut real));
    limits.extend(opaque::align(&mut plan, &mut real));
    endpoints::align(mesh, &mut plan, &mut real);
    addresses::mask(&mut plan, &mut real);
    limits.extend(foreign::remove(mesh, proxy.role, &mut plan, &mut real));
    for config in [&mut plan, &mut real] {
        narrow::to_connection(config, proxy.role, connection);
    }
    let differences = compare::compare(&plan, &real, &judge::lineage);
    if !differences.is_empty() && !mesh.config.is_given {
        limits.push(Limit::DefaultMeshConfig);
    }
    Drift::of(sides(proxy, differences), limits)
}

fn drop_unlisted(plan: &mut Config, real: &Config, sections: Sections) -> Option<Limit> {
    let kinds = [
        ("routes", &mut plan.routes, sections.routes),
        ("clusters", &mut plan.clusters, sections.clusters),
        ("endpoints", &mut plan.endpoints, !real.endpoints.is_empty()),
        ("ECDS configs", &mut plan.extensions, sections.extensions),
    ];
    let mut unlisted = Vec::new();
    for (kind, planned, is_listed) in kinds {
        if !is_listed && !planned.is_empty() {
            planned.clear();
            unlisted.push(kind.to_owned());
        }
    }
    (!unlisted.is_empty()).then_some(Limit::Unlisted(unlisted))
}

/// A sidecar has both of its sides compared, whichever was named.
fn sides<'a>(proxy: &Proxy, differences: Vec<Difference<'a, Origin>>) -> Vec<Side<'a>> {
    let side = |role, differences| Side { proxy: Proxy { role, ..proxy.clone() }, differences };
    if !proxy.role.is_sidecar() {
        return vec![side(proxy.role, differences)];
    }
    let (inbound, outbound) = differences.into_iter().partition(|difference| match difference.place {
        Some(place) => is_inbound(place.listener),
        None => difference.object == Object::Cluster && difference.name.to_lowercase().starts_with("inbound"),
    });
    vec![side(Role::SidecarInbound, inbound), side(Role::SidecarOutbound, outbound)]
}
