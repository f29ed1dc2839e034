//! The manifests in the input, in the order in which they are applied.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_source::error::{Cause, Error, Result};
use chainproof_source::{Contents, Document, Text};
use chainproof_xds::proto::text;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::{Created, Labels, closed, schema, template};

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
    GrpcRoute "gateway.networking.k8s.io" "GRPCRoute",
    TlsRoute "gateway.networking.k8s.io" "TLSRoute",
    TcpRoute "gateway.networking.k8s.io" "TCPRoute",
    ListenerSet "gateway.networking.k8s.io" "ListenerSet",
    GatewayClass "gateway.networking.k8s.io" "GatewayClass",
    ReferenceGrant "gateway.networking.k8s.io" "ReferenceGrant",
    Ingress "networking.k8s.io" "Ingress",
    McpBridge "networking.higress.io" "McpBridge",
    Http2Rpc "networking.higress.io" "Http2Rpc",
    IstioOperator "install.istio.io" "IstioOperator",
    Service "" "Service",
    ConfigMap "" "ConfigMap",
    Namespace "" "Namespace",
    Pod "" "Pod",
    Deployment "apps" "Deployment",
    StatefulSet "apps" "StatefulSet",
    DaemonSet "apps" "DaemonSet",
    Job "batch" "Job",
    CronJob "batch" "CronJob",
    Rollout "argoproj.io" "Rollout",
}

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].2
    }

    pub fn is_gateway_api(self) -> bool {
        KINDS[self as usize].1 == "gateway.networking.k8s.io"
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
    creation_timestamp: Option<Seconds>,
}

/// Since 1970.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Seconds(i64);

impl TryFrom<String> for Seconds {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        // The API server wants a time of day and an offset, which the parser would let pass.
        let time = written.split_once(['T', 't', ' ']).filter(|(_, time)| time.contains(['Z', 'z', '+', '-']));
        let seconds = time.and_then(|_| chainproof_xds::proto::parse_timestamp(&written));
        seconds.map(Self).ok_or_else(|| format!("`{written}` is not a time such as 2031-01-02T03:04:05Z"))
    }
}

impl Kind {
    /// `None` for a kind that is not planned. A slip for one that is planned is an error.
    fn of(document: &Document) -> Result<Option<Self>> {
        let value = document.value();
        let (group, written) = (schema::api_of(value).0, text(&value["kind"]));
        let named = || KINDS.iter().filter(|(.., name)| *name == written);
        if let Some((kind, ..)) = named().find(|(_, known, _)| *known == group) {
            return Ok(Some(*kind));
        }
        if !written.is_ascii() {
            let cause = format!("the kind {} has characters that are not ASCII", value["kind"]);
            return Err(Error::invalid(document.locate("/kind"), cause));
        }
        if let Some((_, first_group, _)) = named().next().filter(|(kind, ..)| kind.adds_filters()) {
            // Other projects have a WasmPlugin of their own. A slip must not pass for one of those.
            let is_near = chainproof_text::nearest(group, named().map(|(_, group, _)| *group)).is_some();
            if group.is_empty() || group.ends_with("istio.io") || is_near {
                let cause = format!("a {written} needs an apiVersion in the group {first_group}");
                return Err(Error::invalid(document.locate("/apiVersion"), cause));
            }
        }
        let distance =
            |name: &str| strsim::damerau_levenshtein(&written.to_ascii_lowercase(), &name.to_ascii_lowercase());
        let mut neighbours = KINDS.iter().filter(|(_, known, _)| *known == group && !group.is_empty());
        match neighbours.find(|(.., name)| distance(name) <= 1).filter(|_| schema::Definition::of(value).is_none()) {
            Some((.., name)) => {
                let cause = format!("{group} has no kind {}. Did you mean `{name}`?", value["kind"]);
                Err(Error::invalid(document.locate("/kind"), cause))
            }
            None => Ok(None),
        }
    }
}

impl Manifest {
    /// `None` for a kind that has no bearing on filter chains.
    pub fn read(document: Document, step: u32) -> Result<Option<Self>> {
        Kind::of(&document)?.map(|kind| Self::read_as(kind, document, step)).transpose()
    }

    fn read_as(kind: Kind, mut document: Document, step: u32) -> Result<Self> {
        template::refuse_unrendered(&document)?;
        document.prune(&["/metadata/managedFields"]);
        let metadata: Metadata = document.read("/metadata")?;
        // `istioctl` reads an IstioOperator, and asks for no name.
        let unnamed = (kind == Kind::IstioOperator).then(|| "installed-state".to_owned());
        let name = metadata.name.map(|name| boolean_name(&document).unwrap_or(name.0));
        let name = name.or(metadata.generate_name).filter(|name| !name.is_empty());
        let Some(name) = name.or(unnamed) else {
            let cause = format!("this {} has no metadata.name", kind.name());
            return Err(Error::invalid(document.locate("/metadata"), cause));
        };
        let pairs = |key: &str| {
            let entries = document.value()["metadata"][key].as_object().into_iter().flatten();
            entries
                .map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
                .collect()
        };
        Ok(Self {
            kind,
            name,
            namespace: metadata.namespace.map(|namespace| namespace.0).filter(|namespace| !namespace.is_empty()),
            created: metadata.creation_timestamp.map_or(Created::OnApply(step), |time| Created::At(time.0)),
            labels: pairs("labels"),
            annotations: pairs("annotations"),
            document,
            installed: false,
            step,
        })
    }

