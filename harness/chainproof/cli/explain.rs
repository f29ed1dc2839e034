//! `chainproof explain`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use chainproof_analysis as analysis;
use chainproof_mesh::{Mesh, Role};
use chainproof_observe::error::{Error, Result};
use chainproof_observe::{OwnEnvoy, Request, Token, TokenKind};
use chainproof_planner::PatchOutcome;
use chainproof_planner::config::{Config, Connection, Wire};
use chainproof_resources::Patch;
use chainproof_scenario::bypasses;
use chainproof_scenario::subject::Subject;
use clap::Args;

use super::args::{EnvoyArgs, Format, SourceArgs, SubjectArgs};
use super::strict::StrictArgs;
use super::values;
use super::{INTERRUPTED, emit, emit_json, with_pool, write_report};
use crate::report::{Explanation, Filters, Observed, PatchReport, html};

/// Prints one proxy's chain, and why each filter is where it is
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof explain filters.yaml
  chainproof explain k8s/ --role sidecar-inbound -n shop --label app=cart --port 8080 --observe
  chainproof explain k8s/ --observe --from pay/ledger --from-ip 10.1.2.3 --path /admin
  chainproof explain filters.yaml --why jwt-auth rag-mcp
  istioctl proxy-config all POD -o json | chainproof explain --config-dump - --observe")]
pub struct Explain {
    /// Manifest files, folders or `-`, or one scenario
    #[arg(value_name = "FILE", required_unless_present_any = ["config_dump", "xds"])]
    files: Vec<PathBuf>,
    /// Also have Envoy validate the whole config, and send one request. Lua and Wasm in the input run, unless
    /// --user-code is off
    #[arg(long)]
    observe: bool,
    /// Say why one filter runs before another, and find the smallest edit that reverses them
    #[arg(long, num_args = 2, value_names = ["A", "B"], conflicts_with_all = ["config_dump", "xds"], action = clap::ArgAction::Set)]
    why: Vec<String>,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write a picture of the chain
    #[arg(long, value_name = "FILE", value_parser = super::report_file::parser())]
    html: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    request: RequestArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
    #[command(flatten)]
    strict: StrictArgs,
}

#[derive(Args)]
#[command(next_help_heading = "The request that --observe sends")]
struct RequestArgs {
    #[arg(long, default_value = "GET")]
    method: String,
    #[arg(long, default_value = "/")]
    path: String,
    /// A request header
    #[arg(long, short = 'H', value_name = "K:V")]
    header: Vec<String>,
    /// Add a bearer token for the chain's first JWT issuer
    #[arg(long, value_parser = values::word::<TokenKind>())]
    token: Option<TokenKind>,
    /// Replace this filter with a tracer, and take its @type as known
    #[arg(long, value_name = "NAME")]
    stand_in: Vec<String>,
    /// Run this Wasm module for a plugin
    #[arg(long, value_name = "NAME=FILE", value_parser = values::pair)]
    module: Vec<(String, String)>,
    /// Download oci:// and https:// modules, and run them
    #[arg(long)]
    pull: bool,
}

impl RequestArgs {
    fn request(&self, connection: Connection) -> Result<Request, String> {
        let mut request = Request::new(connection);
        request.set_method(&self.method)?;
        request.set_path(&self.path)?;
        for header in &self.header {
            let (name, value) =
                header.split_once(':').ok_or_else(|| format!("write the header `{header}` as NAME:VALUE"))?;
            request.add_header(name.trim(), value.trim())?;
        }
        request.token = self.token.map(|kind| Token { kind, ..Token::default() });
        request.connection.check().map(|()| request)
    }
}

