//! Finds the Wasm modules and Golang filters that can run for real, and gets them ready for stock Envoy.

mod adapt;
mod additions;
mod compiled;
mod library;
mod loading;
mod pull;
mod redis_calls;
mod stubs;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use adapt::Outline;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_envoy::RunDir;
use chainproof_planner::config::{Config, Filter};
use chainproof_resources::names::{GOLANG_TYPE, short};
use chainproof_resources::{Plugin, PluginCode};
use chainproof_source::limits::MODULE_BYTES;
use chainproof_text::sha256;
use chainproof_xds::proto::{self, text};
pub(crate) use compiled::Compiled;
pub use library::Library;
pub(crate) use loading::LoadLog;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::error::{Error, Result};
use crate::instrument::{GOLANG_HOST, GOLANG_HOST_FILE, GolangConfig, Module, Rig};

/// By the full name of each filter.
pub type Libraries = BTreeMap<String, Arc<Library>>;

const WASM_MAGIC: &[u8] = b"\0asm";

#[derive(Clone, Default)]
pub struct Modules {
    /// By full filter name, or for a Golang filter by one of its aliases.
    pub mapped: BTreeMap<String, PathBuf>,
    /// Whether `oci://` and `https://` modules are downloaded.
    pub pull: bool,
}

/// The modules that one process has staged, so that it downloads and adapts each once.
#[derive(Default)]
pub(crate) struct Shelf(Mutex<HashMap<ShelfKey, Arc<Module>>>);

#[derive(PartialEq, Eq, Hash)]
struct ShelfKey {
    /// Empty for a file, which is known by its hash.
    url: String,
    hash: String,
    is_for_fork: bool,
}

enum Source<'a> {
    File(PathBuf),
    Remote { url: String, hash: String, filter: &'a Filter },
}

fn read(path: &Path) -> Result<Vec<u8>> {
    if std::fs::metadata(path).map_err(|error| Error::file(path, error))?.len() > MODULE_BYTES as u64 {
        return Err(Error::usage(format!(
            "{} is past the limit of {} MB for a module",
            path.display(),
            MODULE_BYTES >> 20
        )));
    }
    std::fs::read(path).map_err(|error| Error::file(path, error))
}

/// In the filter itself, or in its ECDS resource.
fn written_config<'a>(config: &'a Config, filter: &'a Filter) -> &'a Value {
    let extension = if filter.is_discovered() { config.extension(filter.name()) } else { None };
    &extension.unwrap_or(&filter.body)["typed_config"]
}

async fn pull(url: &str, hash: &str, filter: &Filter) -> Result<Vec<u8>> {
    crate::transport::tls::install_provider();
    pull::pull(url, hash, MODULE_BYTES).await.map_err(|cause| match filter.origin.source.resource() {
        Some(meta) => Error::invalid(meta.locate("/spec/url"), format!("cannot pull {url}: {cause}")),
        None => Error::usage(format!("cannot pull {url}: {cause}")),
    })
}

/// The bytes for Envoy, and all else that is known about them. The caller says where Envoy finds them.
fn prepare(bytes: Vec<u8>, is_for_fork: bool) -> (Vec<u8>, Module) {
    // A manifest can name any file as its module, and users' code can read what Envoy is given.
    let bytes = if bytes.starts_with(WASM_MAGIC) { bytes } else { b"not a Wasm module".to_vec() };
    let mut module = Module { size: bytes.len(), ..Module::default() };
    let Some(outline) = Outline::read(&bytes) else { return (bytes, module) };
    module.imports = outline.import_names().map(str::to_owned).collect();
    module.has_higress_marker = outline.has_higress_marker();
    let changes = outline.changes();
    if is_for_fork
        && !changes.is_empty()
        && let Ok(adapted) = outline.adapted()
    {
        let imports = Outline::read(&adapted).iter().flat_map(Outline::import_names).map(str::to_owned).collect();
        return (adapted, Module { imports, changes, ..module });
    }
    (bytes, module)
}

impl Shelf {
    /// Stages the module if this is the first time that it is asked for.
    async fn get(&self, source: &Source<'_>, is_for_fork: bool, run_dir: &RunDir) -> Result<Arc<Module>> {
        let mut bytes = Vec::new();
        let key = match source {
            Source::File(path) => {
                bytes = read(path)?;
                ShelfKey { url: String::new(), hash: sha256(&bytes), is_for_fork }
            }
            Source::Remote { url, hash, .. } => ShelfKey { url: url.clone(), hash: hash.clone(), is_for_fork },
        };
        let mut shelved = self.0.lock().await;
        if let Some(module) = shelved.get(&key) {
            return Ok(module.clone());
        }
        if let Source::Remote { url, hash, filter } = source {
            bytes = pull(url, hash, filter).await?;
        }
        let (bytes, module) = prepare(bytes, is_for_fork);
        let path = run_dir.stage(&format!("{}.wasm", sha256(&bytes)), &bytes)?;
        let module = Arc::new(Module { code: json!({"filename": path.to_string_lossy()}), ..module });
        shelved.insert(key, module.clone());
        Ok(module)
    }
}

