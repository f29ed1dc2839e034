//! The resources that istiod does not read: those of another revision, and of namespaces that it does not watch
//! (IN6, IN7).

use std::collections::{HashMap, HashSet};

use chainproof_resources::closed::not_modelled;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::REVISION_LABEL;
use chainproof_resources::{Kind, Meta, Reader};
use itertools::Itertools;

use super::history::History;
use crate::{Mesh, higress};

const REVISION_POINTER: &str = "/metadata/labels/istio.io~1rev";

pub struct Sight {
    /// The namespaces that `discoverySelectors` leave out.
    unwatched: HashSet<String>,
}

impl Sight {
    pub fn new(mesh: &Mesh, histories: &[History]) -> Self {
        let selectors = &mesh.config.discovery_selectors;
        if selectors.is_empty() {
            return Self { unwatched: HashSet::new() };
        }
        let all = || histories.iter().map(History::latest);
        let namespaces = all().filter(|meta| meta.kind == Kind::Namespace);
        let written: HashMap<_, _> = namespaces.map(|meta| (&meta.name, &meta.manifest.labels)).collect();
        let is_watched = |namespace: &String| {
            let labels = written.get(namespace).copied();
            selectors.iter().any(|selector| selector.can_match_namespace(namespace, labels))
        };
        let in_use = all().map(|meta| &meta.namespace).unique();
        Self { unwatched: in_use.filter(|namespace| !is_watched(namespace)).cloned().collect() }
    }

    /// Whether istiod reads the resource. Says so if it was written for the mesh, and is not read.
    pub fn includes(&self, meta: &Meta, mesh: &mut Mesh) -> bool {
        // Pods are injected and served wherever they are.
        if matches!(meta.kind.reader(), Reader::Workload | Reader::Setting) {
            return true;
        }
        if mesh.control_plane.dialect.ingress_controller
            && let Some(finding) = higress::why_unread(meta, mesh)
        {
            mesh.findings.extend(Some(finding).filter(|_| !meta.is_installed()));
            return false;
        }
        let is_for_mesh = meta.kind.group().ends_with(".istio.io") || meta.kind.is_gateway_api();
        if meta.kind != Kind::GatewayClass && self.unwatched.contains(&meta.namespace) {
            if is_for_mesh {
                mesh.findings.push(unwatched(meta));
            }
            return false;
        }
        // A Gateway's label only says which revision deploys it.
        !is_for_mesh || meta.kind == Kind::ApiGateway || is_in_revision(meta, mesh)
    }
}

fn is_in_revision(meta: &Meta, mesh: &mut Mesh) -> bool {
    let revisions = &mesh.install.revisions;
    let Some(own) = meta.manifest.labels.get(REVISION_LABEL).filter(|_| !revisions.is_empty()) else { return true };
    let is_known = revisions.contains(own);
    if !is_known && mesh.install.may_lack_revision {
        let what = format!("that an istiod of another revision than {own} ignores {meta}");
        mesh.findings.push(not_modelled(meta.document(), REVISION_POINTER, what));
        return true;
    }
    if !is_known {
        let running = revisions.iter().join(" and ");
        let message = format!("{meta} is ignored: it is for the revision {own}, and the mesh runs {running} (IN6)");
        let help = format!("remove the label {REVISION_LABEL}, or name a revision. A tag does not count");
        mesh.findings.push(Code::ResourceIgnored.at(meta.locate(REVISION_POINTER), message).help(help));
    } else if revisions.len() > 1 {
        let what = format!("that {meta} reaches only the proxies of the revision {own}");
        mesh.findings.push(not_modelled(meta.document(), REVISION_POINTER, what));
    }
    is_known
}

fn unwatched(meta: &Meta) -> Finding {
    let message = format!("{meta} is ignored: `discoverySelectors` leave out the namespace {} (IN7)", meta.namespace);
    Code::ResourceIgnored.at(meta.locate("/metadata/name"), message).help("label the namespace so that one selects it")
}
