//! The words that every format of `diff` uses for a change.

use chainproof_analysis::diff::{
    Cause, Change, Comparison, EditedField, Group, Object, Pair, Risk, Verb, What, gather,
};
use chainproof_text::plural;
use chainproof_xds::proto::items;
use chainproof_xds::route_text::{destination_text, match_text};
use itertools::Itertools;
use serde_json::Value;

use super::values::{Edited, brief, script, values};

/// The heading above what differs between two control planes whatever the user wrote.
pub const CONTROL_PLANE: &str = "What the control plane itself changes";
pub const UNJUDGED: &str = "Could not be judged";
pub const ACCEPTED: &str = "Accepted as intended";
/// So many objects of a kind that come or go with one edit still get a line each.
const OBJECTS_APART: usize = 3;

/// One change, or the same change to several objects.
pub struct Line {
    pub verb: &'static str,
    pub subject: String,
    pub field: String,
    /// Where a filter goes, or what an object that comes or goes is.
    pub detail: String,
    /// A field's old and new value.
    pub values: Option<Edited<String>>,
    /// In place of the values, the lines of a script that go and that come.
    pub script: Option<Edited<Vec<String>>>,
    pub cause: String,
    pub risk: Risk,
}

impl Line {
    pub fn is_dangerous(&self) -> bool {
        self.risk == Risk::Access
    }
}

/// What the changes of a line have in common, beside their causes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Field { object: Option<Object>, path: &'a str, from: &'a Value, to: &'a Value },
    WholeObject { object: Option<Object>, is_added: bool },
    OneOfAKind(usize),
}

/// Where a group's changes are.
pub struct Scope {
    pub proxies: String,
    /// Empty if the changes are to no chain.
    pub chains: String,
}

/// Changes with the same causes share a line if they make the same edit to a field, or add or remove many of a kind.
pub fn lines(group: &Group) -> Vec<Line> {
    let stated = group.changes.iter().filter(|change| !change.is_implied);
    let alike = gather(stated.enumerate().map(|(index, change)| {
        let object = change.object;
        let likeness = match &change.what {
            What::Changed { path, from, .. } if path.is_empty() => {
                Likeness::WholeObject { object, is_added: from.is_null() }
            }
            What::Changed { path, from, to, .. } => Likeness::Field { object, path, from, to },
            _ => Likeness::OneOfAKind(index),
        };
        ((likeness, &change.cause, &change.with), change)
    }));
    let mut lines = Vec::new();
    for ((likeness, ..), changes) in alike {
        match likeness {
            Likeness::WholeObject { .. } if changes.len() <= OBJECTS_APART => lines.extend(changes.chunks(1).map(line)),
            _ => lines.push(line(&changes)),
        }
    }
    lines
}

fn line(alike: &[&Change]) -> Line {
    let change = alike[0];
    let mut line = Line {
        verb: "",
        subject: subject(alike),
        field: String::new(),
        detail: String::new(),
        values: None,
        script: None,
        cause: some_of(change.causes().map(cause).collect()),
        risk: change.risk,
    };
    let outline = |object, value| if alike.len() == 1 { outline(object, value) } else { String::new() };
    let place = |after: &Option<String>| after.as_ref().map_or("first".to_owned(), |name| format!("after {name}"));
    (line.verb, line.detail) = match &change.what {
        What::Added { after, .. } => ("added", place(after)),
        What::Removed { .. } => ("removed", String::new()),
        What::Moved { was_after, after, .. } => ("moved", format!("from {} to {}", place(was_after), place(after))),
        What::Renamed { to, .. } => ("renamed", format!("to {to}")),
        What::StopsApplying { reason, .. } => ("stops applying", reason.clone()),
        What::StartsApplying { reason, .. } => ("starts applying", reason.clone()),
        What::Changed { path, from: Value::Null, to, .. } if path.is_empty() => ("added", outline(change.object, to)),
        What::Changed { path, from, to: Value::Null, .. } if path.is_empty() => {
            ("removed", outline(change.object, from))
        }
        What::Changed { path, from, to, .. } => {
            line.field = dotted(path);
            line.script = script(from, to);
            line.values = line.script.is_none().then(|| values(from, to));
            ("changed", String::new())
        }
    };
    line
}

