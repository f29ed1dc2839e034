//! Finds the edited line behind a change.
//!
//! The planner does not record where each field comes from. Of the edits that can reach the proxy, this picks the one
//! that made the changed filter, or else the one that shares the rarest words with the change.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::Proxy;
use chainproof_planner::config::{Filter, Source};
use chainproof_resources::names::{EXT_AUTHZ, JWT_AUTHN};
use chainproof_resources::{Kind, Meta};
use chainproof_source::Location;
use chainproof_xds::compare::{Object, edited_fields};
use itertools::Itertools;
use serde_json::Value;

use super::edits::{Edit, Edits};
use super::{Cause, Verb, What};

/// A word that more edited fields than this share tells nothing, and would make the search quadratic.
const COMMON: usize = 32;
/// More than any words can add up to in practice.
const MADE_THE_FILTER: f64 = 1000.0;
/// Less than one word that only this field shares.
const SAME_KIND: f64 = 0.9;

struct EditedField {
    edit: usize,
    cause: Cause,
    /// The EnvoyFilter's patch that it is in.
    patch: Option<usize>,
}

pub(super) struct Causes<'a> {
    edits: &'a Edits,
    fields: Vec<EditedField>,
    by_word: HashMap<String, Vec<usize>>,
    /// By resource and patch. Under no patch is the resource's first field.
    by_owner: HashMap<(String, Option<usize>), usize>,
    first_of_edit: Vec<usize>,
}

impl<'a> Causes<'a> {
    pub fn index(edits: &'a Edits) -> Self {
        let (by_word, by_owner) = Default::default();
        let mut causes = Self { edits, fields: Vec::new(), by_word, by_owner, first_of_edit: Vec::new() };
        for (index, edit) in edits.all.iter().enumerate() {
            causes.first_of_edit.push(causes.fields.len());
            for (field, words) in fields_of(index, edit) {
                let at = causes.fields.len();
                words.0.into_iter().for_each(|word| causes.by_word.entry(word).or_default().push(at));
                for patch in [None, field.patch] {
                    causes.by_owner.entry((field.cause.resource.clone(), patch)).or_insert(at);
                }
                causes.fields.push(field);
            }
        }
        causes.by_word.retain(|_, fields| fields.len() <= COMMON);
        causes
    }

    /// The first edited line of a resource.
    pub fn of_edit(&self, edit: usize) -> &Cause {
        &self.fields[self.first_of_edit[edit]].cause
    }

    /// The edits that can reach a proxy, or enough of them to tell that there are many.
    pub fn suspects(&self, proxies: [&Proxy; 2]) -> Vec<usize> {
        proxies.into_iter().flat_map(|proxy| self.edits.reaching(proxy).take(COMMON)).sorted().dedup().collect_vec()
    }

    pub fn find(&self, clue: &Clue, proxies: [&Proxy; 2], suspects: &[usize]) -> Option<Cause> {
        let mut scores: HashMap<usize, f64> = suspects.iter().map(|&edit| (self.first_of_edit[edit], 0.0)).collect();
        for fields in clue.words().0.iter().filter_map(|word| self.by_word.get(word)) {
            fields.iter().for_each(|&field| *scores.entry(field).or_default() += 1.0 / fields.len() as f64);
        }
        let maker = clue.filter.and_then(|filter| self.maker_of(&filter.origin.source));
        scores.extend(maker.map(|field| (field, scores.get(&field).copied().unwrap_or_default() + 0.5)));

        let mut scores = Vec::from_iter(scores);
        scores.sort_by_key(|&(index, _)| index);
        let mut ranked = Vec::new();
        for (index, shared) in scores {
            let (field, edit) = (&self.fields[index], &self.edits.all[self.fields[index].edit]);
            if proxies.iter().any(|proxy| edit.reaches(proxy)) {
                let is_maker =
                    maker.is_some_and(|maker| self.fields[maker].edit == field.edit) && clue.has_one_source();
                let is_same_kind = clue.source_kind() == Some(edit.latest.kind);
                let score = shared + if is_maker { MADE_THE_FILTER } else { f64::from(is_same_kind) * SAME_KIND };
                // Whole thousandths, so that the order in which the words were added up cannot decide.
                ranked.push(((clue.fit(edit.latest.kind), (score * 1000.0).round() as u64), field));
            }
        }
        ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        let (best_rank, best) = ranked.first()?;
        let has_rival = ranked.iter().any(|(rank, field)| rank == best_rank && field.edit != best.edit);
        (!has_rival || best_rank.1 > 0).then(|| best.cause.clone())
    }

    fn maker_of(&self, source: &Source) -> Option<usize> {
        let resource = source.resource()?.to_string();
        let patch = if let Source::Patch(patch) = source { Some(patch.index) } else { None };
        self.by_owner.get(&(resource.clone(), patch)).or_else(|| self.by_owner.get(&(resource, None))).copied()
    }
}

/// What is known of a change.
pub(super) struct Clue<'a> {
    pub what: &'a What,
    pub object: Object,
    pub filter: Option<&'a Filter>,
}

