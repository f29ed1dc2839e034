//! Finds the Wasm modules that can run for real.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chainproof_envoy::RunDir;
use chainproof_model::config::Config;
use chainproof_source::limits::MODULE_BYTES;
use chainproof_text::sha256;
use chainproof_xds::proto;

use crate::error::{Error, Result};
use crate::instrument::module_source;

#[derive(Clone, Default)]
pub struct Modules {
    /// By full filter name.
    pub mapped: BTreeMap<String, PathBuf>,
    /// Whether `oci://` and `https://` modules are downloaded.
    pub pull: bool,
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

impl Modules {
    /// Copies each module that is at hand to where Envoy can read it.
    pub async fn stage(&self, config: &Config, run_dir: &RunDir) -> Result<BTreeMap<String, PathBuf>> {
        let mut staged = BTreeMap::new();
        let filters: Vec<_> = config
            .filters()
            .map(|(_, filter)| filter)
            .filter(|f| f.is_discovered() || f.config_type().ends_with(".Wasm"))
            .collect();
        for filter in filters {
            let name = filter.name();
            let written =
                &config.extension(name).filter(|_| filter.is_discovered()).unwrap_or(&filter.body)["typed_config"];
            let unwrapped = proto::unwrap_typed_struct(written);
            let module = match (self.mapped.get(name), module_source(unwrapped.as_ref().unwrap_or(written))) {
                _ if staged.contains_key(name) => continue,
                (Some(path), _) => read(path)?,
                (_, Some((path, _))) if !path.contains("://") && Path::new(path).is_file() => read(Path::new(path))?,
                (_, Some((url, hash))) if url.contains("://") && self.pull => {
                    let refuse = |cause| match filter.origin.source.resource() {
                        Some(meta) => Error::invalid(meta.locate("/spec/url"), format!("cannot pull {url}: {cause}")),
                        None => Error::usage(format!("cannot pull {url}: {cause}")),
                    };
                    super::pull::pull(url, hash).await.map_err(refuse)?
                }
                _ => continue,
            };
            staged.insert(name.to_owned(), run_dir.stage(&format!("{}.wasm", sha256(&module)), &module)?);
        }
        Ok(staged)
    }
}
