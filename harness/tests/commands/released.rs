//! A sample of the scenarios and goldens of release 0.1.0, kept as that release wrote them.

use serde_json::Value;

use crate::support::{Folder, project};

/// A copy, with each file's text passed through `edit`, which is also given its name.
fn released(edit: impl Fn(&str, String) -> String) -> Folder {
    let folder = Folder::new();
    for part in ["scenarios", "golden"] {
        for file in std::fs::read_dir(project("harness/tests/released").join(part)).unwrap() {
            let path = file.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            folder.write(&format!("{part}/{name}"), edit(name, std::fs::read_to_string(&path).unwrap()));
        }
    }
    folder
}

#[test]
fn they_open_and_only_the_goldens_of_higress_differ() {
    let report = released(|_, text| text).run("run --format json").exits(1).json();
    let results = report["results"].as_array().unwrap();
    assert_eq!(results.len(), 10);
    for result in results {
        if result["dialect"].as_str().unwrap().starts_with("istio-") {
            assert_eq!(result["outcome"], Value::from("pass"), "{result}");
        } else {
            assert!(result["detail"].as_str().unwrap().contains("differs from the golden"), "{result}");
        }
    }
}

/// That release planned Higress with a filter that its chart turns off (B5).
#[test]
fn they_pass_once_higress_has_no_metadata_exchange() {
    let correct = |name: &str, text: String| {
        let is_of_higress = name.contains("@higress") || name.contains("@proposal");
        if is_of_higress { text.replace("istio.metadata_exchange, ", "") } else { text }
    };
    released(correct).run("run").exits(0).says("10 passed");
}
