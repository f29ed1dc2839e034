//! What one row of the table of kinds can say.

use chainproof_source::pointer;
use chainproof_xds::proto::text;
use serde_json::Value;

use crate::dialect::Dialect;
use crate::schema::{Shape, envelope};

/// What a cluster knows of a kind: its names, its versions and its schema.
#[derive(Clone, Copy)]
pub struct Definition {
    pub group: &'static str,
    pub kind: &'static str,
    /// The versions that are served. Empty for a kind that is not checked.
    pub versions: &'static [&'static str],
    /// What `metadata.name` must look like.
    pub name: &'static Shape,
    /// What the object must look like around its spec.
    pub envelope: &'static Shape,
    pub spec: Option<&'static Shape>,
    /// The rule of ordering.md for its spec, where that is not the general one.
    pub rule: Option<&'static str>,
    pub optional_crd: Option<OptionalCrd>,
}

/// A CRD that only some control planes install (D2).
#[derive(Clone, Copy)]
pub struct OptionalCrd {
    pub(super) is_installed: fn(&Dialect) -> bool,
    /// Completes "the dialect has no …".
    pub name: &'static str,
    /// What to do where it is missing.
    pub help: &'static str,
}

impl Definition {
    pub const fn new(group: &'static str, kind: &'static str, versions: &'static [&'static str]) -> Self {
        Self {
            group,
            kind,
            versions,
            name: &envelope::NAME,
            envelope: &envelope::OBJECT,
            spec: None,
            rule: None,
            optional_crd: None,
        }
    }

    /// A kind that another tool defines, and that is taken as it is written.
    pub const fn unchecked(group: &'static str, kind: &'static str) -> Self {
        Self::new(group, kind, &[])
    }

    pub const fn versions(self, versions: &'static [&'static str]) -> Self {
        Self { versions, ..self }
    }

    pub const fn names(self, name: &'static Shape) -> Self {
        Self { name, ..self }
    }

    pub const fn envelope(self, envelope: &'static Shape) -> Self {
        Self { envelope, ..self }
    }

    pub const fn spec(self, spec: &'static Shape) -> Self {
        Self { spec: Some(spec), ..self }
    }

    pub const fn rule(self, rule: &'static str) -> Self {
        Self { rule: Some(rule), ..self }
    }

    pub const fn only_with(self, crd: OptionalCrd) -> Self {
        Self { optional_crd: Some(crd), ..self }
    }

    pub fn has_schema(&self) -> bool {
        !self.versions.is_empty()
    }

    /// Whether the field at `pointer`, in the spec, cannot change an answer.
    pub fn is_harmless(&self, object: &Value, pointer: &str) -> bool {
        let steps: Vec<_> = pointer::steps(pointer).skip(1).collect();
        self.spec.is_some_and(|shape| shape.is_harmless(&object["spec"], &steps))
    }
}

/// The two halves of an `apiVersion`.
pub struct ApiVersion<'a> {
    pub group: &'a str,
    pub version: &'a str,
}

pub fn api_of(object: &Value) -> ApiVersion<'_> {
    let written = text(&object["apiVersion"]);
    let (group, version) = written.rsplit_once('/').unwrap_or(("", written));
    ApiVersion { group, version }
}
