//! Secrets bear on a plan only where Higress takes a value from one (H56). So only those join the input's manifests.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_xds::proto::texts_within;

use crate::{Kind, Manifest};

#[derive(Clone, Default)]
pub struct WaitingSecrets {
    /// Every word of the texts that refer to a Secret.
    mentioned: HashSet<String>,
    by_name: HashMap<String, Vec<Arc<Manifest>>>,
}

impl WaitingSecrets {
    /// The manifests that join the input with this one, which is among them unless it is a Secret that has to wait.
    pub fn let_in(&mut self, manifest: Arc<Manifest>) -> Vec<Arc<Manifest>> {
        if manifest.kind == Kind::Secret && !self.mentioned.contains(&manifest.name) {
            self.by_name.entry(manifest.name.clone()).or_default().push(manifest);
            return Vec::new();
        }
        let mut joining = Vec::new();
        if manifest.may_name_secrets() {
            texts_within(manifest.document.value(), &mut |text| {
                if text.contains("${secret.") || text.to_ascii_lowercase().contains("passwordsecret") {
                    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-') {
                        joining.extend(self.by_name.remove(word).into_iter().flatten());
                        self.mentioned.insert(word.to_owned());
                    }
                }
            });
        }
        joining.push(manifest);
        joining
    }
}
