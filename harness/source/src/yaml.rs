//! YAML text to documents, within the stated limits.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::options::NonFiniteFloatPolicy;

use crate::error::{Cause, Error, Result};
use crate::node::{self, Scalars};
use crate::{Document, Location, SourceFile, json, limits, syntax};

/// The file's documents as kubectl reads them, without the empty ones.
pub fn parse(file: &Arc<SourceFile>) -> Result<Vec<Document>> {
    parse_with(file, Scalars::Yaml11)
}

/// The documents of a file of chainproof's own. There `no` is a word and a repeated key an error, but the manifests
/// inside it are read as by [`parse`].
pub fn parse_own(file: &Arc<SourceFile>) -> Result<Vec<Document>> {
    let mut documents = parse_with(file, Scalars::Yaml12)?;
    for own in &documents {
        if let Some(repeat) = own.repeated_keys().first().filter(|_| own.value.get("apiVersion").is_none()) {
            let cause = format!("`{}` is also on line {}", repeat.key, repeat.earlier_line);
            return Err(Error::input(repeat.at.clone(), Cause::Syntax(cause)));
        }
    }
    if may_read_two_ways(&file.text) {
        for (own, for_kubectl) in documents.iter_mut().zip(parse(file)?) {
            take_manifests(&mut own.value, for_kubectl.value);
        }
    }
    Ok(documents)
}

/// Whether any word, be it only in a comment, could be a scalar on which YAML 1.1 and 1.2 differ.
fn may_read_two_ways(text: &str) -> bool {
    const BOOLEANS: [&str; 8] = ["y", "n", "yes", "no", "on", "off", "true", "false"];
    let is_doubtful = |word: &str| match word.trim_start_matches(['+', '-']).as_bytes() {
        b"true" | b"false" | b"0" => false,
        [b'1'..=b'9', rest @ ..] => rest.len() > 17 || rest.iter().any(|byte| b"._eE".contains(byte)),
        [b'0' | b'.' | b'!', ..] => true,
        _ => BOOLEANS.iter().any(|boolean| word.eq_ignore_ascii_case(boolean)),
    };
    let is_boundary = |c: char| c.is_whitespace() || matches!(c, ',' | ':' | '[' | ']' | '{' | '}' | '\u{feff}');
    text.split(is_boundary).any(is_doubtful)
}

fn take_manifests(own: &mut Value, for_kubectl: Value) {
    match (own, for_kubectl) {
        (own, manifest) if manifest.get("apiVersion").is_some() => *own = manifest,
        (Value::Array(own), Value::Array(items)) => own.iter_mut().zip(items).for_each(|(a, b)| take_manifests(a, b)),
        (Value::Object(own), Value::Object(map)) => {
            own.values_mut().zip(map.into_values()).for_each(|(a, b)| take_manifests(a, b));
        }
        _ => {}
    }
}

fn parse_with(file: &Arc<SourceFile>, scalars: Scalars) -> Result<Vec<Document>> {
    check_count(file, b",\n", limits::NODES)?;
    if let Some(documents) = json::parse(file) {
        return Ok(documents);
    }
    // kubectl reads each document by itself, so files that were joined may each have a byte order mark.
    let text = match file.text.contains("\n\u{feff}") {
        true => Cow::Owned(file.text.replace("\n\u{feff}", "\n")),
        false => Cow::Borrowed(&file.text),
    };
    let mut read = node::read(&text, options(scalars), scalars, false);
    if read.as_ref().is_err_and(|failure| matches!(*failure.error, serde_saphyr::Error::NonFiniteFloat { .. })) {
        // A commit such as 8e41234 is too large for a number, and so is text. Finding its spelling takes longer.
        let mut options = options(scalars);
        options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
        read = node::read(&text, options, scalars, true);
    }
    let nodes = read.map_err(|failure| syntax::explain(file, &failure.error, failure.expanded_bytes))?;
    let documents = nodes.into_iter().filter(|(value, _)| !value.is_null());
    Ok(documents.map(|(value, lines)| Document { value, lines, file: file.clone() }).collect())
}

/// Refuses a file with more `separators` than it may have values, long before a parser would have counted them.
pub fn check_count(file: &SourceFile, separators: &[u8], limit: usize) -> Result<()> {
    if file.text.len() <= limit || file.text.bytes().filter(|byte| separators.contains(byte)).count() <= limit {
        return Ok(());
    }
    let cause = Cause::Limit { what: "the number of values".to_owned(), limit: limit.to_string() };
    Err(Error::input(Location::new(&SourceFile::new(&file.name, ""), 1), cause))
}

pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML, should the writer ever refuse a value.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

