//! Turns a scenario, in one dialect, into its stages: the first config, and one for each step.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::Behaviour;
use chainproof_observe::webhook::Webhook;
use chainproof_resources::dialect::{Dialect, parse_flag};
use chainproof_resources::finding::Code;
use chainproof_resources::{Inputs, Manifest};
use chainproof_source::{Text, pointer_step};
use itertools::Itertools;

use crate::file::Scenario;
use crate::format::{FindingCode, Override, Request, Step};
use crate::located::Located;
use crate::stage::{Changes, Expectations, RequestCase, Stage};

impl Scenario {
    pub(crate) fn stages(&self, dialect: &'static Dialect) -> Result<Vec<Stage>> {
        let no_override = Override::default();
        let own = self.override_for(dialect).unwrap_or(&no_override);
        let mut stages = vec![self.first_stage(dialect, own)?];
        let (steps, base) = match &own.steps {
            Some(steps) => (steps, self.variant_pointer(dialect)),
            None => (&self.written.steps, String::new()),
        };
        for (index, step) in steps.iter().enumerate() {
            let mut stage = stages[index].clone();
            stage.name = Some(step.name.clone().map_or_else(|| format!("step {}", index + 1), |name| name.0));
            self.take_step(&mut stage, step, &format!("{base}/steps/{index}"))?;
            stages.push(stage);
        }
        self.check_stages(&stages, dialect)?;
        Ok(stages)
    }

    /// Whether the stage has more for the scenario's own proxy than the request that it gets by default.
    pub(crate) fn asks_of_its_proxy(&self, stage: &Stage) -> bool {
        let Expectations { requests, rejected, warming, listener, .. } = &stage.expected;
        let is_written =
            |case: &RequestCase| self.document.value().pointer(case.pointer.trim_end_matches("/expect")).is_some();
        requests.iter().any(is_written)
            || rejected.is_some()
            || warming.is_some()
            || listener.is_some()
            || stage.webhook.is_some()
    }

    fn first_stage(&self, dialect: &'static Dialect, own: &Override) -> Result<Stage> {
        let expected = self.first_expectations(dialect, own)?;
        if let Some(reason) = self.known_failure(dialect)
            && (reason.value.trim().is_empty() || parse_flag(&reason.value).is_ok())
        {
            return Err(Error::invalid(reason.at, "`known_failure` takes the reason, in words"));
        }
        let mut stage = Stage {
            name: None,
            inputs: self.inputs.clone(),
            load: self.load_options(dialect),
            connection: self.connection(),
            stand_ins: BTreeMap::new(),
            modules: self.modules()?,
            redis: self.written.redis.clone().map(|seed| self.located(seed, "/redis")),
            withheld: Vec::new(),
            webhook: None,
            changes: Changes { applied: self.inputs.clone(), deleted: Inputs::default() },
            expected,
        };
        let file = &self.written;
        self.set_up(&mut stage, "", &file.stand_ins, &file.withhold, &file.webhook)?;
        Ok(stage)
    }

    /// A dialect's own keys replace the file's. `requests`, `rejected` and `warming` are replaced together.
    fn first_expectations(&self, dialect: &Dialect, own: &Override) -> Result<Expectations> {
        let file = &self.written;
        let own_base = self.variant_pointer(dialect);
        let (base, requests, rejected, warming) =
            if own.requests.is_some() || own.rejected.is_some() || own.warming.is_some() {
                (own_base.as_str(), &own.requests, &own.rejected, &own.warming)
            } else {
                ("", &file.requests, &file.rejected, &file.warming)
            };
        let expected = self.expectations(base, requests, rejected, warming)?;
        if requests.is_some() && (rejected.is_some() || warming.is_some()) {
            let cause = "no listener serves these requests, since the first config is not taken";
            return Err(self.invalid(&format!("{base}/requests"), cause));
        }
        Ok(Expectations {
            findings: self
                .codes(&own.findings, &format!("{own_base}/findings"))
                .or_else(|| self.codes(&file.findings, "/findings")),
            no_findings: self
                .codes(&own.no_findings, &format!("{own_base}/no_findings"))
                .or_else(|| self.codes(&file.no_findings, "/no_findings")),
            counts: file.webhook_counts.map(|counts| self.located(counts, "/webhook_counts")),
            ..expected
        })
    }

    fn modules(&self) -> Result<BTreeMap<String, Located<PathBuf>>> {
        let mut modules = BTreeMap::new();
        for (name, relative) in &self.written.modules {
            let path = self.located(self.beside(relative), &format!("/modules/{}", pointer_step(name)));
            if !path.value.is_file() {
                return Err(Error::invalid(path.at, format!("there is no file {}", path.value.display())));
            }
            modules.insert(name.clone(), path);
        }
        Ok(modules)
    }

