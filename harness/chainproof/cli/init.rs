//! `chainproof init`.

use std::path::{Component, Path, PathBuf};

use chainproof_lab::error::{Error, Result};
use chainproof_model::analysis::predicts_rejection;
use chainproof_model::config::Filter;
use chainproof_model::names::short;
use chainproof_source::{to_yaml, write_atomically};
use chainproof_xds::proto::compact;
use clap::Args;
use serde_json::{Value, json};

use super::args::SubjectArgs;
use super::subject::Subject;
use super::watch::real_path;
use super::{emit, say};

/// Writes a starter scenario, from your manifests if you give some
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof init && chainproof run --bless
  chainproof init k8s/filters.yaml --role gateway --port 8080")]
pub struct Init {
    /// Manifest files, folders or `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The file to write. It must not exist
    #[arg(long, short, value_name = "FILE", default_value = "scenarios/first.yaml")]
    output: PathBuf,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl Init {
    pub fn execute(self) -> Result<u8> {
        if self.output.exists() {
            return Err(Error::usage(format!(
                "{} exists already. Name another file with --output",
                self.output.display()
            )));
        }
        let text = if self.files.is_empty() { include_str!("starter.yaml").to_owned() } else { self.scenario()? };
        write_atomically(&self.output, text.as_bytes())?;
        emit(&format!("Wrote {}\n", chainproof_text::printable(&self.output.display().to_string())))?;
        say("Read its `expect`, then run `chainproof run --bless` to check it on Envoy and write its golden.");
        Ok(0)
    }

    fn scenario(&self) -> Result<String> {
        let subject = Subject::load(&self.files, &self.subject, &[])?;
        let proxy = subject.proxy();
        let config = subject.plan(&proxy)?.config;
        let (dial, names, plane) =
            (subject.dial(&config, proxy.role)?, subject.names(&config), &subject.mesh.control_plane);
        let folder = self.output.parent().unwrap_or(Path::new(""));
        std::fs::create_dir_all(folder).map_err(|error| Error::file(folder, error))?;
        // A folder that holds the scenario cannot be its resource, and standard input has no path.
        let resources: Vec<Value> = match self
            .files
            .iter()
            .all(|file| file.exists() && !real_path(&self.output).starts_with(real_path(file)))
        {
            true => self.files.iter().map(|file| relative(file, &self.output).to_string_lossy().into()).collect(),
            false => subject.inputs.manifests.iter().map(|manifest| manifest.document.value().clone()).collect(),
        };
        let given = &subject.connection;
        let connection = json!({"port": dial.destination.port(), "protocol": dial.protocol, "host": dial.host, "tls": given.tls, "sni": given.sni, "alpn": given.alpn});
        let mut written = json!({"role": proxy.role, "namespace": proxy.namespace, "labels": proxy.labels, "root_namespace": subject.load.root_namespace, "proxy_version": subject.hints.version});
        json_patch::merge(&mut written, &connection);
        if !subject.hints.metadata.is_empty() {
            written["metadata"] = json!(subject.hints.metadata);
        }
        let mut scenario = compact(json!({
            "description": "My filters run in this order", "dialects": [plane.dialect.name], "mixed_sort": (!plane.mixed_sort).then_some("off"),
            "set": (!plane.switches.is_empty()).then(|| plane.switches.iter().map(|(switch, is_on)| (switch.name(), *is_on)).collect::<Value>()),
            "proxy": compact(written), "resources": resources,
        }));
        let name = |filter: &Filter| {
            let brief = short(filter.name());
            if names.resolve(brief, false).is_ok_and(|full| full == filter.name()) { brief } else { filter.name() }
                .to_owned()
        };
        let filters: Vec<_> = config
            .chain_of(&dial)
            .into_iter()
            .flat_map(|chain| chain.all_filters())
            .map(|(_, filter)| filter)
            .collect();
        let awaited = filters.iter().find(|filter| filter.is_discovered() && config.extension(filter.name()).is_none());
        if predicts_rejection(&config.listeners[dial.listener]) {
            say("Envoy will reject this config, and the scenario expects that. `chainproof lint` says why.");
            scenario["rejected"] = "terminal".into();
        } else if let Some(filter) = awaited {
            scenario["warming"] = name(filter).into();
        } else {
            let own = filters.iter().filter(|filter| filter.origin.source.is_users()).chain(filters.last());
            scenario["requests"] =
                json!([{"path": "/", "expect": {"order": own.map(|filter| name(filter)).collect::<Vec<_>>()}}]);
        }
        Ok(format!(
            "# The expectation is a draft, taken from the plan. Make it say what you intend.\n{}",
            to_yaml(&scenario)
        ))
    }
}

/// The path to `target` from the folder of `from`.
fn relative(target: &Path, from: &Path) -> PathBuf {
    let (target, from) = (real_path(target), real_path(from));
    let shared = target.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared + 1).map(|_| Component::ParentDir).chain(target.components().skip(shared)).collect()
}
