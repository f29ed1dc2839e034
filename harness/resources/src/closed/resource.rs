//! What is left out of a resource that is in force.

use chainproof_source::pointer::dotted;

use super::annotations;
use super::report::not_modelled;
use crate::finding::Finding;
use crate::kind::Definition;
use crate::reading::LeftOut;
use crate::{Kind, Meta};

/// Its fields, values, annotations and labels that could change an answer. This uses up the notes of its readers.
pub fn left_out_of(meta: &Meta) -> Vec<Finding> {
    let notes = std::mem::take(&mut *meta.notes());
    let mut parts = Vec::new();
    for pointer in notes.unread.into_iter().flatten() {
        if !is_harmless(meta, &pointer) {
            parts.push(LeftOut { what: format!("`{}`", dotted(&pointer)), pointer });
        }
    }
    parts.extend(notes.left_out);
    parts.extend(unplanned_value(meta));
    parts.extend(annotations::unmodelled(meta));
    let report =
        |part: &LeftOut| not_modelled(meta.document(), &part.pointer, format_args!("in {meta}, {}", part.what));
    parts.iter().map(report).collect()
}

fn is_harmless(meta: &Meta, field: &str) -> bool {
    let object = meta.document().value();
    Definition::of(object).is_some_and(|definition| definition.is_harmless(object, field))
}

/// A value that makes a proxy, or an address, of a sort that the planner does not have.
fn unplanned_value(meta: &Meta) -> Option<LeftOut> {
    let spec = meta.manifest.spec();
    match meta.kind {
        Kind::Ingress if meta.manifest.ingress_class() == Some("istio") => {
            Some(LeftOut::new("/spec/ingressClassName", "the class istio"))
        }
        Kind::ApiGateway if spec["gatewayClassName"] == "istio-east-west" => {
            Some(LeftOut::new("/spec/gatewayClassName", "the class istio-east-west"))
        }
        Kind::Service if spec["ipFamilies"][0] == "IPv6" => Some(LeftOut::new("/spec/ipFamilies", "IPv6")),
        _ => None,
    }
}
