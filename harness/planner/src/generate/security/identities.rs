//! Conditions on a peer's SPIFFE identity, as patterns for the whole of it (AZ4, AZ5).

use chainproof_resources::quote_regex;
use itertools::Itertools;
use serde_json::{Value, json};

use super::matchers::{pattern, regex};

/// What the API's examples call the trust domain. It stands for the mesh's own, whatever that is.
const PLACEHOLDER_DOMAIN: &str = "cluster.local";

pub(super) struct Identities<'a> {
    /// The mesh's trust domain, then its aliases.
    pub domains: Vec<&'a str>,
    /// Whether the text around a `*` is escaped. If not, a `.` in it matches any character.
    pub escapes: bool,
}

impl Identities<'_> {
    fn fixed(&self, text: &str) -> String {
        if self.escapes { quote_regex(text) } else { text.to_owned() }
    }

    pub fn principal(&self, value: &str) -> Value {
        match value.strip_prefix('*') {
            Some("") => pattern(value),
            Some(suffix) => regex(format!("spiffe://.*{}", self.fixed(suffix))),
            None => pattern(&format!("spiffe://{value}")),
        }
    }

    pub fn namespace(&self, value: &str) -> Value {
        let name = value.split('*').map(|part| self.fixed(part)).join(".*");
        regex(format!(".*/ns/{name}/.*"))
    }

    /// A principal of one of the mesh's trust domains, in each of them.
    pub fn principal_aliases(&self, principal: &str) -> Vec<String> {
        let parts = principal.split_once('/').filter(|(domain, rest)| *domain != "*" && rest.split('/').count() == 4);
        let is_ours =
            |domain: &str| domain == PLACEHOLDER_DOMAIN || self.domains.iter().any(|own| overlap(own, domain));
        let Some((domain, rest)) = parts.filter(|(domain, _)| is_ours(domain)) else {
            return vec![principal.to_owned()];
        };
        let covers = |own: &str| domain.strip_prefix('*').is_some_and(|suffix| own.ends_with(suffix));
        self.domains.iter().map(|own| format!("{}/{rest}", if covers(own) { domain } else { own })).unique().collect()
    }

    /// The domains, with all of the mesh's in the place of any one of them.
    pub fn domain_aliases(&self, values: &[String]) -> Vec<String> {
        let mut expanded = Vec::new();
        for value in values {
            if self.domains.contains(&value.as_str()) {
                expanded.extend(self.domains.iter().copied());
            } else {
                expanded.push(value.as_str());
            }
        }
        expanded.into_iter().unique().map(str::to_owned).collect()
    }
}

/// `value` is `<account>`, in the policy's namespace, or `<namespace>/<account>`.
pub(super) fn service_account(value: &str, policy_namespace: &str) -> Value {
    let (namespace, account) = value.split_once('/').unwrap_or((policy_namespace, value));
    regex(format!("spiffe://.+/ns/{}/(.+/|)sa/{}(/.+)?", quote_regex(namespace), quote_regex(account)))
}

pub(super) fn trust_domain(value: &str) -> Value {
    match value.split_once('*') {
        Some(("", "")) => json!({"prefix": "spiffe://"}),
        Some((start, end)) => regex(format!("spiffe://{}[^/]*{}/.*", quote_regex(start), quote_regex(end))),
        None => json!({"prefix": format!("spiffe://{value}/")}),
    }
}

/// Whether two names are the same, or one is a pattern for the other.
fn overlap(a: &str, b: &str) -> bool {
    let covers = |pattern: &str, name: &str| {
        pattern.strip_suffix('*').is_some_and(|start| name.starts_with(start))
            || pattern.strip_prefix('*').is_some_and(|end| name.ends_with(end))
    };
    a == b || covers(a, b) || covers(b, a)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn az5_a_principal_of_the_mesh_stands_for_each_of_its_trust_domains() {
        let identities = Identities { domains: vec!["new-td", "old"], escapes: true };
        for (domain, expected) in [
            ("old", vec!["new-td", "old"]),
            ("cluster.local", vec!["new-td", "old"]),
            ("*-td", vec!["*-td", "old"]),
            ("ne*", vec!["new-td", "old"]),
            ("foreign", vec!["foreign"]),
            ("*", vec!["*"]),
        ] {
            let expected: Vec<_> = expected.iter().map(|domain| format!("{domain}/ns/a/sa/b")).collect();
            assert_eq!(identities.principal_aliases(&format!("{domain}/ns/a/sa/b")), expected);
        }
        assert_eq!(identities.principal_aliases("old/ns/a/*"), ["old/ns/a/*"]);
        assert_eq!(identities.domain_aliases(&["x", "old", "new-td"].map(str::to_owned)), ["x", "new-td", "old"]);
    }

    #[test]
    fn az4_patterns_for_an_identity() {
        let [loose, escaped] = [false, true].map(|escapes| Identities { domains: Vec::new(), escapes });
        for (actual, expected) in [
            (escaped.principal("td/ns/a/sa/b"), json!({"exact": "spiffe://td/ns/a/sa/b"})),
            (escaped.principal("td/ns/a/*"), json!({"prefix": "spiffe://td/ns/a/"})),
            (escaped.principal("*/sa/b.c-d"), regex(r"spiffe://.*/sa/b\.c-d")),
            (loose.principal("*/sa/b.c-d"), regex("spiffe://.*/sa/b.c-d")),
            (escaped.principal("*"), regex(".+")),
            (escaped.namespace("team-*"), regex(".*/ns/team-.*/.*")),
            (service_account("b", "own"), regex("spiffe://.+/ns/own/(.+/|)sa/b(/.+)?")),
            (service_account("a/b", "own"), regex("spiffe://.+/ns/a/(.+/|)sa/b(/.+)?")),
            (trust_domain("*.org"), regex(r"spiffe://[^/]*\.org/.*")),
            (trust_domain("td"), json!({"prefix": "spiffe://td/"})),
        ] {
            assert_eq!(actual, expected);
        }
    }
}
