//! Saves the requests whose outcome an edit changes, each as a scenario for the new files.

use std::path::{Path, PathBuf};

use chainproof_analysis::diff::{Comparison, OldAndNew};
use chainproof_observe::Request;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::review::{Effect, PathChange, RequestChange, Review, is_split};
use chainproof_planner::config::Connection;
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

impl ExpectedSide {
    fn of<T>(self, sides: &OldAndNew<T>) -> &T {
        if self == Self::Before { &sides.old } else { &sides.new }
    }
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

/// The scenarios as they are written, one after another.
struct Batch<'a> {
    saver: &'a Saver<'a>,
    last_number: usize,
    saved: Saved,
}

impl Batch<'_> {
    /// `expectations` gives the rest of the scenario for the request as it can be written, if there is to be one.
    fn add(
        &mut self,
        setting: &Setting,
        request: &Request,
        expectations: impl FnOnce(&Request) -> Option<Value>,
    ) -> Result<()> {
        let Some(request) = setting.without_secrets(request) else {
            self.saved.withheld += 1;
            return Ok(());
        };
        let Some(expectations) = expectations(&request) else { return Ok(()) };
        let path = self.free_path();
        if self.saved.written == 0 {
            self.saved.has_placeholders = setting.has_placeholders();
        }
        let mut scenario = setting.written(&path, &(self.saver.describe)(&request));
        json_patch::merge(&mut scenario, &expectations);
        write_new(&path, to_yaml(&scenario).as_bytes())?;
        self.saved.written += 1;
        Ok(())
    }

    fn free_path(&mut self) -> PathBuf {
        loop {
            self.last_number += 1;
            let path = self.saver.folder.join(format!("request-{}.yaml", self.last_number));
            if path.symlink_metadata().is_err() {
                return path;
            }
        }
    }
}

impl Saver<'_> {
    /// Replaces no file.
    pub fn save(&self, comparison: &Comparison, review: &Review) -> Result<Saved> {
        std::fs::create_dir_all(self.folder).map_err(|error| Error::file(self.folder, error))?;
        let mut batch = Batch { saver: self, last_number: 0, saved: Saved::default() };
        let setting = |proxy, connection| Setting { files: self.files, subject: self.subject, proxy, connection };
        let any_proxy = self.subject.proxy();
        for change in &review.paths.changes {
            let setting = setting(&any_proxy, Connection::default());
            batch.add(&setting, &change.addressed(), |sent| Some(self.path_expectations(change, sent)))?;
        }
        for change in &review.changes {
            let setting = setting(&comparison.proxies[change.proxies[0]].latest, change.request.connection.clone());
            batch.add(&setting, &change.request, |sent| self.expectations(change, sent))?;
        }
        Ok(batch.saved)
    }

    /// The keys of a scenario that sends `sent` from the client that was tried. Such a scenario has no proxy.
    fn path_expectations(&self, change: &PathChange, sent: &Request) -> Value {
        let outcome = self.side.of(&change.outcomes);
        let mut url = change.url.clone();
        url.path = sent.path.clone();
        let mut request = json!({"client": change.clients[0], "url": url.to_string()});
        json_patch::merge(&mut request, &written_request(sent, &sent.connection));
        // The old server may have another name in the new files.
        let served_by = outcome.served_by.as_ref().filter(|_| change.effect == Effect::Changes);
        let mut expect = compact(json!({"status": outcome.at_turn.status, "served_by": served_by}));
        expect["reached"] = outcome.reached.into();
        json_patch::merge(&mut request, &json!({"path": null, "expect": expect}));
        let mut keys = with_stand_ins(&change.stand_ins, request);
        keys["proxy"] = Value::Null;
        keys
    }

    /// The keys of a scenario that sends `sent`, and expects what one side did. `None` if that had no listener.
    fn expectations(&self, change: &RequestChange, sent: &Request) -> Option<Value> {
        let seen = self.side.of(&change.seen).as_ref()?;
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
        Some(with_stand_ins(&change.stand_ins, request))
    }
}

fn with_stand_ins(names: &[String], request: Value) -> Value {
    let mut keys = json!({});
    if !names.is_empty() {
        keys["stand_ins"] = names.iter().map(|name| (name, json!({}))).collect();
    }
    keys["requests"] = json!([request]);
    keys
}
