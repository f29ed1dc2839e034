//! Puts the rules of a delegate VirtualService in the place of the rule that names it (R2).

use std::collections::{BTreeMap, HashMap};

use chainproof_resources::{HttpMatch, HttpRoute, Pattern, StringMatch, VirtualService};

/// Gives those that have hosts, with no delegation left in them.
pub fn resolve(all: Vec<VirtualService>) -> Vec<VirtualService> {
    let (delegates, mut roots): (Vec<_>, Vec<_>) = all.into_iter().partition(|routes| routes.hosts.is_empty());
    let by_name: HashMap<_, _> =
        delegates.iter().map(|delegate| ((delegate.namespace.as_str(), delegate.name.as_str()), delegate)).collect();
    for root in roots.iter_mut().filter(|root| root.http.iter().any(|rule| rule.delegate.is_some())) {
        for (index, rule) in std::mem::take(&mut root.http).into_iter().enumerate() {
            let Some(named) = &rule.delegate else {
                root.http.push(rule);
                continue;
            };
            let home = root.namespace.as_str();
            let namespace = if named.namespace.is_empty() { home } else { &named.namespace };
            let delegate = by_name.get(&(namespace, named.name.as_str()));
            if delegate.is_none()
                && let Some(meta) = &root.meta
            {
                let what = format!("the delegate {namespace}/{} (not in the input)", named.name);
                meta.left_out(format!("/spec/http/{index}/delegate"), what);
            }
            let delegate = delegate.filter(|found| found.reach(home).is_some());
            let leaves = delegate.into_iter().flat_map(|delegate| &delegate.http);
            root.http.extend(leaves.filter_map(|leaf| join_rules(&rule, leaf)));
        }
    }
    roots
}

/// `None` if the leaf matches something that the root does not.
fn join_rules(root: &HttpRoute, leaf: &HttpRoute) -> Option<HttpRoute> {
    let root = root.clone();
    let leaf = leaf.clone();
    Some(HttpRoute {
        name: join_names(&root.name, &leaf.name),
        r#match: join_match_lists(root.r#match, leaf.r#match)?,
        rewrite: leaf.rewrite.or(root.rewrite),
        direct_response: leaf.direct_response.or(root.direct_response),
        timeout: leaf.timeout.or(root.timeout),
        retries: leaf.retries.or(root.retries),
        fault: leaf.fault.or(root.fault),
        mirror: leaf.mirror.or(root.mirror),
        mirror_percent: leaf.mirror_percent.or(root.mirror_percent),
        mirror_percentage: leaf.mirror_percentage.or(root.mirror_percentage),
        mirrors: if leaf.mirrors.is_empty() { root.mirrors } else { leaf.mirrors },
        cors_policy: leaf.cors_policy.or(root.cors_policy),
        headers: leaf.headers.or(root.headers),
        ..leaf
    })
}

fn join_names(root: &str, leaf: &str) -> String {
    let separator = if root.is_empty() || leaf.is_empty() { "" } else { "-" };
    format!("{root}{separator}{leaf}")
}

fn join_match_lists(roots: Vec<HttpMatch>, leaves: Vec<HttpMatch>) -> Option<Vec<HttpMatch>> {
    if roots.is_empty() || leaves.is_empty() {
        return Some(if roots.is_empty() { leaves } else { roots });
    }
    let mut joined = Vec::new();
    for leaf in &leaves {
        let mut fitting = roots.iter().filter(|root| fits(root, leaf)).peekable();
        fitting.peek()?;
        joined.extend(fitting.map(|root| join_matches(root.clone(), leaf.clone())));
    }
    Some(joined)
}

fn join_matches(root: HttpMatch, leaf: HttpMatch) -> HttpMatch {
    fn overlay<V>(under: BTreeMap<String, V>, over: BTreeMap<String, V>) -> BTreeMap<String, V> {
        under.into_iter().chain(over).collect()
    }
    let either = |leaf: String, root: String| if leaf.is_empty() { root } else { leaf };
    HttpMatch {
        name: join_names(&root.name, &leaf.name),
        uri: leaf.uri.or(root.uri),
        ignore_uri_case: leaf.ignore_uri_case,
        scheme: leaf.scheme.or(root.scheme),
        method: leaf.method.or(root.method),
        authority: leaf.authority.or(root.authority),
        headers: overlay(root.headers, leaf.headers),
        without_headers: overlay(root.without_headers, leaf.without_headers),
        query_params: overlay(root.query_params, leaf.query_params),
        port: leaf.port.or(root.port),
        source_labels: overlay(root.source_labels, leaf.source_labels),
        source_namespace: either(leaf.source_namespace, root.source_namespace),
        gateways: if leaf.gateways.is_empty() { root.gateways } else { leaf.gateways },
        stat_prefix: either(leaf.stat_prefix, root.stat_prefix),
    }
}

fn fits(root: &HttpMatch, leaf: &HttpMatch) -> bool {
    let single = [
        (&root.uri, &leaf.uri),
        (&root.scheme, &leaf.scheme),
        (&root.method, &leaf.method),
        (&root.authority, &leaf.authority),
    ];
    let keyed = [
        (&root.headers, &leaf.headers),
        (&root.without_headers, &leaf.without_headers),
        (&root.query_params, &leaf.query_params),
    ];
    let single = single.into_iter().filter_map(|(root, leaf)| root.as_ref().zip(leaf.as_ref()));
    let keyed =
        keyed.into_iter().flat_map(|(root, leaf)| leaf.iter().filter_map(|(key, leaf)| Some((root.get(key)?, leaf))));
    single.chain(keyed).all(|(root, leaf)| narrows(root, leaf))
        && root.ignore_uri_case == leaf.ignore_uri_case
        && root.port.zip(leaf.port).is_none_or(|(root, leaf)| root == leaf)
        && (root.source_namespace.is_empty() || root.source_namespace == leaf.source_namespace)
        && leaf.source_labels.iter().all(|(key, value)| root.source_labels.get(key).is_none_or(|held| held == value))
        && (root.gateways.is_empty() || leaf.gateways.iter().all(|gateway| root.gateways.contains(gateway)))
}

/// A regular expression is never known to narrow, or to be narrowed.
fn narrows(root: &StringMatch, leaf: &StringMatch) -> bool {
    match (root.pattern(), leaf.pattern()) {
        (Pattern::Exact(root), Pattern::Exact(leaf)) => root == leaf,
        (Pattern::Prefix(root), Pattern::Exact(leaf) | Pattern::Prefix(leaf)) => leaf.starts_with(root),
        _ => false,
    }
}