impl Explain {
    pub async fn execute(self) -> Result<u8> {
        let mut subject = Subject::load(&self.files, &self.subject.overrides(), &self.request.stand_in)?;
        let request = self.request.request(subject.connection.clone()).map_err(Error::usage)?;
        subject.connection = request.connection.clone();
        let real = self.source.fetch(&mut subject, &self.subject, self.envoy.timeout).await?;
        let notes = real.as_ref().map(|real| real.notes.clone()).unwrap_or_default();
        let own_envoy = subject.own_envoy().as_stated_by(real.as_ref().and_then(|real| real.node.as_ref()));
        let mut proxy = subject.proxy();
        let plan = subject.plan(&proxy)?;
        let mut findings = analysis::findings(&subject.mesh, &proxy, subject.options(), &plan)?;
        let (mut others, mut plugins_left_out) = (Vec::new(), Vec::new());
        if !self.source.is_given() {
            let inventory = chainproof_mesh::inventory::Inventory::take(&subject.mesh, &subject.hints);
            findings.extend(analysis::about_choice(&subject.mesh, &subject.hints, &inventory, &proxy));
            others.extend(inventory.others(&proxy).into_iter().filter(|_| !subject.hints.name_a_proxy()));
            plugins_left_out = analysis::left_out(&subject.mesh, &proxy, &plan);
        }
        let (config, filled, patches) = match real {
            Some(real) => {
                proxy.role = subject.role_in(&real.config, proxy.role);
                (real.config, real.filled, Vec::new())
            }
            None => {
                let (filled, patches) = (plan.filled(), patch_reports(&subject.mesh, &plan.outcomes));
                (plan.config, filled, patches)
            }
        };
        let config = Arc::new(config);
        let dial = subject.dial(&config, proxy.role)?;
        let (listener, dialect) = (&config.listeners[dial.listener], subject.mesh.control_plane.dialect);
        let chain = &listener.chains[dial.chain.unwrap_or_default()];
        let names = subject.names(&config);
        let full = |name: &String| names.resolve(name, dial.protocol == Wire::Tcp).map_err(Error::usage);
        self.request.stand_in.iter().try_for_each(|name| full(name).map(drop))?;
        let why = match &self.why[..] {
            [a, b] => {
                let why = analysis::why(
                    &subject.inputs,
                    &subject.load,
                    &proxy,
                    &subject.connection,
                    chain,
                    [&full(a)?, &full(b)?],
                );
                Some(why.filter(|why| why.first != why.second).ok_or_else(|| {
                    Error::usage(format!("--why needs two filters of this chain, and {a} and {b} are not"))
                })?)
            }
            _ => None,
        };
        let mut observed = None;
        if self.observe {
            let Some(seen) = self.observe(&subject, own_envoy, &config, proxy.role, &request, &full).await? else {
                return Ok(INTERRUPTED);
            };
            observed = Some(seen);
        }
        let explanation = Explanation {
            dialect: dialect.name,
            control_plane: format!(
                "{}{}",
                subject.mesh.control_plane,
                if self.source.is_given() { ", but the chain is a real control plane's" } else { "" }
            ),
            proxy: &proxy,
            connection: dial.to_string(),
            others,
            plugins_left_out,
            inferred: subject.hints.unstated(),
            filled: if self.source.is_given() { filled } else { [subject.mesh.filled(), filled].concat() },
            notes,
            listener: listener.name(),
            filter_chain: chain.label(),
            network: Filters(&chain.filters, dialect),
            http: Filters(chain.http_filters(), dialect),
            chain,
            patches,
            findings,
            why,
            observed,
        };
        self.html.iter().try_for_each(|path| write_report(path, html::of_explanation(&explanation)))?;
        if self.format == Format::Json { emit_json(&explanation) } else { emit(&explanation.text()) }?;
        let has_gap = explanation
            .observed
            .as_ref()
            .is_some_and(|observed| observed.seen.is_unsent || !observed.caveats.is_empty());
        Ok(self.strict.status(&explanation.findings, has_gap))
    }

    async fn observe(
        &self,
        subject: &Subject,
        own_envoy: OwnEnvoy,
        config: &Arc<Config>,
        role: Role,
        request: &Request,
        full: &dyn Fn(&String) -> Result<String>,
    ) -> Result<Option<Observed>> {
        let (mut setup, mut modules) = subject.setup(config)?;
        modules.pull = self.request.pull;
        for name in &self.request.stand_in {
            setup.stand_ins.entry(full(name)?).or_default();
        }
        for (name, path) in &self.request.module {
            modules.mapped.insert(full(name)?, path.into());
        }
        let settings = self.envoy.settings(None, true)?;
        if settings.turns() > 1 {
            return Err(Error::usage(
                "`explain` runs one Envoy version. For several, write a scenario with `chainproof init`",
            ));
        }
        setup.is_running_already = self.source.config_dump.is_some();
        let envoy = settings.pick(0, own_envoy);
        with_pool(settings, async |pool| {
            let run = pool.observe(envoy, config.clone(), role, std::slice::from_ref(request), setup, &modules).await?;
            Ok(Observed::new(run, request, bypasses(role)))
        })
        .await
    }
}

/// Those that reach the proxy in patch order, and then the rest.
fn patch_reports(mesh: &Mesh, outcomes: &[PatchOutcome]) -> Vec<PatchReport> {
    let report = |patch: &Patch, applied, detail| {
        let at = patch.locate("");
        let operation = format!("{} {}", patch.written_operation, patch.apply_to);
        PatchReport { patch: patch.to_string(), operation, file: at.file.name.clone(), line: at.line, applied, detail }
    };
    let own = outcomes.iter().filter(|outcome| !outcome.patch.owner.is_installed());
    let mut reports: Vec<_> =
        own.map(|outcome| report(&outcome.patch, outcome.is_applied(), analysis::describe_outcome(outcome))).collect();
    let reaching: HashSet<_> = outcomes.iter().map(|outcome| Arc::as_ptr(&outcome.patch.owner)).collect();
    for filter in mesh.store.user_envoy_filters.iter().filter(|filter| !reaching.contains(&Arc::as_ptr(&filter.meta))) {
        let cause = match &filter.refusal {
            Some(refusal) => format!("the resource would be refused: {refusal}"),
            None => "the resource does not select this proxy, by its namespace, `workloadSelector` or `targetRefs` (S1 to S6)".to_owned(),
        };
        reports.extend(filter.patches.iter().map(|patch| report(patch, false, format!("not applied: {cause}"))));
    }
    reports
}
