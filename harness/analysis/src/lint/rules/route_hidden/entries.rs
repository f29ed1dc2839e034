//! The matches of a VirtualService in the order in which they are tried, each with where it is written.

use std::borrow::Cow;

use chainproof_resources::{HttpMatch, Meta, Pattern, StreamMatch, StreamRoute, StringMatch, VirtualService};
use chainproof_source::Location;
use chainproof_xds::proto::items;

use super::earlier::{path, text};

pub(super) struct Entry<'a> {
    pub meta: &'a Meta,
    /// `http`, `tcp` or `tls`.
    pub list: &'static str,
    pub rule: usize,
    rule_name: &'a str,
    /// Its place in the rule's `match`. `None` for a rule that has none.
    pub place: Option<usize>,
    pub wants: Cow<'a, HttpMatch>,
    /// Whether delegates have put their rules in, so that the places are not the written ones.
    is_merged: bool,
}

impl<'a> Entry<'a> {
    pub fn of_http(meta: &'a Meta, routes: &'a VirtualService) -> Vec<Self> {
        let is_merged = items(&meta.manifest.spec()["http"]).iter().any(|rule| rule.get("delegate").is_some());
        let mut entries = Vec::new();
        for (rule, written) in routes.http.iter().enumerate() {
            let entry =
                |place, wants| Self { meta, list: "http", rule, rule_name: &written.name, place, wants, is_merged };
            if written.r#match.is_empty() {
                entries.push(entry(None, Cow::default()));
            }
            let matches = written.r#match.iter().enumerate();
            entries.extend(matches.map(|(place, wants)| entry(Some(place), Cow::Borrowed(wants))));
        }
        entries
    }

    pub fn of_streams(meta: &'a Meta, list: &'static str, rules: &[StreamRoute]) -> Vec<Self> {
        let mut entries = Vec::new();
        for (rule, written) in rules.iter().enumerate() {
            let entry = |place, wants| Self { meta, list, rule, rule_name: "", place, wants, is_merged: false };
            if written.r#match.is_empty() {
                entries.push(entry(None, Cow::default()));
            }
            let matches = written.r#match.iter().enumerate();
            entries.extend(matches.map(|(place, wants)| entry(Some(place), Cow::Owned(as_request(wants)))));
        }
        entries
    }

    pub fn locate_rule(&self) -> Location {
        if self.is_merged {
            return self.meta.locate("/spec/http");
        }
        self.meta.locate(&format!("/spec/{}/{}", self.list, self.rule))
    }

    pub fn locate(&self) -> Location {
        match self.place.filter(|_| !self.is_merged) {
            Some(place) => self.meta.locate(&format!("/spec/{}/{}/match/{place}", self.list, self.rule)),
            None => self.locate_rule(),
        }
    }

    /// Such as `the rule beta of VirtualService shop/store`.
    pub fn rule_title(&self) -> String {
        match self.rule_name {
            "" => format!("{} rule {} of {}", self.list, self.rule + 1, self.meta),
            name => format!("the rule {name} of {}", self.meta),
        }
    }

    /// Such as `the prefix /test`.
    pub fn subject(&self) -> String {
        let wanted = path(&self.wants);
        match wanted {
            _ if self.list != "http" => "those connections".to_owned(),
            Pattern::Prefix("/") => "any path".to_owned(),
            Pattern::Prefix(prefix) => format!("the prefix {prefix}"),
            _ => format!("the path {}", text(wanted)),
        }
    }
}

/// A connection's server names and subnets stand where a request has its path.
fn as_request(wants: &StreamMatch) -> HttpMatch {
    let addressed = [&wants.sni_hosts[..], &wants.destination_subnets[..]].concat();
    HttpMatch {
        uri: (!addressed.is_empty()).then(|| StringMatch::exact(addressed.join(","))),
        port: wants.port.filter(|&port| port != 0),
        source_labels: wants.source_labels.clone(),
        source_namespace: wants.source_namespace.clone(),
        gateways: wants.gateways.clone(),
        ..HttpMatch::default()
    }
}
