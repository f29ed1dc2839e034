//! Reads the recordings: a file for each Istio release, with a line of JSON for each mesh.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use lzma_rust2::XzReader;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Folder, project};

/// One line of a file. It is parsed by its own test, so that a run of a few tests starts quickly.
pub struct Recording {
    pub dialect: String,
    line: String,
}

impl Recording {
    pub fn all_in(folder: &str) -> Vec<Self> {
        let folder = project("harness/tests/istiod/recordings").join(folder);
        let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        let recordings: Vec<_> = files.iter().flat_map(|file| Self::all_of_release(file)).collect();
        assert!(!recordings.is_empty(), "{} holds no recording", folder.display());
        recordings
    }

    fn all_of_release(file: &Path) -> Vec<Self> {
        let file_name = file.file_name().unwrap().to_string_lossy();
        let dialect = file_name.strip_suffix(".jsonl.xz").expect("a file is named DIALECT.jsonl.xz");
        let text = XzReader::new(BufReader::new(File::open(file).unwrap()), false);
        BufReader::new(text).lines().map(|line| Self { dialect: dialect.to_owned(), line: line.unwrap() }).collect()
    }

    pub fn name(&self) -> &str {
        let rest = self.line.strip_prefix(r#"{"name": ""#).expect("a line starts with the mesh's name");
        rest.split_once('"').unwrap().0
    }

    pub fn mesh(&self) -> Mesh {
        Mesh { dialect: self.dialect.clone(), ..serde_json::from_str(&self.line).unwrap() }
    }
}

#[derive(Deserialize)]
pub struct Mesh {
    #[serde(skip)]
    pub dialect: String,
    /// The exact release, such as 1.30.3.
    pub version: String,
    /// What the cluster accepted.
    resources: Vec<Value>,
    pub refused: Vec<Refusal>,
    pub proxies: Vec<Proxy>,
}

impl Mesh {
    /// A folder with the accepted resources in `mesh.json`.
    pub fn write(&self) -> Folder {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.resources});
        let folder = Folder::new();
        folder.write("mesh.json", format!("{list:#}"));
        folder
    }
}

/// A resource that the API server or istiod's webhook did not accept.
#[derive(Deserialize)]
pub struct Refusal {
    pub resource: Value,
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Proxy {
    pub name: String,
    pub namespace: String,
    pub kind: ProxyKind,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// As its agent wrote it.
    #[serde(default)]
    pub node: Value,
    /// What istiod served to it.
    pub config: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProxyKind {
    Sidecar,
    Router,
    Waypoint,
}

impl ProxyKind {
    /// The value of `--role`. `render` gives both sides of a sidecar, whichever is named.
    pub fn role(self) -> &'static str {
        match self {
            Self::Sidecar => "sidecar-inbound",
            Self::Router => "gateway",
            Self::Waypoint => "waypoint",
        }
    }
}
