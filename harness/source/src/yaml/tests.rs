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
fn what_only_kubectl_reads_is_read_as_it_does() {
    let cases = [
        ("a: \"é\"# one\nb: ['#c']# two\nd: e#f", json!({"a": "é", "b": ["#c"], "d": "e#f"})),
        ("[é, 2001:db8::, it's:, ::]", json!(["é", "2001:db8::", "it's:", "::"])),
        ("{ip: 2001:db8::}", json!({"ip": "2001:db8::"})),
        ("[a: , 'b:]']", json!([{"a": null}, "b:]"])),
        ("a: b:]", json!({"a": "b:]"})),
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

#[test]
fn a_tag_decides_how_a_scalar_is_read() {
    let text = "[!!str 1, ! no, !!int '0x10', !!float 2.5, !!bool 'yes', !!null '', !!binary aGk=, !Ref 1, .inf, 089]";
    assert_eq!(values(text)[0], json!(["1", "no", 16, 2.5, true, null, "hi", 1, ".inf", "089"]));
}

#[test]
fn what_an_alias_repeats_is_on_its_line() {
    let document = &documents("a: &a {b: &b [1]}\nc: &c [*a, *b]\nd:\n- *c\n")[0];
    assert_eq!(document.value["d"], json!([[{"b": [1]}, [1]]]));
    assert_eq!(["/a/b/0", "/c/0/b/0", "/d/0/1/0"].map(|pointer| document.locate(pointer).line), [1, 2, 4]);
}

#[test]
fn a_maps_own_keys_win_over_merged_ones_and_an_earlier_merge_over_a_later() {
    let document = &documents("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {<<: [*a, *b], z: 3, '<<': 4}")[0];
    assert_eq!(document.value["c"].to_string(), r#"{"z":3,"<<":4,"x":1,"w":2}"#);
    assert!(document.repeated_keys().is_empty());
}

#[test]
fn each_refusal_has_its_line_and_cause() {
    let nested = |levels| format!("a: 1\nb: {}{}", "[".repeat(levels), "]".repeat(levels));
    let cases = [
        ("a: 1\nb: c: d", "f:2: mapping values are not allowed"),
        ("a: &x 1\n---\nb: *x", "f:3: alias references unknown anchor"),
        ("a: &x\n- *x", "f:2: nesting is past the limit of 100 levels"),
        (&nested(100), "f:2: nesting is past the limit of 100 levels"),
        ("a: 1\nb: {<<: 1}", "f:2: YAML merge value must be mapping"),
        ("a: !!map [1]", "f:1: unsupported tag `!!map`"),
        ("a: !!int x", "f:1: invalid integer"),
        ("a: 1\nb: {{ .Values.b }}", "f:2: this is an unrendered template"),
        ("a: 1\nb\u{ff1a}2\nc: 3", "This line has a full-width colon"),
    ];
    for (text, expected) in cases {
        let error = parse(&SourceFile::new("f", text)).err().unwrap().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
    assert_eq!(documents(&nested(99)).len(), 1);
}
