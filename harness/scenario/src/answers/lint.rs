//! The findings for every proxy of the input.

use chainproof_analysis as analysis;
use chainproof_mesh::Proxy;
use chainproof_observe::EnvoyPool;
use chainproof_observe::error::Result;
use chainproof_observe::validation::{Validation, Validator};
use chainproof_resources::dialect::ControlPlane;
use chainproof_resources::finding::{self, Allowed, Finding, Severity};
use chainproof_text::some_of;
use itertools::Itertools;

use crate::subject::Subject;

pub struct Linted {
    pub control_plane: ControlPlane,
    /// Those that were checked, with the two sides of a sidecar as one.
    pub proxies: Vec<Proxy>,
    pub findings: Vec<Finding>,
    /// What Envoy was asked, if it was. What it found is among `findings`.
    pub validation: Option<Validation>,
    /// None for plain manifests.
    pub environments: Vec<String>,
}

impl Linted {
    pub fn of(subject: &Subject) -> Result<Self> {
        let Subject { inputs, load, mesh, hints, connection, .. } = subject;
        let lint = analysis::lint(inputs, load, mesh, hints, connection)?;
        let proxies = lint.pods().cloned().collect();
        let environments = Vec::from_iter(subject.environment.clone());
        Ok(Self {
            control_plane: mesh.control_plane.clone(),
            proxies,
            findings: lint.findings,
            validation: None,
            environments,
        })
    }

    /// Those of several environments as one. A finding is given once, with its environments unless it is in all.
    pub fn together(mut each: Vec<Self>) -> Option<Self> {
        if each.len() < 2 {
            return each.pop();
        }
        let mut found = Vec::new();
        for linted in &mut each {
            found.extend(linted.findings.drain(..).map(|finding| (finding, linted.environments.concat())));
        }
        let mut all = each.into_iter().reduce(Self::with)?;
        let same = |(finding, _): &(Finding, String)| (finding.at.to_string(), finding.code, finding.message.clone());
        for repeats in found.into_iter().into_group_map_by(same).into_values() {
            let (findings, names): (Vec<_>, Vec<_>) = repeats.into_iter().unzip();
            let Some(mut finding) = findings.into_iter().min_by_key(|finding| finding.severity != Severity::Error)
            else {
                continue;
            };
            if names.len() < all.environments.len() {
                finding.message += &format!(" (in {})", some_of(&names, 3));
            }
            all.findings.push(finding);
        }
        finding::tidy(&mut all.findings);
        Some(all)
    }

    fn with(mut self, other: Self) -> Self {
        self.proxies.extend(other.proxies);
        self.environments.extend(other.environments);
        if let (Some(all), Some(more)) = (&mut self.validation, other.validation) {
            all.configs += more.configs;
            all.caveats.extend(more.caveats);
            all.envoys.extend(more.envoys);
        }
        self
    }

    /// Adds what only a pedantic lint reports.
    pub fn add_cautions(&mut self, subject: &Subject) {
        self.findings.extend(analysis::cautions(&subject.mesh));
        finding::tidy(&mut self.findings);
    }

    /// Has Envoy validate the whole config of each distinct proxy.
    pub async fn validate(&mut self, subject: &Subject, pool: &EnvoyPool) -> Result<()> {
        let Subject { inputs, load, mesh, connection, .. } = subject;
        let proxies: Vec<_> = self.proxies.iter().collect();
        let validator = Validator { pool, inputs, load, connection };
        let mut validation = validator.validate(mesh, &proxies, subject.own_envoy()).await?;
        analysis::silence(mesh, &mut validation.findings);
        self.findings.append(&mut validation.findings);
        finding::tidy(&mut self.findings);
        self.validation = Some(validation);
        Ok(())
    }

    pub fn allow(&mut self, allowed: &[Allowed]) {
        self.findings.retain(|finding| !finding.allowed_by().any(|name| allowed.contains(&name)));
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Whether there is something that Envoy could not be shown.
    pub fn has_gap(&self) -> bool {
        self.validation.as_ref().is_some_and(|validation| !validation.caveats.is_empty())
    }
}
