//! AuthorizationPolicy as `rbac` and `ext_authz` filters (B6, B8, AZ1, AZ7).

use std::collections::BTreeMap;

use chainproof_mesh::{Mesh, Role};
use chainproof_resources::dialect::Switch;
use chainproof_resources::names::{Layer, NETWORK_RBAC_TYPE, RBAC_TYPE};
use chainproof_resources::{Action, AuthorizationPolicy};
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::conditions::{Translator, match_nothing};
use super::ext_authz::{self, MARK_PREFIX};
use super::identities::Identities;
use crate::config::{Filter, Origin, Reason, Source};

type Policies<'a> = Vec<&'a AuthorizationPolicy>;

/// The policies that attach to a chain, and what their translation depends on.
pub struct Authorization<'a> {
    pub mesh: &'a Mesh,
    pub role: Role,
    pub is_behind_tunnel: bool,
    pub layer: Layer,
    pub policies: Policies<'a>,
}

fn origin(policies: &[&AuthorizationPolicy], rule: &'static str, reason: impl Into<Reason>) -> Origin {
    Origin::new(policies.first().map_or(Source::BuiltIn, |first| Source::Policy(first.meta.clone())), &[rule], reason)
}

impl<'a> Authorization<'a> {
    fn with_action(&self, action: Action) -> Policies<'a> {
        self.policies.iter().copied().filter(|policy| policy.spec.action == action).collect()
    }

    /// One `rbac` for each of AUDIT, DENY and ALLOW that has a policy.
    pub fn local_filters(&self) -> Vec<Filter> {
        [Action::Audit, Action::Deny, Action::Allow]
            .into_iter()
            .filter_map(|action| self.local_filter(action))
            .collect()
    }

    fn local_filter(&self, action: Action) -> Option<Filter> {
        let policies = self.with_action(action);
        if policies.is_empty() {
            return None;
        }
        let (dry_run, enforced): (Policies, Policies) = policies.iter().partition(|policy| policy.is_dry_run());
        let rules = |policies: &Policies| (!policies.is_empty()).then(|| self.rules(action, policies, ""));
        let prefix = match action {
            Action::Audit if !dry_run.is_empty() => "",
            Action::Deny if !dry_run.is_empty() => "istio_dry_run_deny_",
            // With no dry run, the control plane takes the action of the missing rules for ALLOW.
            _ => "istio_dry_run_allow_",
        };
        let fields = object([
            ("rules", rules(&enforced).into()),
            ("shadow_rules", rules(&dry_run).into()),
            ("shadow_rules_stat_prefix", prefix.into()),
        ]);
        Some(self.rbac(fields, origin(&policies, "B8", Reason::Policies(action))))
    }

    /// For each provider, an `rbac` that marks requests and an `ext_authz` that asks about them.
    pub fn custom_filters(&self) -> Vec<Filter> {
        let all = self.with_action(Action::Custom);
        let mut by_provider: BTreeMap<&str, Policies> = BTreeMap::new();
        for &policy in &all {
            by_provider.entry(&policy.spec.provider).or_default().push(policy);
        }
        let is_per_provider = self.mesh.control_plane.dialect.rbac_per_provider;
        let allows_several = is_per_provider && self.mesh.control_plane.is_on(Switch::MultipleCustomProviders);
        if by_provider.len() > 1 && !allows_several {
            let groups = if is_per_provider { by_provider.into_values().collect() } else { vec![all] };
            return groups.iter().map(|policies| self.denial(policies, Reason::SeveralProviders)).collect();
        }
        by_provider.iter().flat_map(|(name, policies)| self.provider_filters(name, policies)).collect()
    }

    fn provider_filters(&self, name: &str, policies: &Policies) -> Vec<Filter> {
        let service = match self.mesh.authorization_service(name) {
            Ok(service) => service,
            Err(cause) => return vec![self.denial(policies, Reason::UnusableProvider(cause))],
        };
        let Some(config) = ext_authz::config(&service, self.layer, &self.custom_prefix(name)) else {
            return Vec::new();
        };
        let enforced = policies.iter().copied().filter(|policy| !policy.is_dry_run()).collect();
        let marks = self.rules(Action::Custom, &enforced, "");
        let marker = self.rbac(
            json!({"shadow_rules": marks, "shadow_rules_stat_prefix": MARK_PREFIX}),
            origin(policies, "B6", "marks the requests that CUSTOM policies match"),
        );
        let asks = origin(policies, "B6", Reason::AsksProvider(name.to_owned()));
        vec![marker, Filter::new(&self.filter_name("ext_authz"), config, asks)]
    }

    /// Denies what the policies match, since their provider cannot be asked.
    fn denial(&self, policies: &Policies, reason: Reason) -> Filter {
        let rules = self.rules(Action::Custom, policies, "-deny-due-to-bad-CUSTOM-action");
        self.rbac(json!({"rules": rules}), origin(policies, "B6", reason))
    }

    /// How the names of a provider's RBAC policies start.
    fn custom_prefix(&self, provider: &str) -> String {
        if self.mesh.control_plane.dialect.rbac_per_provider && !provider.is_empty() {
            format!("istio-ext-authz-{provider}")
        } else {
            "istio-ext-authz".to_owned()
        }
    }

    fn rules(&self, action: Action, policies: &Policies, suffix: &str) -> Value {
        let identities = Identities {
            domains: self.mesh.config.trust_domains().collect(),
            escapes: self.mesh.control_plane.dialect.security.escaped_identity_patterns,
        };
        let mut translated = BTreeMap::new();
        for AuthorizationPolicy { meta, spec, .. } in policies {
            let prefix =
                if action == Action::Custom { self.custom_prefix(&spec.provider) + "-" } else { String::new() };
            let name = |index| format!("{prefix}ns[{}]-policy[{}]-rule[{index}]{suffix}", meta.namespace, meta.name);
            let translator = Translator {
                action,
                namespace: &meta.namespace,
                sees_http: self.layer == Layer::Http,
                // A sidecar's CUSTOM policies look for a certificate even there, and find none (WP7).
                is_behind_tunnel: self.is_behind_tunnel && (self.role == Role::Waypoint || action != Action::Custom),
                identities: &identities,
            };
            let rules = spec.rules.iter().enumerate();
            translated.extend(rules.filter_map(|(index, rule)| Some((name(index), translator.policy(rule)?))));
            if spec.rules.is_empty() {
                translated.insert(name(0), match_nothing());
            }
        }
        let action = match action {
            Action::Allow => None,
            Action::Audit => Some("LOG"),
            Action::Deny | Action::Custom => Some("DENY"),
        };
        let mut rules = compact(json!({"action": action}));
        if !translated.is_empty() {
            rules["policies"] = translated.into_iter().collect();
        }
        rules
    }

    fn filter_name(&self, name: &str) -> String {
        format!("envoy.filters.{}.{name}", self.layer.word())
    }

    fn rbac(&self, mut fields: Value, origin: Origin) -> Filter {
        let mut message = RBAC_TYPE;
        if self.layer == Layer::Network {
            message = NETWORK_RBAC_TYPE;
            fields["stat_prefix"] = "tcp.".into();
        }
        Filter::new(&self.filter_name("rbac"), any(message, compact(fields)), origin)
    }
}
