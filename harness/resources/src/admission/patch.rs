//! What admission checks in one patch (V3 to V11), and what the control plane drops while loading it (P2).

use std::sync::LazyLock;

use chainproof_xds::contrib;
use chainproof_xds::proto::{self, Normalized, ParseError, Problem, text};
use prost_reflect::MessageDescriptor;
use regex::Regex;
use serde_json::{Value, json};

use super::Admission;
use crate::fields::envoy_filter::WrittenPatch;
use crate::fields::patch_match::FilterMatch;
use crate::finding::Code;
use crate::names::{HCM, Layer, short};
use crate::{ApplyTo, Context, Match, Operation};

/// The patch's value in normal form, or why the patch is dropped.
pub fn check(
    pointer: &str,
    written: &mut WrittenPatch,
    admission: &mut Admission,
    stand_ins: &[String],
) -> Result<Normalized, String> {
    let linked = admission.dialect.linked;
    let mut check = Check { pointer, admission };
    check.schema(written);
    let value = check.completeness(written)?;
    if is_exempt(written) {
        return proto::normalize(written.apply_to.message(), value, &|message| linked.knows(message))
            .map_err(|error| format!("{error} (P2)"));
    }
    if check.admission.has_webhook() {
        check.match_block(written)?;
    }
    let name = text(&value["name"]);
    let is_stand_in = stand_ins.iter().any(|stand_in| stand_in == name || stand_in == short(name));
    let takes_any_type = is_stand_in || check.admission.meta.is_installed();
    match proto::normalize(written.apply_to.message(), value, &|message| takes_any_type || linked.knows(message)) {
        Ok(read) => {
            check.ignored_fields(&read);
            check.missing_config(written, &read);
            Ok(read)
        }
        Err(error) => Err(check.unparsable(&error)),
    }
}

/// The webhook does not look at a patch with the context WAYPOINT (V11).
fn is_exempt(written: &WrittenPatch) -> bool {
    written.r#match.context == Context::Waypoint
}

/// How many of `listener`, `routeConfiguration` and `cluster` a match block has.
fn family_count(matches: &Match) -> usize {
    let families = [matches.listener.is_some(), matches.route_configuration.is_some(), matches.cluster.is_some()];
    families.into_iter().filter(|&is_set| is_set).count()
}

/// The checks of the patch at `pointer`. One that gives a `String` gives why the patch is dropped.
struct Check<'a, 'b> {
    pointer: &'a str,
    admission: &'a mut Admission<'b>,
}

static NO_VALUE: LazyLock<Value> = LazyLock::new(|| json!({}));

impl Check<'_, '_> {
    fn at(&self, within: &str) -> String {
        format!("{}{within}", self.pointer)
    }

    fn refuse(&mut self, rule: &'static str, within: &str, cause: &str, help: &str) -> String {
        self.admission.refuse(rule, &self.at(within), cause, help);
        cause.to_owned()
    }

    /// The CRD's schema (V10, V16).
    fn schema(&mut self, written: &mut WrittenPatch) {
        let dialect = self.admission.dialect;
        let operation = written.patch.as_ref().map(|body| body.operation);
        if operation == Some(Operation::MergeAndReplaceList) && !dialect.list_replacing_merge {
            let cause = format!("{} has no operation MERGE_AND_REPLACE_LIST", dialect.name);
            self.refuse("V10", "/patch/operation", &cause, "use MERGE, which appends to lists");
        }
        let matches = &mut written.r#match;
        if !dialect.waypoint_context && matches.waypoint.take().is_some() {
            self.admission.prune(&self.at("/match/waypoint"));
        }
        if !dialect.domain_name_match
            && let Some(routes) = &mut matches.route_configuration
            && !std::mem::take(&mut routes.vhost.domain_name).is_empty()
        {
            self.admission.prune(&self.at("/match/routeConfiguration/vhost/domainName"));
        }
        self.match_schema(matches);
    }

