//! Builds an image from the pinned binary, with no registry.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::LIBRARIES_OF_MODULES;
use super::{Breakdown, RunDir, Version, container, fetch};
use crate::archive::{self, Content};
use crate::docker;
use crate::progress::say;

const DOCKERFILE: &str = include_str!("../configs/Dockerfile");

/// Gives the image's name. `with_harness` names an image that holds this binary too, and such a one is always rebuilt.
pub async fn build_local(version: Version, run_dir: &RunDir, with_harness: Option<&str>) -> Result<String, Breakdown> {
    let name = with_harness.map_or_else(|| format!("chainproof-envoy:{version}"), str::to_owned);
    if docker::has_image(&name).await? && with_harness.is_none() {
        return Ok(name);
    }
    let mut programs = vec![(container::BINARY, fetch::binary(version, run_dir).await?)];
    if with_harness.is_some() {
        let harness = std::env::current_exe().map_err(Breakdown::system("find this binary"))?;
        programs.push(("/usr/local/bin/chainproof", harness));
    }
    say(&format!("Building the image {name}"));
    let context = context(programs).map_err(Breakdown::system("pack the image, which needs Linux and ldd"))?;
    docker::build(&name, context).await?;
    Ok(name)
}

/// A tar of the programs, each under its path in the image, and of the libraries that they load.
fn context(programs: Vec<(&str, PathBuf)>) -> io::Result<Vec<u8>> {
    let under_root = |path: &str| Path::new("root").join(path.trim_start_matches('/'));
    let mut files = BTreeMap::from([("Dockerfile".into(), Content::Text(DOCKERFILE))]);
    for (inside, program) in programs {
        let listing = Command::new("ldd").arg(&program).env("LD_PRELOAD", LIBRARIES_OF_MODULES).output()?.stdout;
        for library in String::from_utf8_lossy(&listing).split_whitespace().filter(|word| word.starts_with('/')) {
            files.insert(under_root(library), Content::File(library.into()));
        }
        files.insert(under_root(inside), Content::File(program));
    }
    archive::pack(files)
}
