//! `chainproof diff`.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use chainproof_lab::error::Result;
use chainproof_model::analysis::{self, Change, Hints};
use chainproof_model::config::{Config, Connection, Dialling};
use chainproof_model::dialect::{ControlPlane, Dialect};
use chainproof_model::plan::{self, Coverage, Plan, Proxy};
use chainproof_text::{join, plural, printable};
use clap::{ArgGroup, Args};
use serde::Serialize;

use super::args::{Format, SourceArgs, SubjectArgs, dialect_parser};
use super::subject::Subject;
use super::{emit, emit_json};

const XDS_DEADLINE: Duration = Duration::from_secs(20);

/// Prints how the chains change between dialects or inputs, or from the model to a real control plane
#[derive(Args)]
#[command(group(ArgGroup::new("other").required(true).multiple(true).args(["to", "against", "config_dump", "xds"])), after_help = "Examples:
  chainproof diff k8s/ --dialect istio-1.27 --to istio-1.30
  chainproof diff old/ --against new/
  chainproof diff k8s/ --config-dump gateway.json")]
pub struct Diff {
    /// Manifest files, folders or `-`: the side that changes are counted from
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The dialect of the other side
    #[arg(long, value_name = "DIALECT", value_parser = dialect_parser(), conflicts_with_all = ["config_dump", "xds"])]
    to: Option<&'static Dialect>,
    /// The files of the other side
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["config_dump", "xds"])]
    against: Vec<PathBuf>,
    #[arg(long, default_value = "human")]
    format: Format,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    source: SourceArgs,
}

/// The changes that some chains of one proxy share.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Difference {
    proxy: String,
    /// Empty for changes to patches.
    chains: Vec<String>,
    changes: Vec<Change>,
}

impl Diff {
    pub async fn execute(self) -> Result<u8> {
        let mut old = Subject::load(&self.files, &self.subject, &[])?;
        let mut differences = Vec::new();
        let mut sides = <[String; 2]>::default();
        let other = if let Some(real) = self.source.fetch(&mut old, &self.subject, XDS_DEADLINE).await? {
            real.notes.iter().for_each(|note| super::say(note));
            let proxy = old.proxy();
            old.hints.role = Some(old.role_in(&real.config, proxy.role));
            let proxy = old.proxy();
            // The model gets each port that the real proxy has, even if the files do not declare it.
            let connections = connections(&old.connection, &proxy, [&real.config]);
            let plan =
                plan::plan(&old.mesh, &proxy, plan::Options { connections: &connections, ..Default::default() })?;
            differences.extend(compare_chains(&old.connection, &proxy, [&plan.config, &real.config]));
            "the real control plane".to_owned()
        } else {
            let loaded =
                (!self.against.is_empty()).then(|| Subject::load(&self.against, &self.subject, &[])).transpose()?;
            let side = loaded.as_ref().unwrap_or(&old);
            // Unless told, both sides get the dialect that understands both.
            let shared = [&old, side]
                .map(|side| side.load.control_plane.dialect)
                .into_iter()
                .max_by_key(|dialect| dialect.bundled_gateway);
            let plane = |dialect: Option<_>| ControlPlane {
                dialect: dialect.unwrap_or(old.load.control_plane.dialect),
                ..old.load.control_plane.clone()
            };
            let (rebased, new) = (old.under(plane(shared))?, side.under(plane(self.to.or(shared)))?);
            old = rebased;
            differences = compare_plans(&old, &new)?;
            let files = |files: &[PathBuf]| join(files.iter().map(|file| file.display()), " ");
            if !self.against.is_empty() {
                sides = [files(&self.files), files(&self.against)].map(|files| format!("{files} in "));
            }
            new.mesh.control_plane.to_string()
        };
        if self.format == Format::Json {
            emit_json(
                &serde_json::json!({"dialect": old.mesh.control_plane.dialect.name, "to": other, "differences": differences}),
            )?;
        } else {
            emit(&text(
                &differences,
                &printable(&format!("from {}{} to {}{other}", sides[0], old.mesh.control_plane, sides[1])),
            ))?;
        }
        Ok((!differences.is_empty()).into())
    }
}

