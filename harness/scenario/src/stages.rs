//! A scenario in one dialect, as a list of stages: the first config, and one for each step.

use std::collections::BTreeMap;

use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::{Behaviour, Setup};
use chainproof_observe::webhook::{Counts, Webhook};
use chainproof_observe::{Modules, Request, Token};
use chainproof_planner::config::{Connection, Wire};
use chainproof_resources::dialect::{Dialect, parse_flag};
use chainproof_resources::finding::Code;
use chainproof_resources::{Inputs, LoadOptions, Manifest};
use chainproof_source::{Location, Text, pointer_step};

use crate::format::{self, Expect, FindingCode, ListenerFate, Step, WrittenToken};
use crate::{Names, Scenario};

/// A value, and the line that it is written on.
pub type At<T> = (T, Location);

#[derive(Clone)]
pub struct Stage {
    pub name: Option<String>,
    pub inputs: Inputs,
    pub load: LoadOptions,
    /// The default connection.
    pub connection: Connection,
    /// By the names that the scenario uses.
    pub stand_ins: BTreeMap<String, At<Behaviour>>,
    pub modules: BTreeMap<String, At<std::path::PathBuf>>,
    pub(crate) withheld: Vec<At<String>>,
    pub(crate) webhook: Option<At<Webhook>>,
    /// What this stage applies, and what it deletes.
    pub(crate) changes: [Inputs; 2],
    pub(crate) wants: Wants,
}

#[derive(Clone, Default)]
pub(crate) struct Wants {
    pub requests: Vec<Wanted>,
    pub rejected: Option<At<String>>,
    pub warming: Option<At<String>>,
    pub findings: Option<At<Vec<Code>>>,
    pub no_findings: Option<At<Vec<Code>>>,
    pub counts: Option<At<Counts>>,
    pub listener: Option<At<ListenerFate>>,
    pub concurrent: Option<Location>,
}

#[derive(Clone)]
pub(crate) struct Wanted {
    pub name: String,
    pub request: Request,
    /// The services of its `calls`, each with the line that names it.
    pub called: BTreeMap<String, Location>,
    pub expect: Expect,
    /// Of its `expect`.
    pub pointer: String,
}

impl Wants {
    pub fn is_empty(&self) -> bool {
        let stated = [
            self.rejected.is_some(),
            self.warming.is_some(),
            self.findings.is_some(),
            self.counts.is_some(),
            self.listener.is_some(),
        ];
        let forbids = self.no_findings.as_ref().is_some_and(|(codes, _)| !codes.is_empty());
        !stated.contains(&true) && !forbids && self.requests.iter().all(|wanted| wanted.expect == Expect::default())
    }
}

impl Scenario {
    fn at<T>(&self, value: T, pointer: &str) -> At<T> {
        (value, self.document.locate(pointer))
    }

    fn invalid(&self, pointer: &str, cause: impl Into<String>) -> Error {
        Error::invalid(self.document.locate(pointer), cause)
    }

    pub fn stages(&self, dialect: &'static Dialect) -> Result<Vec<Stage>> {
        let (file, none) = (&self.written, format::Override::default());
        let own = self.variant(dialect).map_or(&none, |key| &file.by_dialect[key]);
        let base = |is_own: bool| if is_own { self.variant_pointer(dialect) } else { String::new() };
        let has_own = own.requests.is_some() || own.rejected.is_some() || own.warming.is_some();
        let (requests, rejected, warming) = if has_own {
            (&own.requests, &own.rejected, &own.warming)
        } else {
            (&file.requests, &file.rejected, &file.warming)
        };
        let mut wants = self.wants(&base(has_own), requests, rejected, warming)?;
        if (wants.rejected.is_some() || wants.warming.is_some()) && requests.is_some() {
            return Err(self.invalid(
                &format!("{}/requests", base(has_own)),
                "no listener serves these requests, since the first config is not taken",
            ));
        }
        wants.findings = self.codes(
            own.findings.as_ref().or(file.findings.as_ref()),
            &format!("{}/findings", base(own.findings.is_some())),
        );
        wants.no_findings = self.codes(
            own.no_findings.as_ref().or(file.no_findings.as_ref()),
            &format!("{}/no_findings", base(own.no_findings.is_some())),
        );
        if let Some((reason, at)) = self.known_failure(dialect)
            && (reason.trim().is_empty() || parse_flag(&reason).is_ok())
        {
            return Err(Error::invalid(at, "`known_failure` takes the reason, in words"));
        }
        wants.counts = file.webhook_counts.map(|counts| self.at(counts, "/webhook_counts"));
        let module = |(name, path): (&String, &String)| match self
            .at(self.beside(path), &format!("/modules/{}", pointer_step(name)))
        {
            (path, at) if !path.is_file() => Err(Error::invalid(at, format!("there is no file {}", path.display()))),
            found => Ok((name.clone(), found)),
        };
        let mut stage = Stage {
            name: None,
            inputs: self.inputs.clone(),
            load: self.load_options(dialect),
            connection: self.connection(),
            stand_ins: BTreeMap::new(),
            modules: file.modules.iter().map(module).collect::<Result<_>>()?,
            withheld: Vec::new(),
            webhook: None,
            changes: [self.inputs.clone(), Inputs::default()],
            wants,
        };
        self.set_up(&mut stage, "", &file.stand_ins, &file.withhold, &file.webhook)?;
        let mut stages = vec![stage];
        for (index, step) in own.steps.as_ref().unwrap_or(&file.steps).iter().enumerate() {
            let next =
                self.step(stages[index].clone(), step, index, &format!("{}/steps/{index}", base(own.steps.is_some())))?;
            stages.push(next);
        }
        self.check_stages(&stages, dialect)?;
        Ok(stages)
    }

