//! Builds an image from the pinned binary, with no registry.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::TryStreamExt;
use testcontainers::bollard::body_full;
use testcontainers::bollard::query_parameters::BuildImageOptions;

use super::{Breakdown, RunDir, Version, container, fetch};

const DOCKERFILE: &str = include_str!("../configs/Dockerfile");
const BUILD_DEADLINE: Duration = Duration::from_secs(600);

/// Gives the image's name. With `with_harness` as its name, the image holds this binary too, and is always rebuilt.
pub async fn build_local(version: Version, run_dir: &RunDir, with_harness: Option<&str>) -> Result<String, Breakdown> {
    let docker = container::connect().await?;
    let name = with_harness.map_or_else(|| format!("chainproof-envoy:{version}"), str::to_owned);
    if with_harness.is_none() && container::has_image(&docker, &name).await {
        return Ok(name);
    }
    let mut programs = vec![(PathBuf::from(container::BINARY), fetch::binary(version, run_dir).await?)];
    if with_harness.is_some() {
        programs.push((
            "/usr/local/bin/chainproof".into(),
            std::env::current_exe().map_err(Breakdown::system("find this binary"))?,
        ));
    }
    eprintln!("Building the image {name}");
    let context = context(programs).map_err(Breakdown::system("pack the image, which needs Linux and ldd"))?;
    let options = BuildImageOptions {
        t: Some(name.clone()),
        dockerfile: "Dockerfile".into(),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let build = docker.build_image(options, None, Some(body_full(context.into()))).try_collect::<Vec<_>>();
    container::call(&format!("building {name}"), BUILD_DEADLINE, build).await?;
    Ok(name)
}

/// A tar of the programs, each under its path in the image, and of the libraries that they load.
fn context(programs: Vec<(PathBuf, PathBuf)>) -> io::Result<Vec<u8>> {
    let mut files = BTreeMap::new();
    for (inside, program) in programs {
        let listing = std::process::Command::new("ldd").arg(&program).output()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        files.extend(
            listing.split_whitespace().filter(|word| word.starts_with('/')).map(|path| (path.into(), path.into())),
        );
        files.insert(inside, program);
    }
    let mut archive = tar::Builder::new(Vec::new());
    // Docker cannot unpack a sparse entry, and `cp` makes sparse copies of binaries.
    archive.sparse(false);
    let mut header = tar::Header::new_gnu();
    header.set_size(DOCKERFILE.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, "Dockerfile", DOCKERFILE.as_bytes())?;
    for (inside, outside) in files {
        archive.append_path_with_name(outside, Path::new("root").join(inside.strip_prefix("/").unwrap_or(&inside)))?;
    }
    archive.into_inner()
}
