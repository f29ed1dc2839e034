//! Says of a difference between two configs whose it is, and what is at stake.

use chainproof_mesh::Role;
use chainproof_planner::config::{Filter, Origin, Source};
use chainproof_resources::names::plugin_id;
use chainproof_xds::compare::{Difference, Object, RULE_NAMES, Step};

use super::change::{Author, Cause, Risk};

/// A filter stays the same one under a new name if it is the same plugin, or comes from the same patch.
pub(super) fn lineage(filter: &Filter) -> Option<String> {
    match (&filter.origin.source, plugin_id(filter.name())) {
        (_, Some(id)) => Some(format!("plugin {id}")),
        (Source::Patch(patch), _) if patch.apply_to.layer().is_some() => {
            Some(format!("{patch} {}", filter.config_type()))
        }
        _ => None,
    }
}

fn path<'a>(difference: &'a Difference<Origin>) -> Option<&'a str> {
    if let Step::Changed(field) = &difference.step { Some(&field.path) } else { None }
}

/// Whose a difference between two control planes is, when no edit explains it.
pub(super) fn author(difference: &Difference<Origin>) -> Author {
    let source = difference.filter.map(|filter| &filter.origin.source).filter(|source| source.is_users());
    let is_users = match (difference.object, path(difference)) {
        (Object::Filter, None) => source.is_some() && !difference.is_implied,
        // A plugin's or a policy's fields are the control plane's translation, but a patch's are the user's own words.
        (Object::Filter, Some(_)) => matches!(source, Some(Source::Patch(_))),
        (Object::VirtualHost, Some(path)) => path.is_empty(),
        (Object::Route, Some(path)) => {
            let decides_destination =
                ["/position", "/route/cluster", "/route/weighted_clusters", "/redirect", "/direct"];
            path.is_empty() || decides_destination.iter().any(|field| path.starts_with(field))
        }
        (object, _) => object == Object::ExtensionConfig,
    };
    if is_users { Author::User } else { Author::ControlPlane }
}

pub(super) fn risk(difference: &Difference<Origin>, role: Role) -> Risk {
    let path = path(difference).unwrap_or_default();
    if let Some(filter) = difference.filter {
        return risk_to_filter(filter, &difference.step, path);
    }
    match difference.object {
        _ if path.contains("typed_per_filter_config") || path.contains("transport_socket") => Risk::Access,
        Object::Cluster if path.starts_with("/endpoints/") && path.contains("/socket") => Risk::Access,
        Object::Cluster if path.starts_with("/endpoints/") => Risk::Routing,
        // On its way out, a chain only picks where a connection goes.
        Object::FilterChain if role == Role::SidecarOutbound => Risk::Routing,
        Object::FilterChain => Risk::Access,
        Object::Route | Object::VirtualHost => Risk::Routing,
        Object::Listener | Object::RouteConfiguration if path.is_empty() => Risk::Routing,
        Object::ExtensionConfig => Risk::Filters,
        _ => Risk::Settings,
    }
}

fn risk_to_filter(filter: &Filter, step: &Step, path: &str) -> Risk {
    let is_users = filter.origin.source.is_users();
    let is_weakened =
        matches!(step, Step::Removed | Step::Moved { .. }) || path.contains("failure_") || path.contains("fail_open");
    let is_guard = matches!(filter.origin.source, Source::Policy(_))
        || ["rbac", "auth", "jwt"].iter().any(|word| filter.config_type().contains(word));
    if path.strip_suffix(RULE_NAMES).is_some_and(|parent| parent.ends_with("rules/policies/")) {
        Risk::Settings
    } else if is_guard || (is_users && is_weakened) {
        Risk::Access
    } else if is_users || path.is_empty() {
        Risk::Filters
    } else {
        Risk::Settings
    }
}

/// The line that made a filter, for a change that no edit explains.
pub(super) fn source_line(filter: &Filter) -> Option<Cause> {
    let source = &filter.origin.source;
    let resource = source.resource().filter(|resource| !resource.is_installed())?;
    let at = if let Source::Patch(patch) = source { patch.locate("") } else { resource.locate("/metadata/name") };
    Some(Cause::in_resource(resource, &at))
}