fn subject(alike: &[&Change]) -> String {
    let noun = match alike[0].object {
        None | Some(Object::Filter) => "",
        Some(Object::Proxy) => "the proxy of ",
        Some(Object::Listener) => "listener ",
        Some(Object::FilterChain) => "filter chain ",
        Some(Object::ExtensionConfig) => "extension config ",
        Some(Object::RouteConfiguration) => "route configuration ",
        Some(Object::VirtualHost) => "virtual host ",
        Some(Object::Route) => "route ",
        Some(Object::Cluster) => "cluster ",
    };
    let names = alike.iter().map(|change| with_action(change.what.name(), change.action.as_deref()));
    format!("{noun}{}", some_of(names.collect()))
}

pub fn with_action(name: &str, action: Option<&str>) -> String {
    action.map_or_else(|| name.to_owned(), |action| format!("{name} ({action})"))
}

/// Up to three, or else two and a count.
pub fn some_of(names: Vec<String>) -> String {
    chainproof_text::some_of(&names, 2)
}

pub fn cause(cause: &Cause) -> String {
    let verb = match (&cause.field, cause.edit) {
        (Some(field), _) => format!(" {}", field_words(field)),
        (_, Some(Verb::Added)) => " is added".to_owned(),
        (_, Some(Verb::Deleted)) => " is deleted".to_owned(),
        (_, Some(Verb::Changed)) => " is edited".to_owned(),
        (None, None) => String::new(),
    };
    let was = if cause.is_old_line { "was at " } else { "" };
    format!("{}{verb} ({was}{}:{})", cause.resource, cause.file, cause.line)
}

fn field_words(EditedField { name, edit, value }: &EditedField) -> String {
    match (edit, value) {
        (_, Some(value)) => format!("sets `{name}: {value}`"),
        (Verb::Added, None) => format!("adds `{name}`"),
        (Verb::Deleted, None) => format!("removes `{name}`"),
        (Verb::Changed, None) => format!("changes `{name}`"),
    }
}

pub fn causes(causes: &[Cause]) -> String {
    some_of(causes.iter().map(cause).collect())
}

pub fn proxy(pair: &Pair) -> String {
    pair.workload.as_ref().map_or_else(|| pair.latest.to_string(), |name| format!("{name} ({})", pair.latest.role))
}

pub fn scope(comparison: &Comparison, group: &Group) -> Scope {
    let proxies = some_of(group.sites.iter().map(|site| proxy(&comparison.proxies[site.proxy])).unique().collect());
    if group.changes.iter().all(|change| change.object.is_none()) {
        return Scope { proxies, chains: "patches".to_owned() };
    }
    let chains = group.sites.iter().flat_map(|site| site.chains.iter()).unique().cloned();
    Scope { proxies, chains: some_of(chains.collect()) }
}

/// A JSON Pointer as people write a field. Every filter's fields are in its `typed_config`, so that goes unsaid.
fn dotted(pointer: &str) -> String {
    let steps =
        pointer.strip_prefix("/typed_config").filter(|rest| !rest.is_empty()).unwrap_or(pointer).split('/').skip(1);
    let written = steps.map(|step| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{}", step.replace("~1", "/").replace("~0", "~")),
    });
    written.collect::<String>().trim_start_matches('.').to_owned()
}

fn outline(object: Option<Object>, value: &Value) -> String {
    match object {
        Some(Object::Route) => format!("{} to {}", match_text(&value["match"]), destination_text(value)),
        Some(Object::VirtualHost) => format!("with {}", plural(items(&value["routes"]).len(), "route")),
        Some(Object::FilterChain) if value.get("filter_chain_match").is_some() => {
            format!("for {}", brief(&value["filter_chain_match"]))
        }
        _ => String::new(),
    }
}
