//! EnvoyFilter, and its patches as the control plane loads them (P1 to P4, M1).

use std::fmt;
use std::sync::{Arc, LazyLock};

use chainproof_source::Location;
use chainproof_xds::proto::{self, text};
use heck::ToShoutySnakeCase;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::{TargetRef, WorkloadSelector};
use super::patch_validation;
use crate::admission::{Admission, Refusal};
use crate::dialect::{Mixing, Phase};
use crate::names::Layer;
use crate::{Attachment, LoadOptions, Match, Meta};

macro_rules! api_enum {
    ($(#[$attribute:meta])* $name:ident { $($(#[$on_variant:meta])* $variant:ident),* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub enum $name {
            $($(#[$on_variant])* $variant),*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                // A patch's context is spelt out on each object that it misses.
                static NAMES: LazyLock<Vec<String>> =
                    LazyLock::new(|| vec![$(stringify!($variant).to_shouty_snake_case()),*]);
                f.write_str(&NAMES[*self as usize])
            }
        }
    };
}

api_enum!(ApplyTo {
    #[default]
    Invalid,
    Listener,
    FilterChain,
    NetworkFilter,
    HttpFilter,
    RouteConfiguration,
    VirtualHost,
    HttpRoute,
    Cluster,
    ExtensionConfig,
    Bootstrap,
    ListenerFilter
});
api_enum!(Operation {
    #[default]
    Invalid,
    Merge,
    Add,
    Remove,
    InsertBefore,
    InsertAfter,
    InsertFirst,
    Replace,
    MergeAndReplaceList
});
api_enum!(Context {
    #[default]
    Any,
    SidecarInbound,
    SidecarOutbound,
    Gateway,
    Waypoint
});
api_enum!(RouteAction {
    #[default]
    Any,
    Route,
    Redirect,
    DirectResponse
});
api_enum!(FilterClass {
    #[default]
    Unspecified,
    Authn,
    Authz,
    Stats
});

impl ApplyTo {
    /// The message that a patch's value must be.
    pub fn message(self) -> &'static str {
        match self {
            Self::Listener => proto::LISTENER,
            Self::FilterChain => proto::FILTER_CHAIN,
            Self::NetworkFilter => "envoy.config.listener.v3.Filter",
            Self::ListenerFilter => "envoy.config.listener.v3.ListenerFilter",
            Self::HttpFilter => "envoy.extensions.filters.network.http_connection_manager.v3.HttpFilter",
            Self::RouteConfiguration => proto::ROUTE_CONFIGURATION,
            Self::VirtualHost => "envoy.config.route.v3.VirtualHost",
            Self::HttpRoute => "envoy.config.route.v3.Route",
            Self::Cluster => proto::CLUSTER,
            Self::ExtensionConfig => proto::EXTENSION_CONFIG,
            Self::Bootstrap => "envoy.config.bootstrap.v3.Bootstrap",
            Self::Invalid => "google.protobuf.Struct",
        }
    }

    pub fn layer(self) -> Option<Layer> {
        match self {
            Self::ListenerFilter => Some(Layer::Listener),
            Self::NetworkFilter => Some(Layer::Network),
            Self::HttpFilter => Some(Layer::Http),
            _ => None,
        }
    }
}