    /// `base` is the step's JSON Pointer.
    fn take_step(&self, stage: &mut Stage, step: &Step, base: &str) -> Result<()> {
        stage.changes = Changes::default();
        for (index, target) in step.delete.iter().enumerate() {
            delete(stage, target).map_err(|cause| {
                let cause = format!("`{target}` {cause}. Write Kind/name or Kind/namespace/name");
                self.invalid(&format!("{base}/delete/{index}"), cause)
            })?;
        }
        stage.inputs.next_step();
        let first_applied = stage.inputs.manifests.len();
        if !step.apply.is_empty() {
            self.add_resources(self.document.part(&format!("{base}/apply")), &mut stage.inputs)?;
        }
        stage.changes.applied.manifests.extend_from_slice(&stage.inputs.manifests[first_applied..]);

        self.set_up(stage, base, &step.stand_ins, &step.withhold, &step.webhook)?;
        stage.expected = Expectations {
            findings: self.codes(&step.findings, &format!("{base}/findings")),
            no_findings: self.codes(&step.no_findings, &format!("{base}/no_findings")),
            counts: step.webhook_counts.map(|counts| self.located(counts, &format!("{base}/webhook_counts"))),
            listener: step.listener.map(|update| self.located(update, &format!("{base}/listener"))),
            concurrent: step.concurrent.then(|| self.document.locate(&format!("{base}/concurrent"))),
            ..self.expectations(base, &step.requests, &step.rejected, &step.warming)?
        };
        Ok(())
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
            let behaviour = behaviour.clone().unwrap_or_default();
            let pointer = format!("{base}/stand_ins/{}", pointer_step(name));
            if let Some((key, cause)) = behaviour.fault() {
                return Err(self.invalid(&format!("{pointer}/{key}"), format!("`{key}` {cause}")));
            }
            stage.stand_ins.insert(name.clone(), self.located(behaviour, &pointer));
        }
        stage.load.stand_ins = stage.stand_ins.keys().cloned().collect();
        if let Some(names) = withhold {
            let pointer = format!("{base}/withhold");
            stage.withheld = names.iter().map(|name| self.located(name.0.clone(), &pointer)).collect();
        }
        if let Some(webhook) = webhook {
            let pointer = format!("{base}/webhook");
            if let Some(cause) = webhook.fault() {
                return Err(self.invalid(&pointer, cause));
            }
            stage.webhook = Some(self.located(webhook.clone(), &pointer));
        }
        Ok(())
    }

    fn codes(&self, codes: &Option<Vec<FindingCode>>, pointer: &str) -> Option<Located<Vec<Code>>> {
        let codes = codes.as_ref()?.iter().map(|code| code.0).collect();
        Some(self.located(codes, pointer))
    }

    fn expectations(
        &self,
        base: &str,
        requests: &Option<Vec<Request>>,
        rejected: &Option<String>,
        warming: &Option<Text>,
    ) -> Result<Expectations> {
        if rejected.as_ref().is_some_and(|text| text.trim().is_empty() || warming.is_some()) {
            let cause = "`rejected` needs some text from Envoy's message, and excludes `warming`";
            return Err(self.invalid(&format!("{base}/rejected"), cause));
        }
        let requests = match requests {
            Some(requests) => requests.as_slice(),
            None if rejected.is_some() || warming.is_some() => &[],
            None => &[Request::default()],
        };
        let mut cases = Vec::new();
        let mut paths = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            let pointer = format!("{base}/requests/{index}");
            match self.path_case(request, &pointer)? {
                Some(path) => paths.push(path),
                None => cases.push(self.request_case(request, &pointer)?),
            }
        }
        Ok(Expectations {
            requests: cases,
            paths,
            rejected: rejected.clone().map(|text| self.located(text, &format!("{base}/rejected"))),
            warming: warming.clone().map(|name| self.located(name.0, &format!("{base}/warming"))),
            ..Expectations::default()
        })
    }
}

/// Takes the resource `Kind/name` or `Kind/namespace/name` out of a stage, or says why not.
fn delete(stage: &mut Stage, target: &str) -> Result<(), &'static str> {
    let parts: Vec<_> = target.split('/').collect();
    let is_target = |manifest: &Manifest| match parts[..] {
        [kind, name] => kind == manifest.kind.name() && name == manifest.name,
        [kind, namespace, name] => {
            kind == manifest.kind.name()
                && name == manifest.name
                && manifest.namespace.as_deref().or(stage.load.namespace.as_deref()) == Some(namespace)
        }
        _ => false,
    };
    let deleted: Vec<_> = stage.inputs.manifests.extract_if(.., |manifest| is_target(manifest)).collect();
    if deleted.is_empty() {
        return Err("is not a resource of this scenario");
    }
    if !deleted.iter().map(|manifest| &manifest.namespace).all_equal() {
        return Err("is in several namespaces");
    }
    stage.changes.deleted.manifests.extend(deleted);
    Ok(())
}
