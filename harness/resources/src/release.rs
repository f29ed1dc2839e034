//! The release of Istio that the input names, which picks the dialect.

use std::sync::Arc;

use chainproof_xds::proto::{items, text};

use crate::dialect::Dialect;
use crate::finding::{Code, Finding};
use crate::{Inputs, Manifest};

/// Where a version was found. An earlier variant says more about the control plane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    ControlPlane,
    Revision,
    ProxyImage,
}

impl Inputs {
    /// The dialect for this input when none is asked for.
    pub fn dialect(&self) -> &'static Dialect {
        let needs_higress = self.needs_higress();
        let named = named_release(&self.manifests).filter(|_| !needs_higress);
        named.map_or(Dialect::default_for(needs_higress), |(minor, _)| Dialect::nearest_istio(minor))
    }
}

/// Says so if the input names a release that has no dialect, and the nearest stands in for it.
pub fn stand_in(manifests: &[Arc<Manifest>], dialect: &Dialect) -> Option<Finding> {
    let (minor, manifest) = named_release(manifests)?;
    let stands_in = Dialect::nearest_istio(minor).name == dialect.name && dialect.istio_minor() != Some(minor);
    stands_in.then(|| {
        let message = format!("this names Istio 1.{minor}, which is not modelled. {} stands in for it", dialect.name);
        Code::NotModelled.at(manifest.document.locate("/metadata/name"), message).about_value(minor)
    })
}

/// The minor version with the best evidence. Of two, as in an upgrade, it is the newer.
fn named_release(manifests: &[Arc<Manifest>]) -> Option<(u32, &Manifest)> {
    let found = manifests.iter().filter_map(|manifest| Some((version_in(manifest)?, &**manifest)));
    let ((_, minor), manifest) = found.min_by_key(|&((evidence, minor), _)| (evidence, std::cmp::Reverse(minor)))?;
    Some((minor, manifest))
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
    let is_operator = manifest.document.value()["kind"] == "IstioOperator";
    let revision = label("istio.io/rev").or(spec["template"]["metadata"]["labels"]["istio.io/rev"].as_str());
    let written = [
        (Evidence::ControlPlane, image_tag("istio/pilot:").or_else(|| image_tag("/pilot:").filter(|_| is_istiod))),
        (Evidence::ControlPlane, label("helm.sh/chart").and_then(|chart| chart.strip_prefix("istiod-"))),
        (Evidence::ControlPlane, label("app.kubernetes.io/version").filter(|_| is_istiod)),
        (Evidence::ControlPlane, spec["tag"].as_str().filter(|_| is_operator)),
        (Evidence::Revision, revision.or(spec["revision"].as_str().filter(|_| is_operator))),
        (Evidence::ProxyImage, image_tag("/proxyv2:")),
    ];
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

    use super::*;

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
            documents.into_iter().for_each(|document| inputs.add(document).unwrap());
            assert_eq!(inputs.dialect().name, dialect, "{yaml}");
            assert_eq!(stand_in(&inputs.manifests, inputs.dialect()).is_some(), is_stand_in, "{yaml}");
        }
    }
}