    fn step(&self, mut stage: Stage, step: &Step, index: usize, base: &str) -> Result<Stage> {
        stage.name = Some(step.name.clone().map_or_else(|| format!("step {}", index + 1), |name| name.0));
        stage.changes = Default::default();
        for (index, target) in step.delete.iter().enumerate() {
            let is_target = |manifest: &Manifest| match target.split('/').collect::<Vec<_>>()[..] {
                [kind, name] => kind == manifest.kind.name() && name == manifest.name,
                [kind, namespace, name] => {
                    kind == manifest.kind.name()
                        && name == manifest.name
                        && manifest.namespace.as_deref().or(stage.load.namespace.as_deref()) == Some(namespace)
                }
                _ => false,
            };
            let deleted: Vec<_> = stage.inputs.manifests.extract_if(.., |manifest| is_target(manifest)).collect();
            let namespaces: std::collections::BTreeSet<_> =
                deleted.iter().map(|manifest| &manifest.namespace).collect();
            if namespaces.len() != 1 {
                let cause =
                    if deleted.is_empty() { "is not a resource of this scenario" } else { "is in several namespaces" };
                return Err(self.invalid(
                    &format!("{base}/delete/{index}"),
                    format!("`{target}` {cause}. Write Kind/name or Kind/namespace/name"),
                ));
            }
            stage.changes[1].manifests.extend(deleted);
        }
        stage.inputs.next_step();
        let before = stage.inputs.manifests.len();
        if !step.apply.is_empty() {
            self.add_resources(self.document.part(&format!("{base}/apply")), &mut stage.inputs)?;
        }
        stage.changes[0].manifests.extend_from_slice(&stage.inputs.manifests[before..]);
        self.set_up(&mut stage, base, &step.stand_ins, &step.withhold, &step.webhook)?;
        stage.wants = Wants {
            findings: self.codes(step.findings.as_ref(), &format!("{base}/findings")),
            no_findings: self.codes(step.no_findings.as_ref(), &format!("{base}/no_findings")),
            counts: step.webhook_counts.map(|counts| self.at(counts, &format!("{base}/webhook_counts"))),
            listener: step.listener.map(|fate| self.at(fate, &format!("{base}/listener"))),
            concurrent: step.concurrent.then(|| self.document.locate(&format!("{base}/concurrent"))),
            ..self.wants(base, &step.requests, &step.rejected, &step.warming)?
        };
        Ok(stage)
    }