fn options(scalars: Scalars) -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = limits::NESTING;
    budget.max_nodes = limits::NODES;
    budget.max_events = usize::MAX;
    budget.max_documents = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_anchors = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.max_total_scalar_bytes = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = limits::ALIAS_EVENTS;
    options.strict_booleans = scalars == Scalars::Yaml12;
    options.legacy_octal_numbers = scalars == Scalars::Yaml11;
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::PassThrough;
    options.emit_comments = false;
    options.with_snippet = false;
    options
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn documents(text: &str) -> Vec<Document> {
        parse(&SourceFile::new("f", text)).unwrap()
    }

    fn values(text: &str) -> Value {
        documents(text).into_iter().map(|document| document.value).collect()
    }

    #[test]
    fn scalars_are_those_that_kubectl_sends() {
        let cases = [
            ("[no, On, y, 'no', NO]", json!([false, true, true, "no", false])),
            ("[0755, '0755', 0x1f, 1_000, 1.0, 1.5]", json!([493, "0755", 31, 1000, 1, 1.5])),
            ("{commit: 8e41234, all: [é, 12e9999]}", json!({"commit": "8e41234", "all": ["é", "12e9999"]})),
            ("{on: 1, 'off': 2, 80: 3}", json!({"true": 1, "off": 2, "80": 3})),
            ("[100000000000000000000]", json!([1e20])),
            ("at: 2031-01-02", json!({"at": "2031-01-02"})),
        ];
        for (text, expected) in cases {
            assert_eq!(values(text)[0], expected, "{text}");
        }
    }

    #[test]
    fn the_later_of_a_repeated_key_wins_and_both_lines_are_kept() {
        for text in ["a: 1\nb: [2]\na: {c: 3}", "{\"a\": 1,\n\"b\": [2],\n\"a\": {\"c\": 3}}"] {
            let document = &documents(text)[0];
            assert_eq!(document.value, json!({"a": {"c": 3}, "b": [2]}));
            let repeat = &document.repeated_keys()[0];
            assert_eq!((repeat.key.as_str(), repeat.earlier_line, repeat.at.line), ("a", 1, 3));
            assert_eq!(document.locate("/b/0").line, 2);
        }
    }

    #[test]
    fn json_values_may_follow_each_other_and_keep_their_lines() {
        let read = documents("{\"a\": \"\\\"}\\ud83d\\ude00\"}{\n \"b\": [\n  -1.5e3,\n  {\"c\": null}\n ]\n}\n");
        assert_eq!(read[0].value, json!({"a": "\"}😀"}));
        assert_eq!(["", "/b", "/b/0", "/b/1/c"].map(|pointer| read[1].locate(pointer).line), [1, 2, 3, 4]);
    }

    #[test]
    fn each_document_may_have_a_byte_order_mark() {
        assert_eq!(values("a: 1\n---\n\u{feff}# b\nb: 2\n"), json!([{"a": 1}, {"b": 2}]));
    }

    #[test]
    fn only_an_objects_own_managed_fields_are_dropped() {
        let object = "{metadata: {managedFields: [1]}, spec: {managedFields: 2, metadata: {managedFields: 3}}}";
        let expected = json!({"metadata": {}, "spec": {"managedFields": 2, "metadata": {"managedFields": 3}}});
        assert_eq!(values(&format!("{object}\n---\nitems: [{object}]")), json!([expected, {"items": [expected]}]));
    }

    #[test]
    fn a_scenarios_manifest_is_read_as_kubectl_reads_it_whatever_its_scalars() {
        let scalars = "y N yes No ON off True FALSE true 0 7 -7 0755 -010 +01 0o17 0x1f 1_000 1.0 -2. .0 1e3 1.5 \
                       100000000000000000000 ~ word 'no' 5s";
        for scalar in scalars.split(' ').chain(["!!float 1", "!!bool 'yes'", "&a on"]) {
            for field in ["a: X", "a: [X]", "a: {b: X,c: 1}", "a:\n- X # b", "X: 1", "a: {\"b\":X}"] {
                let file = SourceFile::new("f", format!("apiVersion: v1\n{}", field.replace('X', scalar)));
                if let Ok(own) = parse_own(&file) {
                    assert_eq!(own[0].value, parse(&file).unwrap()[0].value, "{}", file.text);
                }
            }
        }
        assert!(!may_read_two_ways("- {name: auth-1, port: 8080, url: 'oci://example.com/a:1', mirror: true}"));
    }

    #[test]
    fn a_scenario_has_words_where_its_manifests_have_booleans() {
        let read = |text| parse_own(&SourceFile::new("f", text)).map(|mut documents| documents.remove(0).value);
        let expected = json!({"order": ["n"], "resources": [{"apiVersion": "v1", "data": false}]});
        assert_eq!(read("order: [n]\nresources: [{apiVersion: v1, data: no}]").unwrap(), expected);
        assert_eq!(read("order: [a]\norder: [b]").unwrap_err().to_string(), "f:2: `order` is also on line 1");
    }
}
