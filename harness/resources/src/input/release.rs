//! The release of Istio that the input names, which picks the dialect.

use std::cmp::Reverse;
use std::sync::Arc;

use chainproof_xds::proto::{items, text};

use super::manifest::Manifest;
use crate::Kind;

/// Where a version was found. An earlier variant says more about the control plane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    ControlPlane,
    Revision,
    ProxyImage,
}

pub struct Release<'a> {
    /// The 29 of 1.29.
    pub minor: u32,
    pub named_in: &'a Manifest,
}

/// The release with the best evidence. Of two, as in an upgrade, it is the newer.
pub fn named_release(manifests: &[Arc<Manifest>]) -> Option<Release<'_>> {
    let found = manifests.iter().filter_map(|manifest| {
        let (evidence, minor) = version_in(manifest)?;
        Some((evidence, Release { minor, named_in: manifest }))
    });
    let (_, best) = found.min_by_key(|(evidence, release)| (*evidence, Reverse(release.minor)))?;
    Some(best)
}

fn version_in(manifest: &Manifest) -> Option<(Evidence, u32)> {
    let label = |key: &str| manifest.labels.get(key).map(String::as_str);
    let spec = manifest.spec();
    let pod = spec["template"].get("spec").unwrap_or(spec);
    let image_tag = |name: &str| {
        let mut containers = items(&pod["containers"]).iter().chain(items(&pod["initContainers"]));
        containers.find_map(|container| text(&container["image"]).rsplit_once(name).map(|(_, tag)| tag))
    };
    let is_istiod = label("app.kubernetes.io/name") == Some("istiod") || label("app") == Some("istiod");
    let mut written = vec![
        (
            Evidence::ControlPlane,
            image_tag("istio/pilot:").or_else(|| if is_istiod { image_tag("/pilot:") } else { None }),
        ),
        (Evidence::ControlPlane, label("helm.sh/chart").and_then(|chart| chart.strip_prefix("istiod-"))),
    ];
    if is_istiod {
        written.push((Evidence::ControlPlane, label("app.kubernetes.io/version")));
    }
    let mut revision = label("istio.io/rev").or(spec["template"]["metadata"]["labels"]["istio.io/rev"].as_str());
    if manifest.kind == Kind::IstioOperator {
        written.push((Evidence::ControlPlane, spec["tag"].as_str()));
        revision = revision.or(spec["revision"].as_str());
    }
    written.push((Evidence::Revision, revision));
    written.push((Evidence::ProxyImage, image_tag("/proxyv2:")));
    written.into_iter().find_map(|(evidence, version)| Some((evidence, minor_of(version?)?)))
}

/// The 29 of `1.29.2-distroless`, `1-29-2` or `asm-1-29`.
fn minor_of(version: &str) -> Option<u32> {
    let mut numbers = version.trim_start_matches(|c: char| !c.is_ascii_digit()).split(['.', '-']);
    numbers.next().filter(|major| *major == "1").and(numbers.next())?.parse().ok()
}

#[cfg(test)]
mod tests {
    use chainproof_source::SourceFile;

    use crate::Inputs;
    use crate::closed::unmodelled_release;

    #[test]
    fn a_version_in_the_input_picks_the_dialect() {
        let pod = |image: &str| {
            format!(
                "{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{image: '{image}'}}]}}}}"
            )
        };
        let labelled =
            |label: &str| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: n1, labels: {{{label}}}}}}}");
        for (yaml, dialect, is_stand_in) in [
            (pod("example.com/shop:1.28.0"), "istio-1.30", false),
            (pod("docker.io/istio/proxyv2:1.28.3-distroless"), "istio-1.28", false),
            (pod("docker.io/istio/proxyv2:latest"), "istio-1.30", false),
            (format!("[{}, {}]", pod("istio/proxyv2:1.31.0"), pod("istio/pilot:1.29.1")), "istio-1.29", false),
            (
                format!("[{}, {}]", labelled("istio.io/rev: 1-27-3"), labelled("istio.io/rev: 1-28-0")),
                "istio-1.28",
                false,
            ),
            (labelled("istio.io/rev: canary"), "istio-1.30", false),
            (labelled("helm.sh/chart: istiod-1.31.0"), "istio-1.31", false),
            (labelled("helm.sh/chart: istiod-1.24.2"), "istio-1.27", true),
        ] {
            let mut inputs = Inputs::default();
            let documents = chainproof_source::parse(&SourceFile::new("input", yaml.clone())).unwrap();
            for document in documents {
                inputs.add(document).unwrap();
            }
            assert_eq!(inputs.dialect().name, dialect, "{yaml}");
            assert_eq!(unmodelled_release(&inputs.manifests, inputs.dialect()).is_some(), is_stand_in, "{yaml}");
        }
    }
}
