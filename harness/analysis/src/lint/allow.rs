//! The annotation with which a resource silences findings.

use std::collections::HashMap;

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Allowed, Code, Finding};

use crate::file_id::FileId;

/// Lists the finding codes that a resource has on purpose, separated by commas.
const ALLOW_ANNOTATION: &str = "chainproof/allow";

/// Drops the findings that the annotation of their resource allows, and adds one for each code that is unknown.
pub fn silence(mesh: &Mesh, findings: &mut Vec<Finding>) {
    let mut allowed_lines: HashMap<_, Vec<_>> = HashMap::new();
    let mut unknown_codes = Vec::new();
    for meta in &mesh.resources {
        let Some(list) = meta.manifest.annotations.get(ALLOW_ANNOTATION) else { continue };
        let file = FileId::of(&meta.locate(""));
        for name in list.split([',', ' ', '\n']).filter(|name| !name.is_empty()) {
            match name.parse::<Allowed>() {
                Ok(code) => allowed_lines.entry((file, code)).or_default().push(meta.document().span()),
                Err(cause) => {
                    let at = meta.locate("/metadata/annotations/chainproof~1allow");
                    unknown_codes.push(Code::ValidationWarning.at(at, cause).help("correct the code"));
                }
            }
        }
    }
    findings.retain(|finding| {
        let at = finding.at.in_resource();
        let file = FileId::of(at);
        let mut spans = finding.allowed_by().filter_map(|name| allowed_lines.get(&(file, name))).flatten();
        !spans.any(|span| span.contains(&at.line))
    });
    findings.extend(unknown_codes);
}
