//! The YAML files in configs/, which are a part of the binary.

use chainproof_source::{SourceFile, parse_own};
use serde::de::DeserializeOwned;

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> T {
    let documents = parse_own(&SourceFile::new("", text));
    documents.ok().and_then(|documents| documents.first()?.read("").ok()).expect("the embedded files are well formed")
}
