//! The documents are held to the program: their commands and examples run, and each rule is exercised.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;
use crate::support::{BINARY, Done, Folder, project};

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

/// An example that is only a list of patches stands for an EnvoyFilter in the root namespace.
fn whole_file(example: &str) -> String {
    if !example.starts_with("- applyTo") {
        return example.to_owned();
    }
    let patches = example.replace('\n', "\n  ");
    format!(
        "apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {{name: example, namespace: istio-system}}
spec:
  configPatches:
  {patches}"
    )
}

#[test]
fn each_example_gives_its_finding() {
    let (document, fence) =
        (read("docs/findings.md"), Regex::new(r"(?ms)^```yaml (lint|run)([^\n]*)\n(.*?)^```").unwrap());
    for (heading, body) in sections(&document) {
        let examples: Vec<_> = fence.captures_iter(body).map(|example| example.extract().1).collect();
        let [[command, flags, example]] = examples[..] else { panic!("{heading} needs exactly one example") };
        let arguments = format!("{command} example.yaml --format json {flags}");
        let done = Folder::new().write("example.yaml", whole_file(example)).run(&arguments);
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

/// Each id under a scenario's `rules`, with the line of that list.
fn citations() -> Vec<(String, String)> {
    let mut cited = Vec::new();
    for entry in walkdir::WalkDir::new(project("scenarios")) {
        let path = entry.unwrap().into_path();
        // Folders and files of several manifests cite nothing.
        let content = std::fs::read_to_string(&path).unwrap_or_default();
        let scenario: Value = serde_saphyr::from_str(&content).unwrap_or_default();
        for id in scenario.get("rules").into_iter().flat_map(list) {
            cited.push((text(id).to_owned(), format!("{}:{}", path.display(), line_of(&content, "rules:"))));
        }
    }
    cited
}

fn cited_by_scenarios() -> BTreeSet<String> {
    citations().into_iter().map(|(id, _)| id).collect()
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
    let rules = rules_of(0..=9);
    let unknown = citations().into_iter().filter(|(id, _)| !rules.contains(id));
    let faults: Vec<_> = unknown.map(|(id, at)| format!("{at}: docs/ordering.md has no rule {id}")).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_surprise_is_a_scenario() {
    let surprises: BTreeSet<_> = (1..=28).map(|number| format!("X{number}")).collect();
    assert_eq!(&surprises - &cited_by_scenarios(), BTreeSet::new());
}

/// A `$` line of a `console` block, and the output that the page shows for it.
struct Shown {
    command: String,
    output: Vec<String>,
}

impl Shown {
    fn all_in(page: &str) -> Vec<Self> {
        let mut all = Vec::new();
        for block in Regex::new(r"(?ms)^```console\n(.*?)^```").unwrap().captures_iter(&read(page)) {
            for line in block[1].lines() {
                match line.strip_prefix("$ ") {
                    Some(command) => all.push(Self { command: command.to_owned(), output: Vec::new() }),
                    None => all.last_mut().unwrap().output.push(line.to_owned()),
                }
            }
        }
        all
    }

    /// A line of `…` stands for any lines, and a duration for any other.
    fn pattern(&self) -> Regex {
        let duration = Regex::new(r" in \d+\\\.\ds$").unwrap();
        let mut pattern = String::new();
        for line in &self.output {
            if line == "…" {
                pattern.push_str(r"(?:.*\n)*");
            } else {
                pattern.push_str(&duration.replace(&regex::escape(line), r" in \S+"));
                pattern.push('\n');
            }
        }
        Regex::new(&format!("^{pattern}$")).unwrap()
    }
}

/// Runs each command of a page in a shell, and compares both of its outputs with what the page shows.
fn follow(page: &str, folder: &Path) {
    let commands = Shown::all_in(page);
    assert!(!commands.is_empty(), "{page} shows no command");
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut last_status = 0;
    for shown in commands {
        // The subshell sets `$?` to what the command before left.
        let script = format!("exec 2>&1; (exit {last_status}); {}", shown.command);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).current_dir(folder).env("PATH", &path).env("NO_COLOR", "1");
        let done = Done::from(shell.env_remove("CHAINPROOF_ENVOY_VERSION").output().unwrap());
        assert!(shown.pattern().is_match(&done.stdout), "{page}: `{}` printed\n{}", shown.command, done.stdout);
        last_status = done.status.unwrap();
    }
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let folder = Folder::new();
    for entry in std::fs::read_dir(project("examples/tutorial/k8s")).unwrap() {
        let entry = entry.unwrap();
        folder.write(&format!("k8s/{}", entry.file_name().display()), std::fs::read(entry.path()).unwrap());
    }
    follow("docs/tutorial.md", &folder.path(""));
}

#[rstest]
#[case::readme("README.md")]
#[case::mixed_ordering("docs/mixed-ordering.md")]
#[case::paths("docs/paths.md")]
#[case::commands("docs/commands.md")]
fn a_page_shows_what_its_commands_print(#[case] page: &str) {
    follow(page, &project(""));
}

/// The names of a report's fields, at any depth.
fn field_names(value: &Value) -> BTreeSet<&str> {
    const KEYED_BY_THE_USER: [&str; 6] = ["labels", "metadata", "request", "from", "to", "value"];
    match value {
        Value::Array(items) => items.iter().flat_map(field_names).collect(),
        Value::Object(fields) => {
            let ours = fields.iter().filter(|(name, _)| !KEYED_BY_THE_USER.contains(&name.as_str()));
            ours.flat_map(|(_, value)| field_names(value)).chain(fields.keys().map(String::as_str)).collect()
        }
        _ => BTreeSet::new(),
    }
}

#[rstest]
#[case::explain("explain scenarios/mixed-sort/rag-mcp.manifests.yaml --why jwt-auth quota --observe", &["lint", "Traces"])]
#[case::send("send examples/mesh --client outside https://shop.example.com/cart --method POST", &["Traces"])]
#[case::lint("lint examples/tutorial/k8s --observe", &[])]
#[case::proxies("proxies examples/gate/before", &[])]
#[case::diff("diff examples/gate/before --against examples/gate/after --observe", &[])]
#[case::routes("routes examples/higress/k8s/routes.yaml examples/higress/k8s/transformer.yaml", &["explain"])]
#[case::run("run scenarios/mixed-sort/rag-mcp.yaml", &["explain", "lint", "Traces"])]
fn each_json_field_is_documented(#[case] arguments: &str, #[case] sections_referred_to: &[&str]) {
    let command = arguments.split(' ').next().unwrap();
    let document = read("docs/json.md");
    let mut documented = BTreeSet::new();
    for (heading, body) in sections(&document) {
        if heading == command || sections_referred_to.contains(&heading) {
            let code_spans = body.split('`').skip(1).step_by(2);
            documented.extend(code_spans.flat_map(|span| span.split(|c: char| !c.is_alphanumeric() && c != '_')));
        }
    }

    let output = Folder::new().command(&format!("{arguments} --format json")).current_dir(project("")).output();
    let report = Done::from(output.unwrap()).json();
    assert_eq!(&field_names(&report) - &documented, BTreeSet::new());
}

/// The fragments by which GitHub links to a page's headings.
fn fragments(page: &Path) -> Vec<String> {
    let content = std::fs::read_to_string(page).unwrap();
    let headings = content.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    headings.map(|(_, title)| title.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut pages: Vec<PathBuf> = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(project).into();
    pages.extend(std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path()));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));

    // A target with a colon is a URL.
    let link = Regex::new(r"\]\(([^:#)]*)#?([^:)]*)\)").unwrap();
    let code = Regex::new(r"`[^`\n]*`").unwrap();
    let mut broken = Vec::new();
    for page in pages {
        let content = std::fs::read_to_string(&page).unwrap();
        for found in link.captures_iter(&code.replace_all(&content, "")) {
            let (whole, [file, fragment]) = found.extract();
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(fragment.is_empty() || fragments(&target).contains(&fragment.to_owned())) {
                broken.push(format!("{}: {whole}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
