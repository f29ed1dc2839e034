//! Reading a scenario file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chainproof_envoy::Version;
use chainproof_mesh::LoadOptions;
use chainproof_mesh::inventory::Hints;
use chainproof_observe::error::{Error, Result};
use chainproof_planner::config::Connection;
use chainproof_resources::dialect::{ControlPlane, Dialect, Switch};
use chainproof_resources::{Inputs, Labels, is_manifest};
use chainproof_source::{Document, Location, Text, pointer_step};
use chainproof_xds::proto::items;

use crate::dialects::DialectSet;
use crate::format::{Override, ScenarioFile};
use crate::located::Located;
use crate::traffic;

/// Top-level keys that a scenario may have, and a Kubernetes object does not.
const TELLING_KEYS: [&str; 10] = [
    "dialects",
    "proxy",
    "requests",
    "rejected",
    "warming",
    "findings",
    "no_findings",
    "by_dialect",
    "steps",
    "stand_ins",
];

pub struct Scenario {
    pub path: PathBuf,
    pub dialects: Vec<&'static Dialect>,
    /// The scenario itself, and each file that it names.
    pub files: Vec<PathBuf>,
    /// Those of them that hold a body.
    pub(crate) body_files: Vec<PathBuf>,
    pub(crate) document: Document,
    pub(crate) written: ScenarioFile,
    pub inputs: Inputs,
    switches: BTreeMap<Switch, bool>,
    /// For each dialect that has one, its key under `by_dialect`.
    variants: BTreeMap<&'static str, String>,
}

impl Scenario {
    pub fn min_envoy(&self) -> Option<Version> {
        self.written.min_envoy.map(|least| least.0)
    }

