//! The documents are held to the program: each finding has a working example, and each rule is exercised.

use std::collections::BTreeSet;

use regex::Regex;

use crate::fixtures::*;
use crate::support::{Folder, project};

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

/// Each heading of the second level, with the text below it.
fn sections(document: &str) -> Vec<(&str, &str)> {
    document.split("\n## ").skip(1).map(|section| section.split_once('\n').unwrap()).collect()
}

#[test]
fn each_finding_code_has_one_section() {
    let (schema, document) = (Folder::new().run("schema").json(), read("docs/findings.md"));
    let mut codes: Vec<_> = list(&schema["$defs"]["FindingCode"]["enum"]).iter().map(text).collect();
    let mut headings: Vec<_> = sections(&document).into_iter().map(|(heading, _)| heading.trim_matches('`')).collect();
    codes.sort_unstable();
    headings.sort_unstable();
    assert_eq!(headings, codes);
}

#[test]
fn each_example_gives_its_finding() {
    let (document, fence) =
        (read("docs/findings.md"), Regex::new(r"(?ms)^```yaml (lint|run)([^\n]*)\n(.*?)^```").unwrap());
    for (heading, body) in sections(&document) {
        let examples: Vec<_> = fence.captures_iter(body).map(|example| example.extract().1).collect();
        let [[command, flags, example]] = examples[..] else { panic!("{heading} needs exactly one example") };
        let done =
            Folder::new().write("example.yaml", example).run(&format!("{command} example.yaml --format json {flags}"));
        assert!(done.status == Some(0) || (command, done.status) == ("lint", Some(1)), "{heading}: {done:?}");
        let report = done.json();
        let findings = if command == "run" { &report["results"][0]["findings"] } else { &report["findings"] };
        assert!(column(findings, "code").contains(&heading.trim_matches('`')), "{heading}: {findings:#}");
    }
}

/// The ids that the numbered sections define, as a list item or as a table row.
fn rules_of(numbers: std::ops::RangeInclusive<u32>) -> BTreeSet<String> {
    let (document, definition) = (read("docs/ordering.md"), Regex::new(r"(?m)^(?:- \*\*|\| )([A-Z]+\d+)\b").unwrap());
    let is_wanted = |heading: &str| heading.split('.').next().unwrap().parse().is_ok_and(|n| numbers.contains(&n));
    let bodies = sections(&document).into_iter().filter(|(heading, _)| is_wanted(heading));
    bodies.flat_map(|(_, body)| definition.captures_iter(body).map(|found| found[1].to_owned())).collect()
}

fn cited_by_scenarios() -> BTreeSet<String> {
    let mut cited = BTreeSet::new();
    for entry in walkdir::WalkDir::new(project("scenarios")) {
        // Folders and files of several manifests cite nothing.
        let content = std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        let scenario: serde_json::Value = serde_saphyr::from_str(&content).unwrap_or_default();
        cited.extend(scenario.get("rules").into_iter().flat_map(list).map(|id| text(id).to_owned()));
    }
    cited
}

#[test]
fn every_rule_is_cited_by_a_scenario() {
    // A rule with a prefix of two letters says how config is translated, and has a table test beside its code.
    let mut rules = rules_of(1..=7);
    rules.retain(|id| id[1..].starts_with(|c: char| c.is_ascii_digit()));
    assert!(["S1", "B25", "P31", "Q12"].iter().all(|id| rules.contains(*id)), "the layout has changed: {rules:?}");
    assert_eq!(&rules - &cited_by_scenarios(), BTreeSet::new());
}

#[test]
fn every_rule_that_a_scenario_cites_exists() {
    assert_eq!(&cited_by_scenarios() - &rules_of(0..=9), BTreeSet::new());
}

#[test]
fn each_surprise_is_a_scenario() {
    let surprises: BTreeSet<_> = (1..=28).map(|number| format!("X{number}")).collect();
    assert_eq!(&surprises - &cited_by_scenarios(), BTreeSet::new());
}
