//! The manifests in the input, in the order in which they are applied.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_source::error::{Cause, Error, Result};
use chainproof_source::{Document, Text};
use chainproof_xds::proto::text;
use serde::Deserialize;
use serde_json::Value;

use super::{Created, Labels};

macro_rules! kinds {
    ($($kind:ident $group:literal $name:literal,)*) => {
        /// The kinds that bear on a filter chain.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind {
            $($kind,)*
        }

        const KINDS: &[(Kind, &str, &str)] = &[$((Kind::$kind, $group, $name),)*];
    };
}

kinds! {
    EnvoyFilter "networking.istio.io" "EnvoyFilter",
    WasmPlugin "extensions.istio.io" "WasmPlugin",
    HigressPlugin "extensions.higress.io" "WasmPlugin",
    TrafficExtension "extensions.istio.io" "TrafficExtension",
    Gateway "networking.istio.io" "Gateway",
    VirtualService "networking.istio.io" "VirtualService",
    DestinationRule "networking.istio.io" "DestinationRule",
    ServiceEntry "networking.istio.io" "ServiceEntry",
    Sidecar "networking.istio.io" "Sidecar",
    AuthorizationPolicy "security.istio.io" "AuthorizationPolicy",
    RequestAuthentication "security.istio.io" "RequestAuthentication",
    PeerAuthentication "security.istio.io" "PeerAuthentication",
    Telemetry "telemetry.istio.io" "Telemetry",
    ApiGateway "gateway.networking.k8s.io" "Gateway",
    HttpRoute "gateway.networking.k8s.io" "HTTPRoute",
    Ingress "networking.k8s.io" "Ingress",
    Service "" "Service",
    ConfigMap "" "ConfigMap",
    Namespace "" "Namespace",
    Pod "" "Pod",
    Deployment "apps" "Deployment",
    StatefulSet "apps" "StatefulSet",
    DaemonSet "apps" "DaemonSet",
}

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].2
    }

    /// Whether resources of this kind add filters.
    pub fn adds_filters(self) -> bool {
        matches!(self, Self::EnvoyFilter | Self::WasmPlugin | Self::HigressPlugin | Self::TrafficExtension)
    }
}

#[derive(Clone)]
pub struct Manifest {
    pub kind: Kind,
    pub name: String,
    pub namespace: Option<String>,
    pub created: Created,
    pub labels: Labels,
    pub annotations: Labels,
    pub document: Document,
    pub installed: bool,
    /// How many times the input was changed before this was applied.
    pub step: u32,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Option<Text>,
    generate_name: Option<String>,
    namespace: Option<Text>,
    creation_timestamp: Option<jiff::Timestamp>,
}

impl Manifest {
    /// `None` for a kind that has no bearing on filter chains.
    pub fn read(mut document: Document, step: u32) -> Result<Option<Self>> {
        let value = document.value();
        let group = text(&value["apiVersion"]).rsplit_once('/').map_or("", |(group, _version)| group);
        let mut same_name = KINDS.iter().filter(|(.., name)| value["kind"] == *name).peekable();
        let Some(&&(first, first_group, name)) = same_name.peek() else {
            let written = text(&value["kind"]).to_ascii_lowercase();
            if !written.is_ascii() {
                let cause = format!("the kind {} has characters that are not ASCII", value["kind"]);
                return Err(Error::invalid(document.locate("/kind"), cause));
            }
            let is_meant = |name: &str| strsim::damerau_levenshtein(&written, &name.to_ascii_lowercase()) <= 1;
            let meant = KINDS.iter().find(|(_, known, name)| *known == group && !group.is_empty() && is_meant(name));
            let slip = |name| {
                Error::invalid(
                    document.locate("/kind"),
                    format!("{group} has no kind {}. Did you mean `{name}`?", value["kind"]),
                )
            };
            return meant.map_or(Ok(None), |(.., name)| Err(slip(name)));
        };
        let Some(&(kind, ..)) = same_name.find(|(_, known, _)| *known == group) else {
            // Other projects have a Gateway or a WasmPlugin of their own. A slip must not pass for one of those.
            let groups = KINDS.iter().filter(|(.., other)| *other == name).map(|(_, group, _)| *group);
            if first.adds_filters()
                && (group.is_empty()
                    || group.ends_with("istio.io")
                    || chainproof_text::nearest(group, groups).is_some())
            {
                let cause = format!("a {name} needs an apiVersion in the group {first_group}");
                return Err(Error::invalid(document.locate("/apiVersion"), cause));
            }
            return Ok(None);
        };
        document.prune_nulls();
        let metadata: Metadata = document.read("/metadata")?;
        let Some(name) = metadata.name.map(|name| name.0).or(metadata.generate_name).filter(|name| !name.is_empty())
        else {
            return Err(Error::invalid(document.locate("/metadata"), format!("this {name} has no metadata.name")));
        };
        let pairs = |key: &str| {
            let entries = document.value()["metadata"][key].as_object().into_iter().flatten();
            entries
                .map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
                .collect()
        };
        Ok(Some(Self {
            kind,
            name,
            namespace: metadata.namespace.map(|namespace| namespace.0).filter(|namespace| !namespace.is_empty()),
            created: metadata.creation_timestamp.map_or(Created::OnApply(step), |time| Created::At(time.as_second())),
            labels: pairs("labels"),
            annotations: pairs("annotations"),
            document,
            installed: false,
            step,
        }))
    }