    /// The context and the families of a match block must go together (V10).
    fn match_schema(&mut self, matches: &Match) {
        let dialect = self.admission.dialect;
        let waypoint_port = matches.waypoint.as_ref().and_then(|waypoint| waypoint.port_number);
        if matches.context == Context::Waypoint && !dialect.waypoint_context {
            let cause = format!("{} has no context WAYPOINT", dialect.name);
            self.refuse("V10", "/match/context", &cause, "a waypoint's listeners count as SIDECAR_INBOUND");
        } else if matches.waypoint.is_some() && matches.context != Context::Waypoint {
            self.refuse(
                "V10",
                "/match/waypoint",
                "`match.waypoint` needs the context WAYPOINT",
                "use `match.listener`",
            );
        } else if matches.waypoint.is_none() && matches.context == Context::Waypoint {
            let message =
                format!("{} would be refused: the context WAYPOINT needs `match.waypoint` (V10)", self.admission.meta);
            let help = "add `waypoint: {}`. Until then, the plan takes it as written that way";
            self.admission.report(Code::InvalidResource, &self.at("/match/context"), message, help);
        } else if waypoint_port.is_some_and(|port| !(1..=65535).contains(&port)) {
            self.refuse("V10", "/match/waypoint/portNumber", "a port is outside 1 to 65535", "correct the value");
        } else if family_count(matches) + usize::from(matches.waypoint.is_some()) > 1 {
            let cause = "`match` has more than one of `listener`, `routeConfiguration`, `cluster` and `waypoint`";
            self.refuse("V10", "/match", cause, "keep the one that suits `applyTo`");
        }
    }

