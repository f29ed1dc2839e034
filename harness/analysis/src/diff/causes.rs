//! Finds the edited line behind a change.
//!
//! The planner does not record where each field comes from. Of the edits that can reach the proxy, this picks the one
//! that made the changed filter, or else the one that shares the rarest words with the change.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::Proxy;
use chainproof_planner::config::{Filter, Source};
use chainproof_resources::names::{EXT_AUTHZ, JWT_AUTHN};
use chainproof_resources::{Kind, Meta, ResourceId};
use chainproof_source::Location;
use chainproof_xds::compare::{Object, edited_fields};
use chainproof_xds::proto::text;
use itertools::Itertools;
use serde_json::Value;

use super::change::{Cause, Version, What};
use super::edits::{Edit, Edits};
use super::old_and_new::OldAndNew;
use super::words::Words;

/// A word that more edited fields than this share tells nothing, and would make the search quadratic.
const COMMON: usize = 32;
/// What an edit scores for having made the filter. It is more than any words can add up to in practice.
const MADE_THE_FILTER: f64 = 1000.0;
/// What it scores for being of the kind that made the filter. It is less than one word that only this field shares.
const SAME_KIND: f64 = 0.9;
/// What a field scores for being the first edited one of the patch or the resource that made the filter.
const FIRST_OF_MAKER: f64 = 0.5;

/// How likely an edited field is to be the cause. The greater is the likelier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    kind_fits: bool,
    /// In whole thousandths, so that the order in which the words were added up cannot decide.
    score: u64,
}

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
    by_owner: HashMap<(ResourceId, Option<usize>), usize>,
    first_of_edit: Vec<usize>,
}