    pub fn spec(&self) -> &Value {
        &self.document.value()["spec"]
    }
}

/// Whether a document is a Kubernetes object or a list of them.
pub fn is_manifest(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_manifest),
        _ => value.get("kind").is_some() || value.get("apiVersion").is_some(),
    }
}

#[derive(Clone, Default)]
pub struct Inputs {
    pub manifests: Vec<Arc<Manifest>>,
    step: u32,
    has_objects: bool,
}

impl Inputs {
    /// Whether there was no object at all, as when a command that should have printed some failed.
    pub fn is_blank(&self) -> bool {
        !self.has_objects
    }

    /// Reads files, folders and `-`.
    pub fn from_paths(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        paths.iter().try_for_each(|path| inputs.add_path(path))?;
        Ok(inputs)
    }

    pub fn add_path(&mut self, path: &Path) -> Result<()> {
        let files = chainproof_source::yaml_files(path)?;
        if files.is_empty() {
            return Err(Error::usage(format!("{} holds no YAML or JSON file", path.display())));
        }
        for file in files {
            let documents = chainproof_source::parse(&chainproof_source::read(&file)?)?;
            // A folder also holds values files and the like, but a file that was named must be meant.
            if let Some(first) = documents.first().filter(|_| !path.is_dir())
                && !documents.iter().any(|d| is_manifest(d.value()) || d.value().get(0).is_some_and(is_manifest))
            {
                return Err(Error::input(first.locate(""), Cause::NoKind));
            }
            documents.into_iter().try_for_each(|document| self.add(document))?;
        }
        Ok(())
    }

    /// Adds an object, a `List` of objects or a bare list.
    pub fn add(&mut self, document: Document) -> Result<()> {
        self.has_objects = true;
        let value = document.value();
        if value.is_array() || (text(&value["kind"]).ends_with("List") && value["items"].is_array()) {
            return document.into_items(Some("items")).into_iter().try_for_each(|item| self.add(item));
        }
        if value.get("kind").is_none() && text(&value["apiVersion"]).contains(".istio.io/") {
            return Err(Error::invalid(document.locate(""), "this resource has no `kind`"));
        }
        self.manifests.extend(Manifest::read(document, self.step)?.map(Arc::new));
        Ok(())
    }

    /// The same input with one manifest's value changed.
    pub fn with_edit(&self, target: &Arc<Manifest>, value: Value) -> Self {
        let edited = Arc::new(Manifest { document: target.document.with_value(value), ..Manifest::clone(target) });
        let manifests =
            self.manifests.iter().map(|manifest| if Arc::ptr_eq(manifest, target) { &edited } else { manifest });
        Self { manifests: manifests.cloned().collect(), ..*self }
    }

    /// What is added from here on is applied later than all before it.
    pub fn next_step(&mut self) {
        self.step += 1;
    }

    /// Whether the input has something that only Higress understands.
    pub fn needs_higress(&self) -> bool {
        self.manifests.iter().any(|manifest| match manifest.kind {
            Kind::HigressPlugin => true,
            Kind::EnvoyFilter => manifest.spec().get("wasmPhase").is_some(),
            Kind::Ingress => manifest.spec()["ingressClassName"] == "higress",
            Kind::ConfigMap => manifest.name == super::higress::CONFIG_MAP,
            _ => false,
        })
    }

    pub fn to_yaml(&self) -> String {
        chainproof_text::join(
            self.manifests.iter().map(|manifest| chainproof_source::to_yaml(manifest.document.value())),
            "---\n",
        )
    }
}