impl Modules {
    /// Whether a plugin's own code is at hand.
    pub fn runs(&self, plugin: &Plugin) -> bool {
        let PluginCode::Wasm(wasm) = &plugin.code else { return true };
        self.pull || self.mapped.contains_key(&plugin.filter_name) || wasm.url.starts_with("file://")
    }

    fn source<'a>(&self, config: &Config, filter: &'a Filter) -> Option<Source<'a>> {
        if let Some(path) = self.mapped.get(filter.name()) {
            return Some(Source::File(path.clone()));
        }
        let written = written_config(config, filter);
        let unwrapped = proto::unwrap_typed_struct(written);
        let code = &unwrapped.as_ref().unwrap_or(written)["config"]["vm_config"]["code"];
        let place = code["local"]["filename"].as_str().or(code["remote"]["http_uri"]["uri"].as_str())?;
        if place.contains("://") {
            let hash = text(&code["remote"]["sha256"]).to_owned();
            self.pull.then(|| Source::Remote { url: place.to_owned(), hash, filter })
        } else {
            Path::new(place).is_file().then(|| Source::File(place.into()))
        }
    }

    /// Puts each module that is at hand where Envoy can read it.
    pub(crate) async fn stage(
        &self,
        config: &Config,
        run_dir: &RunDir,
        shelf: &Shelf,
    ) -> Result<BTreeMap<String, Arc<Module>>> {
        let may_be_wasm = |filter: &&Filter| {
            (filter.is_discovered() || filter.config_type().ends_with(".Wasm"))
                && GolangConfig::of(written_config(config, filter)).is_none()
        };
        let filters: BTreeMap<_, _> = config
            .filters()
            .map(|(_, filter)| filter)
            .filter(may_be_wasm)
            .map(|filter| (filter.name(), filter))
            .collect();
        let mut staged = BTreeMap::new();
        for (name, filter) in filters {
            if let Some(source) = self.source(config, filter) {
                staged.insert(name.to_owned(), shelf.get(&source, config.fork.wasm_host, run_dir).await?);
            }
        }
        Ok(staged)
    }

    /// The Golang filters that have a library, each with its file.
    fn library_files<'a>(&'a self, config: &'a Config) -> BTreeMap<&'a str, &'a Path> {
        let file = |(_, filter): (_, &'a Filter)| {
            let aliases = GolangConfig::of(written_config(config, filter))?.aliases();
            let path = [filter.name()].into_iter().chain(aliases).find_map(|name| self.mapped.get(name))?;
            Some((filter.name(), path.as_path()))
        };
        if self.mapped.is_empty() { BTreeMap::new() } else { config.filters().filter_map(file).collect() }
    }

    /// Checks the library of each Golang filter that has one, and puts it where Envoy can read it.
    ///
    /// If users' code is banned, the libraries are only named.
    pub(crate) fn stage_libraries(&self, config: &Config, rig: &Rig, run_dir: &RunDir) -> Result<Libraries> {
        if rig.code_ban.is_some() {
            return Ok(self.unstaged_libraries(config));
        }
        let stage = |(name, path): (&str, &Path)| {
            let refuse = |cause| Error::usage(format!("{} cannot run as {}: {cause}", path.display(), short(name)));
            let bytes = read(path)?;
            let mut library = Library::read(&bytes).map_err(refuse)?;
            if !rig.has(GOLANG_TYPE) && !GOLANG_HOST.is_empty() {
                library.check_for_host().map_err(refuse)?;
                run_dir.stage(GOLANG_HOST_FILE, GOLANG_HOST)?;
            }
            library.path = run_dir.stage(&format!("{}.so", sha256(&bytes)), &bytes)?.display().to_string();
            Ok((name.to_owned(), Arc::new(library)))
        };
        self.library_files(config).into_iter().map(stage).collect()
    }

    /// For an Envoy that will not run them, so that each stand-in can say why.
    pub fn unstaged_libraries(&self, config: &Config) -> Libraries {
        self.library_files(config).into_keys().map(|name| (name.to_owned(), Arc::default())).collect()
    }

    /// The mapped modules, for an Envoy that the harness does not start. An adapted one goes into the config.
    pub fn in_place(&self, config: &Config) -> Result<BTreeMap<String, Arc<Module>>> {
        let mut modules = BTreeMap::new();
        for (name, path) in &self.mapped {
            let (bytes, module) = prepare(read(path)?, config.fork.wasm_host);
            let code = if module.changes.is_empty() {
                json!({"filename": path.to_string_lossy()})
            } else {
                json!({"inline_bytes": STANDARD.encode(bytes)})
            };
            modules.insert(name.clone(), Arc::new(Module { code, ..module }));
        }
        Ok(modules)
    }
}