impl<'a> Causes<'a> {
    pub fn index(edits: &'a Edits) -> Self {
        let mut causes = Self {
            edits,
            fields: Vec::new(),
            by_word: HashMap::new(),
            by_owner: HashMap::new(),
            first_of_edit: Vec::new(),
        };
        for (index, edit) in edits.all.iter().enumerate() {
            causes.first_of_edit.push(causes.fields.len());
            for (field, words) in fields_of(index, edit) {
                let at = causes.fields.len();
                for word in words.into_set() {
                    causes.by_word.entry(word).or_default().push(at);
                }
                for patch in [None, field.patch] {
                    causes.by_owner.entry((edit.latest.id(), patch)).or_insert(at);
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
    pub fn suspects(&self, proxies: OldAndNew<&Proxy>) -> Vec<usize> {
        proxies.each().flat_map(|proxy| self.edits.reaching(proxy).take(COMMON)).sorted().dedup().collect()
    }

    /// `None` if no edit reaches the proxy, or if several do and nothing speaks for one of them.
    pub fn find(&self, clue: &Clue, proxies: OldAndNew<&Proxy>, suspects: &[usize]) -> Option<Cause> {
        let maker = clue.filter.and_then(|filter| self.maker_of(&filter.origin.source));
        let mut scores = self.word_scores(clue, suspects);
        if let Some(field) = maker {
            *scores.entry(field).or_default() += FIRST_OF_MAKER;
        }
        let mut ranked = Vec::new();
        for (index, mut score) in scores {
            let field = &self.fields[index];
            let edit = &self.edits.all[field.edit];
            if !proxies.each().any(|proxy| edit.reaches(proxy)) {
                continue;
            }
            if clue.has_one_source() && maker.is_some_and(|maker| self.fields[maker].edit == field.edit) {
                score += MADE_THE_FILTER;
            } else if clue.source_kind() == Some(edit.latest.kind) {
                score += SAME_KIND;
            }
            let score = (score * 1000.0).round() as u64;
            ranked.push((Likelihood { kind_fits: clue.fits(edit.latest.kind), score }, field));
        }
        let likeliest = ranked.into_iter().max_set_by_key(|(likelihood, _)| *likelihood);
        let (likelihood, best) = likeliest.first()?;
        let has_rival = likeliest.iter().any(|(_, field)| field.edit != best.edit);
        if has_rival && likelihood.score == 0 { None } else { Some(best.cause.clone()) }
    }

    /// By field. Each word of the change is worth 1, shared among the fields that have it.
    fn word_scores(&self, clue: &Clue, suspects: &[usize]) -> BTreeMap<usize, f64> {
        let mut scores: BTreeMap<_, _> = suspects.iter().map(|&edit| (self.first_of_edit[edit], 0.0)).collect();
        for fields in clue.words().into_set().iter().filter_map(|word| self.by_word.get(word)) {
            for &field in fields {
                *scores.entry(field).or_default() += 1.0 / fields.len() as f64;
            }
        }
        scores
    }

    /// The first edited field of the patch, or else of the resource, that made a filter.
    fn maker_of(&self, source: &Source) -> Option<usize> {
        let resource = source.resource()?;
        let patch = if let Source::Patch(patch) = source { Some(patch.index) } else { None };
        self.by_owner.get(&(resource.id(), patch)).or_else(|| self.by_owner.get(&(resource.id(), None))).copied()
    }

    /// The first edited line of each mesh resource that is not among these causes.
    pub fn untraced<'c>(&self, found: impl Iterator<Item = &'c Cause>) -> Vec<Cause> {
        let traced: HashSet<_> = found.map(|cause| &cause.resource).collect();
        let for_mesh = self.edits.all.iter().positions(|edit| is_mesh_resource(&edit.latest));
        for_mesh.map(|edit| self.of_edit(edit)).filter(|cause| !traced.contains(&cause.resource)).cloned().collect()
    }
}

/// Workloads and their like are not, since most edits to them are not meant for the mesh.
fn is_mesh_resource(meta: &Meta) -> bool {
    let api_version = text(&meta.document().value()["apiVersion"]);
    meta.kind == Kind::Ingress
        || ["istio.io/", "higress.io/", "gateway.networking"].iter().any(|group| api_version.contains(group))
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
            What::Moved { was_after, after, .. } => {
                for neighbour in was_after.iter().chain(after) {
                    words.add_text(neighbour);
                }
            }
            _ => {
                if let Some(filter) = self.filter {
                    words.add_value(filter.config());
                }
            }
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
    fn fits(&self, kind: Kind) -> bool {
        let name = self.what.name();
        let is_plugin = self.filter.is_some_and(|filter| matches!(filter.origin.source, Source::Plugin(_)));
        let is_move = matches!(self.what, What::Moved { .. });
        let is_inserted = self.filter.is_some_and(|filter| matches!(filter.origin.source, Source::Patch(_)));
        match kind {
            Kind::AuthorizationPolicy => (!is_move && (name.ends_with(".rbac") || name == EXT_AUTHZ)) || is_inserted,
            Kind::RequestAuthentication => (!is_move && name == JWT_AUTHN) || is_inserted,
            Kind::WasmPlugin | Kind::HigressPlugin | Kind::TrafficExtension => is_plugin || is_inserted || is_move,
            Kind::DestinationRule => self.object != Object::Filter || name.ends_with(".tcp_proxy"),
            Kind::BackendTlsPolicy => self.object != Object::Filter,
            _ => true,
        }
    }
}

/// Each edited field of a resource. There is always at least one.
fn fields_of(index: usize, edit: &Edit) -> Vec<(EditedField, Words)> {
    let field = |meta: &Arc<Meta>, pointer: &str, at: Location| {
        let is_new = edit.new.as_ref().is_some_and(|new| Arc::ptr_eq(new, meta));
        let cause = Cause::in_resource(meta, &at).edited(edit.verb(), if is_new { Version::New } else { Version::Old });
        let patch = pointer.strip_prefix("/spec/configPatches/").and_then(|rest| rest.split('/').next()?.parse().ok());
        (EditedField { edit: index, cause, patch }, Words::around(meta, pointer))
    };
    let mut fields = Vec::new();
    if let (Some(old), Some(new)) = (&edit.old, &edit.new) {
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