fn compare_plans(old: &Subject, new: &Subject) -> Result<Vec<Difference>> {
    let mut proxies = BTreeSet::new();
    if !old.hints.name_a_proxy() {
        proxies.extend([old, new].into_iter().flat_map(|side| {
            chainproof_model::inventory::proxies(&side.mesh, &side.hints).into_iter().map(|member| member.proxy)
        }));
    }
    proxies.extend(proxies.is_empty().then(|| old.proxy()));
    let coverage = Coverage::Whole;
    let patches = new.mesh.store.user_envoy_filters.iter().flat_map(|filter| &filter.patches);
    let remaining: HashSet<_> = patches.map(ToString::to_string).collect();
    let mut differences = Vec::new();
    let mut done = HashSet::new();
    for place in proxies {
        // Each side gives the proxy its own version and default labels.
        let on = |side: &Subject| {
            let hints = Hints {
                role: Some(place.role),
                namespace: Some(place.namespace.clone()),
                labels: Some(place.labels.clone()),
                ..side.hints.clone()
            };
            analysis::infer(&side.mesh, &hints)
        };
        let (was, now) = (on(old), on(new));
        if !done.insert((was.to_string(), now.to_string())) {
            continue;
        }
        let plan = |side: &Subject, proxy, connections: &[Connection]| -> Result<Plan> {
            Ok(plan::plan(&side.mesh, proxy, plan::Options { connections, coverage, ..Default::default() })?)
        };
        // A port that is filled in on one side is filled in on both.
        let first = [
            plan(old, &was, std::slice::from_ref(&old.connection))?,
            plan(new, &now, std::slice::from_ref(&old.connection))?,
        ];
        let filled = first
            .iter()
            .filter(|plan| plan.assumptions.iter().any(|what| matches!(what, plan::Assumption::Listener { .. })))
            .map(|plan| &plan.config);
        let dialled = [connections(&old.connection, &was, filled), vec![old.connection.clone()]].concat();
        let (before, after) = (plan(old, &was, &dialled)?, plan(new, &now, &dialled)?);
        differences.extend(compare_chains(&old.connection, &was, [&before.config, &after.config]));
        let changes = analysis::compare_outcomes(&before.outcomes, &after.outcomes, |patch| remaining.contains(patch));
        differences.extend((!changes.is_empty()).then(|| Difference {
            proxy: was.to_string(),
            chains: Vec::new(),
            changes,
        }));
    }
    let mut seen = HashSet::new();
    differences.retain(|difference| seen.insert(difference.clone()));
    Ok(differences)
}

/// The user's connection, or without a port one for each chain that a port, a host or a server name picks.
fn connections<'a>(
    given: &Connection,
    proxy: &Proxy,
    configs: impl IntoIterator<Item = &'a Config>,
) -> Vec<Connection> {
    let mut all = Vec::new();
    for way in configs.into_iter().flat_map(|config| config.ways_in(proxy.role)) {
        let connection = given.clone().or(way.clone());
        if given.port.is_none_or(|port| Some(port) == way.port) && !all.contains(&connection) {
            all.push(connection);
        }
    }
    all.extend((all.is_empty() && given.port.is_some()).then(|| given.clone()));
    all
}

fn compare_chains(given: &Connection, proxy: &Proxy, configs: [&Config; 2]) -> Vec<Difference> {
    let mut differences: Vec<Difference> = Vec::new();
    for connection in connections(given, proxy, configs) {
        let [old, new] =
            configs.map(|config| config.dial(proxy.role, &connection).and_then(|dial| config.chain_of(&dial)));
        let changes = analysis::compare_chains(old, new);
        let name = connection.sni.or(connection.host).map(|name| format!(" for {name}")).unwrap_or_default();
        let chain = format!("port {}{name}", connection.port.unwrap_or_default());
        match differences.iter_mut().find(|held| held.changes == changes) {
            Some(held) if held.chains.contains(&chain) => {}
            Some(held) => held.chains.push(chain),
            None if changes.is_empty() => {}
            None => differences.push(Difference { proxy: proxy.to_string(), chains: vec![chain], changes }),
        }
    }
    differences
}

fn text(differences: &[Difference], sides: &str) -> String {
    let mut out = String::new();
    for difference in differences {
        let scope = match &difference.chains[..] {
            [] => "patches".to_owned(),
            [first, second, rest @ ..] if rest.len() > 1 => format!("{first}, {second} and {} more", rest.len()),
            chains => chains.join(", "),
        };
        out += &printable(&format!("{}: {scope}", difference.proxy));
        out.extend(difference.changes.iter().map(|change| format!("\n  {}", printable(&change.to_string()))));
        out += "\n\n";
    }
    out + &format!(
        "{} {sides}\n",
        plural(differences.iter().map(|difference| difference.changes.len()).sum(), "change")
    )
}