    /// A patch needs `applyTo`, an operation and, unless it removes, a value (V3). Gives the value.
    fn completeness<'p>(&mut self, written: &'p WrittenPatch) -> Result<&'p Value, String> {
        let missing = match &written.patch {
            _ if written.apply_to == ApplyTo::Invalid => "applyTo",
            None => "patch",
            Some(body) if body.operation == Operation::Invalid => "patch.operation",
            Some(body) => match &body.value {
                Some(value) => return Ok(value),
                None if body.operation == Operation::Remove => return Ok(&NO_VALUE),
                None => "patch.value",
            },
        };
        let cause = format!("a patch has no `{missing}`");
        let help = format!("add `{missing}`, or remove the patch");
        if is_exempt(written) {
            // Nothing has that context, so the gap is never reached.
        } else if self.admission.has_webhook() || missing == "patch.value" {
            self.refuse("V3", "/patch", &cause, &help);
        } else {
            self.admission.report(Code::NoOp, &self.at(""), format!("{cause}, so it is dropped silently (P2)"), help);
        }
        Err(cause)
    }

    /// `proxyVersion` must be a regular expression (V4), and the match block must suit `applyTo` (V5).
    fn match_block(&mut self, written: &WrittenPatch) -> Result<(), String> {
        let matches = &written.r#match;
        if !matches.proxy.proxy_version.is_empty() && Regex::new(&matches.proxy.proxy_version).is_err() {
            let cause = "`proxyVersion` is not a regular expression";
            return Err(self.refuse("V4", "/match/proxy/proxyVersion", cause, r"write it like '^1\.27.*'"));
        }
        let (family, is_present) = match written.apply_to {
            ApplyTo::Listener | ApplyTo::FilterChain | ApplyTo::NetworkFilter | ApplyTo::HttpFilter => {
                ("listener", matches.listener.is_some())
            }
            ApplyTo::RouteConfiguration | ApplyTo::VirtualHost | ApplyTo::HttpRoute => {
                ("routeConfiguration", matches.route_configuration.is_some())
            }
            ApplyTo::Cluster => ("cluster", matches.cluster.is_some()),
            _ => return Ok(()),
        };
        if !is_present && family_count(matches) > 0 {
            let cause = format!("the match block is not of the family of {}", written.apply_to);
            return Err(self.refuse("V5", "/match", &cause, &format!("use `match.{family}`")));
        }
        matches.filter().map_or(Ok(()), |filter| self.filter_match(filter, written.apply_to))
    }

    /// A filter match needs its names (V6), and means nothing to a patch of a whole listener or chain (V7).
    fn filter_match(&mut self, filter: &FilterMatch, apply_to: ApplyTo) -> Result<(), String> {
        let at = "/match/listener/filterChain/filter";
        let is_manager =
            filter.name == HCM || Layer::Network.current_name(&filter.name).is_some_and(|name| name == HCM);
        let fault = match &filter.sub_filter {
            _ if filter.name.is_empty() => Some(("`filter` has no name", format!("add `name: {HCM}`"))),
            Some(_) if apply_to != ApplyTo::HttpFilter => {
                Some(("`subFilter` is only for HTTP_FILTER", "change `applyTo`, or remove `subFilter`".to_owned()))
            }
            Some(_) if !is_manager => Some(("`subFilter` is under a filter that has none", format!("name `{HCM}`"))),
            Some(sub) if sub.name.is_empty() => Some(("`subFilter` has no name", "name the anchor".to_owned())),
            _ => None,
        };
        if let Some((cause, help)) = fault {
            return Err(self.refuse("V6", at, cause, &help));
        }
        if matches!(apply_to, ApplyTo::Listener | ApplyTo::FilterChain) {
            let message = format!("`filter` has no effect on {apply_to} (V7)");
            self.admission.report(Code::ValidationWarning, &self.at(at), message, "remove it");
        }
        Ok(())
    }

    /// A value that cannot be parsed gets the resource refused (V8), or with no webhook the patch dropped (P2).
    fn unparsable(&mut self, error: &ParseError) -> String {
        let within = format!("/patch/value{}", error.pointer);
        let has_webhook = self.admission.has_webhook();
        let outcome = if has_webhook { "the resource is refused (V8)" } else { "the patch is dropped silently (P2)" };
        let help = &remedy(&error.problem);
        let is_about_type = matches!(error.problem, Problem::UnknownType(_) | Problem::MissingType);
        if has_webhook {
            self.refuse("V8", &within, &error.to_string(), help);
        }
        if is_about_type || !has_webhook {
            let code = if is_about_type { Code::UnknownType } else { Code::InvalidResource };
            self.admission.report(code, &self.at(&within), format!("{error}, so {outcome}"), help);
        }
        format!("{error} (P2)")
    }

    /// Warns of the fields of a value that the control plane drops as it parses it (V8, P1).
    fn ignored_fields(&mut self, read: &Normalized) {
        for unknown in &read.unknown {
            let at = self.at(&format!("/patch/value{}", unknown.pointer));
            let field = unknown.pointer.rsplit('/').next().unwrap_or_default();
            if self.admission.dialect.fork.has_own_field(field) {
                let message = format!("`{field}` is a field of Higress's Envoy alone, and is left out (H11)");
                let document = self.admission.meta.document();
                let finding = Code::NotModelled.at(document.locate(&at), message).about(document, &at);
                self.admission.findings.push(finding.help("a real gateway takes it"));
                continue;
            }
            let help = "the control plane drops it without a word (P1): correct it or remove it";
            self.admission.report(Code::UnknownField, &at, unknown.to_string(), help);
        }
        for conflict in &read.conflicts {
            let at = self.at(&format!("/patch/value{}", conflict.pointer));
            self.admission.report(Code::ValidationWarning, &at, format!("{conflict} (P1)"), "keep one of them");
        }
    }

    /// Warns of an extension that has no config to be found by (V9).
    fn missing_config(&mut self, written: &WrittenPatch, read: &Normalized) {
        let Some(body) = &written.patch else { return };
        // A MERGE without a config may only rename, which is sound.
        let renames = body.operation == Operation::Merge && written.apply_to.layer().is_some();
        if renames || body.operation == Operation::Remove || !read.unknown.is_empty() {
            return;
        }
        let descriptor = proto::descriptor(written.apply_to.message());
        let Some(path) = descriptor.and_then(|message| without_config(&message, &read.value)) else { return };
        let message = format!(
            "`value{}` has neither `typed_config` nor `config_discovery`, and Envoy finds extensions by type (V9)",
            path.replace('/', ".")
        );
        let at = self.at(&format!("/patch/value{path}"));
        self.admission.report(Code::ValidationWarning, &at, message, "add a `typed_config` with its `@type`");
    }
}

fn remedy(problem: &Problem) -> String {
    let remedy = match problem {
        Problem::UnknownType(name) if let Some(meant) = contrib::meant_by(name) => return format!("write {meant}"),
        Problem::UnknownType(name) if name.contains(".v2") => "Envoy's v2 API is gone: use the v3 type",
        Problem::UnknownType(_) => {
            "correct the type. For one that only your Envoy knows, use a udpa.type.v1.TypedStruct"
        }
        Problem::MissingType => "add `\"@type\": type.googleapis.com/…`",
        _ => "correct the value",
    };
    remedy.to_owned()
}

/// The pointer of the first message that could have a config and has none. Lists and packed configs are not entered.
fn without_config(message: &MessageDescriptor, value: &Value) -> Option<String> {
    let has_config = ["typed_config", "config_discovery"].iter().any(|field| value.get(field).is_some());
    if message.get_field_by_name("typed_config").is_some() && !has_config {
        return Some(String::new());
    }
    value.as_object()?.iter().find_map(|(name, inner)| {
        let field = message.get_field_by_name(name).filter(|field| !field.is_list() && !field.is_map())?;
        Some(format!("/{name}{}", without_config(field.kind().as_message()?, inner)?))
    })
}
