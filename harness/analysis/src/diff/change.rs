//! One change to a proxy, and the line behind it.

use chainproof_resources::{Kind, Meta, ResourceId};
use chainproof_source::Location;
use chainproof_xds::compare::{Object, Step};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub what: What,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Object>,
    /// Tells the `rbac` filters of a chain apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    pub by: Author,
    pub risk: Risk,
    #[serde(flatten)]
    pub cause: Option<Cause>,
    /// The other edits that must be undone with its cause for it to go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Cause>,
    /// Whether it only follows from its whole chain coming or going.
    #[serde(skip)]
    pub is_implied: bool,
}

impl Change {
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.cause.iter().chain(&self.with)
    }

    /// Makes it the user's. With no edits to name, it keeps the line that it has.
    pub(super) fn put_down_to(&mut self, edits: &[Cause]) {
        self.by = Author::User;
        let Some((first, others)) = edits.split_first() else { return };
        self.cause = Some(first.clone());
        self.with = others.to_vec();
        // Clients expect whatever identities a Service's pods have.
        let is_of_pods =
            |cause: &Cause| cause.id.as_ref().is_some_and(|id| id.kind.is_workload() || id.kind == Kind::Service);
        let is_identity = self.what.path().is_some_and(|path| path.contains("subject_alt_names"));
        if self.object == Some(Object::Cluster) && is_identity && edits.iter().all(is_of_pods) {
            self.risk = Risk::Routing;
        }
    }

    /// Whether it makes the two sides differ. Settings that only the control planes spell differently do not.
    pub fn counts(&self) -> bool {
        self.by == Author::User || !(self.is_implied || matches!(self.what, What::Changed { .. }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "change", rename_all = "kebab-case")]
pub enum What {
    Added {
        name: String,
        after: Option<String>,
    },
    Removed {
        name: String,
    },
    Moved {
        name: String,
        was_after: Option<String>,
        after: Option<String>,
    },
    Renamed {
        name: String,
        to: String,
    },
    /// An empty path means that the whole object comes or goes.
    Changed {
        name: String,
        path: String,
        from: Value,
        to: Value,
    },
    StopsApplying {
        patch: String,
        reason: String,
    },
    StartsApplying {
        patch: String,
        reason: String,
    },
}

impl What {
    pub(super) fn of(name: String, step: Step) -> Self {
        match step {
            Step::Added { after } => Self::Added { name, after },
            Step::Removed => Self::Removed { name },
            Step::Moved { was_after, after } => Self::Moved { name, was_after, after },
            Step::Renamed { to } => Self::Renamed { name, to },
            Step::Changed(field) => Self::Changed { name, path: field.path, from: field.from, to: field.to },
        }
    }

    /// Secrets are hidden while the values are still whole, since a report cuts them short and takes them apart.
    pub(super) fn without_secrets(mut self) -> Self {
        if let Self::Changed { path, from, to, .. } = &mut self {
            [*from, *to] = hidden_values(path, from, to);
        }
        self
    }

    /// The filter, the object or the patch.
    pub fn name(&self) -> &str {
        match self {
            Self::Added { name, .. } | Self::Removed { name } | Self::Moved { name, .. } => name,
            Self::Renamed { name, .. } | Self::Changed { name, .. } => name,
            Self::StopsApplying { patch, .. } | Self::StartsApplying { patch, .. } => patch,
        }
    }

    pub fn path(&self) -> Option<&str> {
        if let Self::Changed { path, .. } = self { Some(path) } else { None }
    }
}

pub(super) fn hidden_values(path: &str, from: &Value, to: &Value) -> [Value; 2] {
    let field = path.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
    chainproof_secrets::secrets().hide_in_change(field, from, to)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    /// It happens to the user's own resources.
    User,
    /// The two control planes generate it differently.
    ControlPlane,
}

/// What is at stake, most dangerous first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    /// Who gets in.
    Access,
    Filters,
    Routing,
    Settings,
}

/// The line behind a change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Cause {
    /// How reports name it, such as `AuthorizationPolicy shop/no-admin`.
    pub resource: String,
    /// `None` if the resource is the same on both sides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit: Option<Verb>,
    pub file: String,
    pub line: u32,
    /// Whether the line is one of the old side, since the new has nothing in its place.
    #[serde(rename = "old_line", skip_serializing_if = "std::ops::Not::not")]
    pub is_old_line: bool,
    /// `None` where the line is in no resource of the mesh, as in a kustomization.
    #[serde(skip)]
    pub id: Option<ResourceId>,
    /// `None` unless the cause is known to be this field's edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<EditedField>,
}

/// A field of a resource, as its author wrote it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct EditedField {
    /// Such as `trafficPolicy.tls.mode`.
    pub name: String,
    pub edit: Verb,
    /// The new one, if it is short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Added,
    Deleted,
    Changed,
}

/// The side of the comparison that a line is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Old,
    New,
}

impl Cause {
    pub(super) fn edited(self, verb: Verb, version: Version) -> Self {
        Self { edit: Some(verb), is_old_line: version == Version::Old, ..self }
    }

    pub(super) fn in_resource(meta: &Meta, at: &Location) -> Self {
        Self { id: Some(meta.id()), ..Self::named(meta.to_string(), at) }
    }

    pub(super) fn named(resource: String, at: &Location) -> Self {
        Self {
            resource,
            edit: None,
            file: at.file.name.clone(),
            line: at.line,
            is_old_line: false,
            id: None,
            field: None,
        }
    }
}

/// An edit that may change what happens to a request, with no evidence either way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Unjudged {
    /// `None` where no line can be named.
    #[serde(flatten)]
    pub cause: Option<Cause>,
    pub reason: String,
}