    /// Applies the keys that last until a later step changes them.
    fn set_up(
        &self,
        stage: &mut Stage,
        base: &str,
        stand_ins: &BTreeMap<String, Option<Behaviour>>,
        withhold: &Option<Vec<Text>>,
        webhook: &Option<Webhook>,
    ) -> Result<()> {
        for (name, behaviour) in stand_ins {
            let (behaviour, pointer) =
                (behaviour.clone().unwrap_or_default(), format!("{base}/stand_ins/{}", pointer_step(name)));
            if let Some((key, cause)) = behaviour.fault() {
                return Err(self.invalid(&format!("{pointer}/{key}"), format!("`{key}` {cause}")));
            }
            stage.stand_ins.insert(name.clone(), self.at(behaviour, &pointer));
        }
        stage.load.stand_ins = stage.stand_ins.keys().cloned().collect();
        if let Some(names) = withhold {
            stage.withheld = names.iter().map(|name| self.at(name.0.clone(), &format!("{base}/withhold"))).collect();
        }
        if let Some(webhook) = webhook {
            webhook.fault().map_or(Ok(()), |cause| Err(self.invalid(&format!("{base}/webhook"), cause)))?;
            stage.webhook = Some(self.at(webhook.clone(), &format!("{base}/webhook")));
        }
        Ok(())
    }

    fn codes(&self, codes: Option<&Vec<FindingCode>>, pointer: &str) -> Option<At<Vec<Code>>> {
        codes.map(|codes| self.at(codes.iter().map(|code| code.0).collect(), pointer))
    }

    fn wants(
        &self,
        base: &str,
        requests: &Option<Vec<format::Request>>,
        rejected: &Option<String>,
        warming: &Option<Text>,
    ) -> Result<Wants> {
        if rejected.as_ref().is_some_and(|text| text.trim().is_empty() || warming.is_some()) {
            return Err(self.invalid(
                &format!("{base}/rejected"),
                "`rejected` needs some text from Envoy's message, and excludes `warming`",
            ));
        }
        let default = [format::Request::default()];
        let requests =
            requests.as_deref().unwrap_or(if rejected.is_some() || warming.is_some() { &[] } else { &default });
        let requests = requests
            .iter()
            .enumerate()
            .map(|(index, request)| self.request(request, &format!("{base}/requests/{index}")));
        Ok(Wants {
            requests: requests.collect::<Result<_>>()?,
            rejected: rejected.clone().map(|text| self.at(text, &format!("{base}/rejected"))),
            warming: warming.clone().map(|name| self.at(name.0, &format!("{base}/warming"))),
            ..Wants::default()
        })
    }

    fn request(&self, written: &format::Request, pointer: &str) -> Result<Wanted> {
        let mut request = Request::new(written.connection().or(self.written.proxy.connection()));
        let at = |key: &'static str| move |cause| self.invalid(&format!("{pointer}/{key}"), cause);
        written.method.iter().try_for_each(|method| request.set_method(method)).map_err(at("method"))?;
        written.path.iter().try_for_each(|path| request.set_path(path)).map_err(at("path"))?;
        written
            .headers
            .iter()
            .try_for_each(|(name, value)| request.add_header(name, &value.0))
            .map_err(at("headers"))?;
        request.connection.check().map_err(at("host"))?;
        request.body = written.body.clone().unwrap_or_default().0.into();
        request.token = written.token.as_ref().map(|token| match token {
            WrittenToken::Kind(kind) => Token { kind: *kind, ..Token::default() },
            WrittenToken::Full(token) => token.clone(),
        });
        let (script, called) = self.script(written, pointer)?;
        request.script = script.into();
        let name = written.name.clone().map_or_else(|| format!("{} {}", request.method, request.path), |name| name.0);
        Ok(Wanted { name, request, called, expect: written.expect.clone(), pointer: format!("{pointer}/expect") })
    }
}

impl Stage {
    pub fn setup(&self, names: &Names, pull: bool) -> Result<(Setup, Modules)> {
        let is_tcp = self.connection.protocol == Some(Wire::Tcp);
        let full =
            |name: &str, at: &Location| names.resolve(name, is_tcp).map_err(|cause| Error::invalid(at.clone(), cause));
        let stand_ins = self.stand_ins.iter().map(|(name, (behaviour, at))| Ok((full(name, at)?, behaviour.clone())));
        let mapped = self.modules.iter().map(|(name, (path, at))| Ok((full(name, at)?, path.clone())));
        let withheld = self.withheld.iter().map(|(name, at)| full(name, at));
        let setup = Setup {
            stand_ins: stand_ins.collect::<Result<_>>()?,
            withheld: withheld.collect::<Result<_>>()?,
            called: self.wants.requests.iter().flat_map(|wanted| wanted.called.clone()).collect(),
            ..Setup::default()
        };
        Ok((setup, Modules { mapped: mapped.collect::<Result<_>>()?, pull }))
    }
}
