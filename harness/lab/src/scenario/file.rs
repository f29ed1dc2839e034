//! Reading a scenario file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chainproof_model::analysis::Hints;
use chainproof_model::dialect::{ControlPlane, Dialect, Switch};
use chainproof_model::manifest::{Inputs, Labels, LoadOptions, is_manifest};
use chainproof_source::{Document, Text};

use super::format::ScenarioFile;
use crate::error::{Error, Result};

pub struct Scenario {
    pub path: PathBuf,
    pub dialects: Vec<&'static Dialect>,
    /// The scenario itself, and each file that it names.
    pub files: Vec<PathBuf>,
    pub(super) document: Document,
    pub(super) written: ScenarioFile,
    pub(super) inputs: Inputs,
    switches: BTreeMap<Switch, bool>,
}

impl Scenario {
    /// `None` for a Kubernetes manifest.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let file = chainproof_source::read(path)?;
        let mut documents = chainproof_source::parse(&file)?.into_iter();
        let document = documents
            .next()
            .ok_or_else(|| Error::invalid(chainproof_source::Location::new(&file, 1), "this file is empty"))?;
        if is_manifest(document.value()) {
            return Ok(None);
        }
        if let Some(second) = documents.next() {
            return Err(Error::invalid(
                second.locate(""),
                "a scenario is one document: put manifests under `resources`",
            ));
        }
        Self::from_document(path, document).map(Some)
    }

    pub(super) fn from_document(path: &Path, document: Document) -> Result<Self> {
        if !document.value().is_object() {
            return Err(Error::invalid(
                document.locate(""),
                "a scenario is a map, with keys such as `resources` and `requests`",
            ));
        }
        let written: ScenarioFile = document.read("")?;
        let pointer = |parent: &str, key: &str| format!("{parent}/{}", chainproof_source::pointer_step(key));
        let switch = |(name, flag): (&String, &super::format::Flag)| {
            Ok((
                name.parse().map_err(|cause: String| Error::invalid(document.locate(&pointer("/set", name)), cause))?,
                flag.0,
            ))
        };
        let switches = written.set.iter().map(switch).collect::<Result<_>>()?;
        let mut scenario = Self {
            path: path.to_owned(),
            dialects: Vec::new(),
            files: vec![path.to_owned()],
            document,
            written,
            inputs: Inputs::default(),
            switches,
        };
        let mut inputs = Inputs::default();
        scenario.add_resources("/resources", &mut inputs)?;
        scenario.dialects = scenario.written.dialects.iter().map(|name| name.0).collect();
        if scenario.dialects.is_empty() {
            scenario.dialects.push(inputs.dialect());
        }
        if let Some(name) = scenario
            .written
            .by_dialect
            .keys()
            .find(|name| scenario.dialects.iter().all(|dialect| dialect.name != *name))
        {
            let cause = Dialect::named(name)
                .err()
                .unwrap_or_else(|| format!("`{name}` is not among this scenario's `dialects`"));
            return Err(Error::invalid(scenario.document.locate(&pointer("/by_dialect", name)), cause));
        }
        scenario.inputs = inputs;
        scenario.files.extend(scenario.named_files());
        Ok(scenario)
    }

    pub(super) fn beside(&self, relative: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative)
    }

    fn named_files(&self) -> Vec<PathBuf> {
        let value = self.document.value();
        let overrides = value["by_dialect"].as_object().into_iter().flat_map(|overrides| overrides.values());
        let steps = overrides.chain([value]).flat_map(|holder| chainproof_xds::proto::items(&holder["steps"]));
        let lists = steps.map(|step| &step["apply"]).chain([&value["resources"]]);
        let paths = lists
            .flat_map(chainproof_xds::proto::items)
            .filter_map(|item| item.as_str())
            .chain(self.written.modules.values().map(String::as_str));
        paths.map(|path| self.beside(path)).collect()
    }

    /// Adds the manifests of the list at `pointer`, which are inline or in files.
    pub(super) fn add_resources(&self, pointer: &str, inputs: &mut Inputs) -> Result<()> {
        if self.document.value().pointer(pointer).is_none() {
            return Ok(());
        }
        for item in self.document.part(pointer).into_items(None) {
            match item.value().as_str().map(|relative| self.beside(relative)) {
                Some(path) if !path.exists() => {
                    return Err(Error::invalid(item.locate(""), format!("there is no file {}", path.display())));
                }
                Some(path) => inputs.add_path(&path)?,
                None if item.value().get("kind").is_some() => inputs.add(item)?,
                None => {
                    return Err(Error::invalid(
                        item.locate(""),
                        "a resource is a manifest with a `kind`, or the path of a file",
                    ));
                }
            }
        }
        Ok(())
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
            role: proxy.role,
            namespace: proxy.namespace.clone().map(|text| text.0),
            labels: proxy.labels.as_ref().map(plain),
            metadata: plain(&proxy.metadata),
            version: proxy.proxy_version.clone().map(|text| text.0),
        }
    }

    pub(super) fn load_options(&self, dialect: &'static Dialect) -> LoadOptions {
        let mixed_sort = self.written.mixed_sort.is_none_or(|flag| flag.0);
        LoadOptions {
            control_plane: ControlPlane { dialect, mixed_sort, switches: self.switches.clone() },
            root_namespace: self.written.proxy.root_namespace.clone().map(|text| text.0),
            namespace: self.written.proxy.namespace.clone().map(|text| text.0),
            stand_ins: Vec::new(),
        }
    }
}