    /// Whether it is a ConfigMap with this entry.
    pub fn has_data(&self, key: &str) -> bool {
        self.kind == Kind::ConfigMap && self.document.value()["data"].get(key).is_some()
    }

    pub fn spec(&self) -> &Value {
        &self.document.value()["spec"]
    }
}

/// The spelling of a name such as `n`, which YAML reads as a boolean. That is a finding, but the user knows it by this.
fn boolean_name(document: &Document) -> Option<String> {
    document.value()["metadata"]["name"].as_bool()?;
    let at = document.locate("/metadata/name");
    let values = at.line_text()?.split("name:").skip(1);
    let mut words = values.filter_map(|rest| rest.trim_start().split(|c: char| !c.is_alphanumeric()).next());
    words.find(|word| ["y", "yes", "on", "n", "no", "off"].contains(&word.to_lowercase().as_str())).map(str::to_owned)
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
    /// Objects that are meant for the mesh, of kinds that are not planned.
    pub unplanned: Vec<Arc<Document>>,
    pub kustomizations: Vec<Arc<Document>>,
    step: u32,
    /// How many objects were added, of any kind.
    objects: usize,
}

impl Inputs {
    /// Whether there was no object at all, as when a command that should have printed some failed.
    pub fn is_blank(&self) -> bool {
        self.objects == 0
    }

    pub fn object_count(&self) -> usize {
        self.objects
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
        files.iter().for_each(|file| chainproof_secrets::learn_file_name(file));
        self.add_files(&files, path.is_dir(), |file| chainproof_source::parse(&chainproof_source::read(file)?))
    }

    /// Adds what a file or a folder held at a git revision.
    pub fn add_contents(&mut self, contents: &Contents) -> Result<()> {
        contents.files.iter().for_each(|file| chainproof_secrets::learn_file_name(Path::new(&file.name)));
        self.add_files(&contents.files, contents.is_folder, chainproof_source::parse)
    }

    fn add_files<F: Sync>(
        &mut self,
        files: &[F],
        is_folder: bool,
        parse: fn(&F) -> Result<Vec<Document>>,
    ) -> Result<()> {
        // A few at a time, so that a bad file is reported without reading all that come after it.
        for documents in files.chunks(64).flat_map(|files| files.par_iter().map(parse).collect::<Vec<_>>()) {
            let documents = documents?;
            // A folder also holds values files and the like, but a file that was named must be meant.
            if let Some(first) = documents.first().filter(|_| !is_folder)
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
        chainproof_secrets::learn(document.value());
        self.add_learnt(document)
    }

    fn add_learnt(&mut self, mut document: Document) -> Result<()> {
        self.objects += 1;
        let value = document.value();
        if value.is_array() || (text(&value["kind"]).ends_with("List") && value["items"].is_array()) {
            return document.into_items(Some("items")).into_iter().try_for_each(|item| self.add_learnt(item));
        }
        let is_object = text(&value["apiVersion"]).contains(".istio.io/")
            || (value["apiVersion"].is_string() && value["metadata"]["name"].is_string());
        if is_object && text(&value["kind"]).is_empty() {
            return Err(Error::invalid(document.locate(""), "this resource has no `kind`"));
        }
        if closed::is_kustomization(&document) {
            self.kustomizations.push(Arc::new(document.clone()));
        }
        match Kind::of(&document)? {
            Some(kind) => self.manifests.push(Arc::new(Manifest::read_as(kind, document, self.step)?)),
            None if closed::is_meant_for_mesh(value) => {
                document.prune_nulls();
                self.unplanned.push(Arc::new(document));
            }
            None => {}
        }
        Ok(())
    }

    /// The same input with one manifest's value changed.
    pub fn with_edit(&self, target: &Arc<Manifest>, value: Value) -> Self {
        let edited = Arc::new(Manifest { document: target.document.with_value(value), ..Manifest::clone(target) });
        let manifests =
            self.manifests.iter().map(|manifest| if Arc::ptr_eq(manifest, target) { &edited } else { manifest });
        Self {
            manifests: manifests.cloned().collect(),
            unplanned: self.unplanned.clone(),
            kustomizations: self.kustomizations.clone(),
            ..*self
        }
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
            Kind::McpBridge | Kind::Http2Rpc => true,
            Kind::Ingress => manifest.spec()["ingressClassName"] == "higress",
            Kind::ConfigMap => manifest.name == crate::names::HIGRESS_CONFIG_MAP,
            _ => false,
        })
    }

    pub fn to_yaml(&self) -> String {
        itertools::join(
            self.manifests.iter().map(|manifest| chainproof_source::to_yaml(manifest.document.value())),
            "---\n",
        )
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_that_reads_as_a_boolean_keeps_its_spelling() {
        for name in ["n", "off", "true"] {
            let yaml = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}}}");
            let mut inputs = super::Inputs::default();
            let documents = chainproof_source::parse(&chainproof_source::SourceFile::new("pod.yaml", yaml)).unwrap();
            documents.into_iter().for_each(|document| inputs.add(document).unwrap());
            assert_eq!(inputs.manifests[0].name, name);
        }
    }
}
