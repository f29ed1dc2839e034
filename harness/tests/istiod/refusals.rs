//! What a real cluster refused, `lint` must report.

use libtest_mimic::Failed;

use crate::recording::Mesh;
use crate::support::Folder;

/// The findings which say that a resource will have no effect as it is written.
const OBJECTIONS: [&str; 3] = ["invalid-resource", "unknown-field", "resource-ignored"];

pub fn check(mesh: &Mesh) -> Result<(), Failed> {
    for refusal in &mesh.refused {
        let resource = format!("{:#}", refusal.resource);
        let command = format!("lint refused.json --dialect {} --format json", mesh.dialect);
        let report = Folder::new().write("refused.json", &resource).run(&command).json();
        let findings = report["findings"].as_array().unwrap();
        if !findings.iter().any(|finding| OBJECTIONS.iter().any(|code| finding["code"] == *code)) {
            return Err(format!("`lint` accepts\n{resource}\nbut the cluster said: {}", refusal.reason).into());
        }
    }
    Ok(())
}