    /// `None` for a Kubernetes manifest.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let file = chainproof_source::read(path)?;
        let mut documents = chainproof_source::parse_own(&file)?;
        if let Some(first) = documents.first().filter(|first| is_manifest(first.value())) {
            let telling_key = |document: &Document| {
                let key = TELLING_KEYS.iter().find(|key| document.value().get(key).is_some())?;
                Some((key, document.locate(&format!("/{key}"))))
            };
            let Some((key, at)) = documents.iter().find_map(telling_key) else { return Ok(None) };
            let cause = format!(
                "`{key}` is a scenario's, but line {} starts a manifest. Indent each manifest as an item of `resources`",
                first.locate("/apiVersion").line
            );
            return Err(Error::invalid(at, cause));
        }
        if let Some(second) = documents.get(1) {
            return Err(Error::invalid(
                second.locate(""),
                "a scenario is one document: put manifests under `resources`",
            ));
        }
        let document = documents.pop().ok_or_else(|| Error::invalid(Location::new(&file, 1), "this file is empty"))?;
        Self::from_document(path, document).map(Some)
    }

    pub fn from_document(path: &Path, document: Document) -> Result<Self> {
        chainproof_secrets::learn_file_name(path);
        chainproof_secrets::learn(document.value());
        if !document.value().is_object() {
            return Err(Error::invalid(
                document.locate(""),
                "a scenario is a map, with keys such as `resources` and `requests`",
            ));
        }
        let written: ScenarioFile = document.read("")?;
        let mut switches = BTreeMap::new();
        for (name, flag) in &written.set {
            let invalid =
                |cause: String| Error::invalid(document.locate(&format!("/set/{}", pointer_step(name))), cause);
            switches.insert(name.parse().map_err(invalid)?, flag.0);
        }
        let mut scenario = Self {
            path: path.to_owned(),
            dialects: Vec::new(),
            files: vec![path.to_owned()],
            body_files: Vec::new(),
            document,
            written,
            inputs: Inputs::default(),
            switches,
            variants: BTreeMap::new(),
        };
        let mut inputs = Inputs::default();
        scenario.files.extend(scenario.named_files());
        let bodies = traffic::named_files(scenario.document.value());
        scenario.body_files = bodies.into_iter().map(|relative| scenario.beside(relative)).collect();
        scenario.files.extend(scenario.body_files.clone());
        // Moved, or a suite would hold each manifest twice.
        if let Some(resources) = scenario.document.take("/resources") {
            scenario.add_resources(resources, &mut inputs)?;
        }
        scenario.dialects = scenario.written.dialects.dialects.clone();
        if scenario.dialects.is_empty() {
            scenario.dialects.push(inputs.dialect());
        }
        scenario.variants = scenario.assign_variants()?;
        scenario.check_replaced_keys()?;
        scenario.inputs = inputs;
        Ok(scenario)
    }

    /// Gives each dialect the key under `by_dialect` that names it among the fewest others.
    fn assign_variants(&self) -> Result<BTreeMap<&'static str, String>> {
        let invalid = |key: &str, cause: String| self.invalid(&format!("/by_dialect/{}", pointer_step(key)), cause);
        let mut sets = Vec::new();
        for key in self.written.by_dialect.keys() {
            sets.push((key, key.parse::<DialectSet>().map_err(|cause| invalid(key, cause))?));
        }
        sets.sort_by_key(|(_, set)| set.dialects.len());
        let mut variants = BTreeMap::new();
        for dialect in &self.dialects {
            let mut naming = sets.iter().filter(|(_, set)| set.contains(dialect));
            let Some((key, set)) = naming.next() else { continue };
            let contains_narrowest = |wider: &DialectSet| {
                wider.dialects.len() > set.dialects.len() && set.dialects.iter().all(|member| wider.contains(member))
            };
            if let Some((other, _)) = naming.find(|(_, wider)| !contains_narrowest(wider)) {
                return Err(invalid(other, format!("both `{key}` and `{other}` name {}", dialect.name)));
            }
            variants.insert(dialect.name, (*key).clone());
        }
        match sets.iter().find(|(key, _)| variants.values().all(|used| used != *key)) {
            Some((key, _)) => Err(invalid(key, format!("`{key}` applies to none of this scenario's `dialects`"))),
            None => Ok(variants),
        }
    }

    /// The key under `by_dialect` that applies to a dialect.
    pub(crate) fn variant(&self, dialect: &Dialect) -> Option<&str> {
        self.variants.get(dialect.name).map(String::as_str)
    }

    /// The pointer below which a dialect's own keys are.
    pub(crate) fn variant_pointer(&self, dialect: &Dialect) -> String {
        self.variant(dialect).map(|key| format!("/by_dialect/{}", pointer_step(key))).unwrap_or_default()
    }

    pub(crate) fn override_for(&self, dialect: &Dialect) -> Option<&Override> {
        self.variant(dialect).map(|key| &self.written.by_dialect[key])
    }

    pub(crate) fn known_failure(&self, dialect: &Dialect) -> Option<Located<String>> {
        let (reason, base) = match self.override_for(dialect).and_then(|own| own.known_failure.as_ref()) {
            Some(reason) => (reason, self.variant_pointer(dialect)),
            None => (self.written.known_failure.as_ref()?, String::new()),
        };
        Some(self.located(reason.0.clone(), &format!("{base}/known_failure")))
    }

    pub(crate) fn located<T>(&self, value: T, pointer: &str) -> Located<T> {
        Located { value, at: self.document.locate(pointer) }
    }

    pub(crate) fn invalid(&self, pointer: &str, cause: impl Into<String>) -> Error {
        Error::invalid(self.document.locate(pointer), cause)
    }

    /// Whether a dialect takes the golden of the one before it, unless it has its own.
    pub(crate) fn shares_goldens(&self) -> bool {
        self.written.dialects.has_group
    }

    /// A path of the file's is relative to its folder.
    pub(crate) fn beside(&self, relative: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative)
    }

    /// The manifests and modules that it names, in any step and for any dialect.
    fn named_files(&self) -> Vec<PathBuf> {
        let value = self.document.value();
        let overrides = value["by_dialect"].as_object().into_iter().flat_map(|overrides| overrides.values());
        let steps = overrides.chain([value]).flat_map(|holder| items(&holder["steps"]));
        let lists = steps.map(|step| &step["apply"]).chain([&value["resources"]]);
        let paths = lists
            .flat_map(items)
            .filter_map(|item| item.as_str())
            .chain(self.written.modules.values().map(String::as_str));
        paths.map(|path| self.beside(path)).collect()
    }

    /// Adds the manifests of a list, which are inline or in files.
    pub(crate) fn add_resources(&self, list: Document, inputs: &mut Inputs) -> Result<()> {
        for item in list.into_items(None) {
            match item.value().as_str().map(|relative| self.beside(relative)) {
                Some(path) if !path.exists() => {
                    return Err(Error::invalid(item.locate(""), format!("there is no file {}", path.display())));
                }
                Some(path) => {
                    let before = inputs.object_count();
                    inputs.add_path(&path)?;
                    if inputs.object_count() == before {
                        return Err(Error::invalid(item.locate(""), format!("{} holds no manifest", path.display())));
                    }
                }
                None if item.value().get("kind").is_some() => inputs.add(item)?,
                None => {
                    return Err(Error::invalid(
                        item.locate(""),
                        "a resource is a manifest with a `kind`, or the path of a file",
                    ));
                }
            }
        }
        Ok(inputs.fill_variables()?)
    }

    pub fn description(&self) -> &str {
        &self.written.description
    }

    pub fn hints(&self) -> Hints {
        let proxy = &self.written.proxy;
        let plain = |pairs: &BTreeMap<String, Text>| -> Labels {
            pairs.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect()
        };
        Hints {
            workload: proxy.workload.clone().map(|text| text.0),
            role: proxy.role,
            namespace: proxy.namespace.clone().map(|text| text.0),
            labels: proxy.labels.as_ref().map(plain),
            metadata: plain(&proxy.metadata),
            version: proxy.proxy_version.clone().map(|text| text.0),
        }
    }

    /// The default connection.
    pub fn connection(&self) -> Connection {
        self.written.proxy.connection()
    }

    pub fn load_options(&self, dialect: &'static Dialect) -> LoadOptions {
        let mixed_sort = self.written.mixed_sort.is_none_or(|flag| flag.0);
        LoadOptions {
            control_plane: ControlPlane { dialect, mixed_sort, switches: self.switches.clone() },
            root_namespace: self.written.proxy.root_namespace.clone().map(|text| text.0),
            namespace: self.written.proxy.namespace.clone().map(|text| text.0),
            stand_ins: Vec::new(),
        }
    }
}
