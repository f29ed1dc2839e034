//! Saves the requests whose outcome an edit changes, each as a scenario for the new files.

use std::path::{Path, PathBuf};

use chainproof_analysis::diff::Comparison;
use chainproof_observe::Request;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::review::{RequestChange, Review, is_split};
use chainproof_source::{to_yaml, write_new};
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use crate::subject::Subject;
use crate::writing::{Setting, written_request};

/// Whose outcome a saved scenario expects.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ExpectedSide {
    Before,
    After,
}

pub struct Saver<'a> {
    pub folder: &'a Path,
    /// The new side, and the files that it came from.
    pub subject: &'a Subject,
    pub files: &'a [PathBuf],
    pub side: ExpectedSide,
    /// Gives a scenario its `description`.
    pub describe: fn(&Request) -> String,
}

#[derive(Default)]
pub struct Saved {
    pub written: usize,
    /// The requests that need a real secret.
    pub withheld: usize,
    /// Whether the scenarios' manifests differ from the input, by the secrets that were taken out.
    pub has_placeholders: bool,
}

impl Saver<'_> {
    /// Replaces no file.
    pub fn save(&self, comparison: &Comparison, review: &Review) -> Result<Saved> {
        std::fs::create_dir_all(self.folder).map_err(|error| Error::file(self.folder, error))?;
        let mut free_paths = (1..)
            .map(|number| self.folder.join(format!("request-{number}.yaml")))
            .filter(|path| path.symlink_metadata().is_err());
        let mut saved = Saved::default();
        for change in &review.changes {
            let setting = Setting {
                files: self.files,
                subject: self.subject,
                proxy: &comparison.proxies[change.proxies[0]].latest,
                connection: change.request.connection.clone(),
            };
            let Some(request) = setting.without_secrets(&change.request) else {
                saved.withheld += 1;
                continue;
            };
            let Some(expectations) = self.expectations(change, &request) else { continue };
            let Some(path) = free_paths.next() else { break };
            if saved.written == 0 {
                saved.has_placeholders = setting.has_placeholders();
            }
            let mut scenario = setting.written(&path, &(self.describe)(&request));
            json_patch::merge(&mut scenario, &expectations);
            write_new(&path, to_yaml(&scenario).as_bytes())?;
            saved.written += 1;
        }
        Ok(saved)
    }

    /// The keys of a scenario that sends `sent`, and expects what one side did. `None` if that had no listener.
    fn expectations(&self, change: &RequestChange, sent: &Request) -> Option<Value> {
        let [before, after] = &change.seen;
        let seen = match self.side {
            ExpectedSide::Before => before.as_ref()?,
            ExpectedSide::After => after.as_ref()?,
        };
        // The new files need not have the user's filter that answered before.
        let answered_by =
            seen.answered_by().filter(|name| self.side == ExpectedSide::After || name.starts_with("envoy."));
        let has_one_cluster = seen.split.is_none() && !is_split(&seen.cluster);
        let mut request = written_request(sent, &sent.connection);
        request["expect"] = compact(json!({
            "status": seen.status,
            "closed": seen.is_closed,
            "answered_by": answered_by,
            "route": seen.route,
            "cluster": has_one_cluster.then_some(&seen.cluster),
        }));
        let stand_ins: Value = change.stand_ins.iter().map(|name| (name, json!({}))).collect();
        Some(compact(json!({"stand_ins": (!change.stand_ins.is_empty()).then_some(stand_ins), "requests": [request]})))
    }
}