impl Operation {
    pub fn inserts(self) -> bool {
        matches!(self, Self::Add | Self::InsertBefore | Self::InsertAfter | Self::InsertFirst)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    workload_selector: Option<WorkloadSelector>,
    target_refs: Vec<TargetRef>,
    config_patches: Vec<Option<WrittenPatch>>,
    priority: i32,
    wasm_phase: Option<Value>,
    wasm_priority: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WrittenPatch {
    pub apply_to: ApplyTo,
    pub r#match: Match,
    pub patch: Option<PatchBody>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PatchBody {
    pub operation: Operation,
    pub value: Option<Value>,
    pub filter_class: FilterClass,
}

/// A phased resource's place among the plugins (M1, M4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub phase: Phase,
    pub priority: i32,
}

pub struct EnvoyFilter {
    pub meta: Arc<Meta>,
    pub attachment: Attachment,
    pub priority: i32,
    /// Set only where the control plane acts on `wasmPhase`.
    pub slot: Option<Slot>,
    pub patches: Vec<Arc<Patch>>,
    /// Why admission would refuse it.
    pub refusal: Option<Refusal>,
}

pub struct Patch {
    pub owner: Arc<Meta>,
    pub index: usize,
    pub apply_to: ApplyTo,
    /// After P3 and P32.
    pub operation: Operation,
    pub written_operation: Operation,
    pub has_filter_class: bool,
    pub matches: Match,
    pub proxy_version: Option<Regex>,
    /// In normal form.
    pub value: Value,
    /// Where the written value has a false, a zero or an empty string that protobuf reads as unset.
    pub zeros: Vec<String>,
    pub slot: Option<Slot>,
    /// Why the control plane drops it while loading (P2).
    pub dropped: Option<String>,
}

impl Patch {
    pub fn pointer(&self, within: &str) -> String {
        format!("/spec/configPatches/{}{within}", self.index)
    }

    pub fn locate(&self, within: &str) -> Location {
        self.owner.locate(&self.pointer(within))
    }

    /// Whether its lists take the place of those that it is merged into (P32).
    pub fn replaces_lists(&self) -> bool {
        self.written_operation == Operation::MergeAndReplaceList
    }

    pub fn value_name(&self) -> &str {
        text(&self.value["name"])
    }

    /// The name that a filter patch is placed by or acts on (P7).
    pub fn anchor(&self) -> Option<&str> {
        match self.apply_to {
            ApplyTo::ListenerFilter => {
                Some(self.matches.listener.as_ref()?.listener_filter.as_str()).filter(|a| !a.is_empty())
            }
            ApplyTo::NetworkFilter => Some(&self.matches.filter()?.name),
            ApplyTo::HttpFilter => Some(&self.matches.filter()?.sub_filter.as_ref()?.name),
            _ => None,
        }
    }

    /// Where [`Self::anchor`] is written, within the patch.
    pub fn anchor_pointer(&self) -> &'static str {
        match self.apply_to {
            ApplyTo::ListenerFilter => "/match/listener/listenerFilter",
            ApplyTo::NetworkFilter => "/match/listener/filterChain/filter/name",
            _ => "/match/listener/filterChain/filter/subFilter/name",
        }
    }

    /// The slot that this patch's filter takes, if any (M2, Q4).
    pub fn slot_under(&self, mixing: Mixing) -> Option<Slot> {
        let takes_slot = match mixing {
            Mixing::None => false,
            Mixing::Shipped => self.operation == Operation::Add,
            Mixing::Proposed => self.operation.inserts(),
        };
        self.slot.filter(|_| takes_slot && self.apply_to == ApplyTo::HttpFilter)
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, patch {}", self.owner, self.index + 1)
    }
}

impl EnvoyFilter {
    pub fn admit(meta: &Arc<Meta>, admission: &mut Admission, options: &LoadOptions) -> Self {
        let spec: Spec = admission.read_spec("V10").unwrap_or_default();
        if !admission.dialect.envoy_filter_targets && !spec.target_refs.is_empty() {
            admission.prune("/spec/targetRefs"); // D10
        }
        if let Some(selector) = &spec.workload_selector {
            admission.check_selector("/spec/workloadSelector", &selector.labels);
            if !spec.target_refs.is_empty() && admission.dialect.envoy_filter_targets {
                admission.refuse(
                    "V10",
                    "/spec/targetRefs",
                    "it has both `workloadSelector` and `targetRefs`",
                    "keep one",
                );
            }
        }
        let slot = read_slot(&spec, admission).filter(|_| options.control_plane.mixing() != Mixing::None);
        let patches = spec.config_patches.into_iter().enumerate();
        let patches =
            patches.map(|(index, written)| Arc::new(load_patch(meta, index, written, slot, admission, options)));
        Self {
            meta: meta.clone(),
            attachment: Attachment {
                selector: spec.workload_selector.unwrap_or_default().labels,
                targets: spec.target_refs,
            },
            priority: spec.priority,
            slot,
            patches: patches.collect(),
            refusal: admission.refusal.clone(),
        }
    }
}

fn read_slot(spec: &Spec, admission: &mut Admission) -> Option<Slot> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Fields {
        wasm_phase: Phase,
        wasm_priority: i32,
    }
    // Istio's schema lacks both fields, so it never looks at their values (D4).
    if !admission.dialect.wasm_phase_fields || (spec.wasm_phase.is_none() && spec.wasm_priority.is_none()) {
        return None;
    }
    let read = admission.meta.document().read("/spec");
    let fields: Fields = read.inspect_err(|mismatch| admission.refuse_mismatch("V10", mismatch)).ok()?;
    (fields.wasm_phase != Phase::Unspecified)
        .then_some(Slot { phase: fields.wasm_phase, priority: fields.wasm_priority })
}

fn load_patch(
    owner: &Arc<Meta>,
    index: usize,
    written: Option<WrittenPatch>,
    slot: Option<Slot>,
    admission: &mut Admission,
    options: &LoadOptions,
) -> Patch {
    let mut written = written.unwrap_or_default();
    let checked = patch_validation::check(&format!("/spec/configPatches/{index}"), &mut written, admission, options);
    let body = written.patch.unwrap_or_default();
    let is_ordered = written.apply_to.layer().is_some() || written.apply_to == ApplyTo::HttpRoute;
    let version = Some(&written.r#match.proxy.proxy_version).filter(|pattern| !pattern.is_empty());
    let (value, zeros, dropped) = match checked {
        Ok(read) => (read.value, read.zeros, None),
        // The name lets a scenario say that this filter must be absent.
        Err(cause) => {
            (serde_json::json!({"name": text(&body.value.unwrap_or_default()["name"])}), Vec::new(), Some(cause))
        }
    };
    Patch {
        owner: owner.clone(),
        index,
        apply_to: written.apply_to,
        operation: match body.operation {
            operation if operation.inserts() && !is_ordered => Operation::Add,
            Operation::MergeAndReplaceList if written.apply_to.layer().is_none() => Operation::Merge,
            operation => operation,
        },
        written_operation: body.operation,
        has_filter_class: body.filter_class != FilterClass::Unspecified,
        proxy_version: version.and_then(|pattern| Regex::new(pattern).ok()),
        matches: written.r#match,
        value,
        zeros,
        slot,
        dropped,
    }
}