impl Clue<'_> {
    fn words(&self) -> Words {
        let mut words = Words::default();
        words.add_text(self.what.name());
        match self.what {
            What::Changed { path, from, to, .. } => words.add_change(path, from, to),
            What::Moved { was_after, after, .. } => was_after.iter().chain(after).for_each(|name| words.add_text(name)),
            _ => self.filter.into_iter().for_each(|filter| words.add_value(filter.config())),
        }
        words
    }

    fn source_kind(&self) -> Option<Kind> {
        Some(self.filter?.origin.source.resource()?.kind)
    }

    /// All attached policies share a filter, and its origin names only the first.
    fn has_one_source(&self) -> bool {
        self.filter.is_some_and(|filter| !matches!(filter.origin.source, Source::Policy(_)))
    }

    /// Whether resources of a kind can have made the change.
    fn fit(&self, kind: Kind) -> bool {
        let name = self.what.name();
        let is_plugin = self.filter.is_some_and(|filter| matches!(filter.origin.source, Source::Plugin(_)));
        let is_move = matches!(self.what, What::Moved { .. });
        let is_inserted = self.filter.is_some_and(|filter| matches!(filter.origin.source, Source::Patch(_)));
        match kind {
            Kind::AuthorizationPolicy => (!is_move && (name.ends_with(".rbac") || name == EXT_AUTHZ)) || is_inserted,
            Kind::RequestAuthentication => (!is_move && name == JWT_AUTHN) || is_inserted,
            Kind::WasmPlugin | Kind::HigressPlugin | Kind::TrafficExtension => is_plugin || is_inserted || is_move,
            Kind::DestinationRule => self.object != Object::Filter,
            _ => true,
        }
    }
}

/// Each edited field of a resource. There is always at least one.
fn fields_of(index: usize, edit: &Edit) -> Vec<(EditedField, Words)> {
    let field = |meta: &Arc<Meta>, pointer: &str, at: Location| {
        let is_old_line = edit.new.as_ref().is_none_or(|new| !Arc::ptr_eq(new, meta));
        let cause = Cause { edit: Some(edit.verb()), is_old_line, ..Cause::in_resource(meta, &at) };
        let patch = pointer.strip_prefix("/spec/configPatches/").and_then(|rest| rest.split('/').next()?.parse().ok());
        (EditedField { edit: index, cause, patch }, Words::around(meta, pointer))
    };
    let mut fields = Vec::new();
    if let (Some(old), Some(new), Verb::Changed) = (&edit.old, &edit.new, edit.verb()) {
        let mut changes = edited_fields(old.document().value(), new.document().value());
        // A release's labels and annotations change with every version of a chart.
        changes.sort_by_key(|change| !change.path.starts_with("/spec"));
        for change in changes {
            let meta = if change.to.is_null() { old } else { new };
            let at = first_new_line(meta.locate(&change.path), &change.from, &change.to);
            let (field, mut words) = field(meta, &change.path, at);
            words.add_change(&change.path, &change.from, &change.to);
            fields.push((field, words));
        }
    }
    if fields.is_empty() {
        let (field, mut words) = field(&edit.latest, "", edit.latest.locate("/metadata/name"));
        words.add_value(edit.latest.manifest.spec());
        fields.push((field, words));
    }
    fields
}

/// Within a script that starts at `start`, the first line that differs.
fn first_new_line(start: Location, from: &Value, to: &Value) -> Location {
    let (Some(old), Some(new)) = (from.as_str(), to.as_str().filter(|text| text.trim_end().contains('\n'))) else {
        return start;
    };
    let same = old.lines().zip(new.lines()).take_while(|(was, now)| was == now).count();
    let mut written = start.file.text.lines().zip(1..).skip(start.line as usize - 1 + same).take(2);
    let wanted = new.lines().nth(same).map(str::trim);
    written
        .find(|(line, _)| Some(line.trim()) == wanted)
        .map_or(start.clone(), |(_, line)| Location::new(&start.file, line))
}

/// Names and values in one spelling, so that `failureModeAllow` meets `failure_mode_allow`.
#[derive(Default)]
struct Words(HashSet<String>);

impl Words {
    /// What names the resource, and the list items on the way to a field of it.
    fn around(meta: &Meta, pointer: &str) -> Self {
        let mut words = Self::default();
        words.add_text(&meta.name);
        let ends = pointer.match_indices('/').map(|(end, _)| end).skip(1);
        for parent in ends.filter_map(|end| meta.document().value().pointer(&pointer[..end])) {
            ["name", "host", "hosts", "hostnames", "match", "issuer"]
                .iter()
                .for_each(|key| words.add_value(&parent[key]));
        }
        words
    }

    fn add_change(&mut self, path: &str, from: &Value, to: &Value) {
        path.split('/')
            .filter(|step| step.parse::<usize>().is_err())
            .for_each(|step| self.add_text(&step.replace("~1", "/")));
        self.add_value(from);
        self.add_value(to);
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::String(text) => self.add_text(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(fields) => fields.iter().for_each(|(key, inner)| {
                self.add_text(key);
                self.add_value(inner);
            }),
            scalar => self.add_text(&scalar.to_string()),
        }
    }

    fn add_text(&mut self, text: &str) {
        let words =
            text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_')).filter(|word| !word.is_empty());
        self.0.extend(words.map(|word| word.replace('_', "").to_lowercase()));
    }
}
