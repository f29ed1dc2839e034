//! Builds the dynamic modules: the native tracer for each of Envoy's module ABIs, and the others. The library embeds them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for abi in ["1_36", "1_37", "stable"] {
        let cfg = format!("--cfg=abi=\"{abi}\"");
        build_module("tracers/native/tracer.rs", &cfg, &out.join(format!("native-{abi}.so")))?;
    }
    // With the unwinder linked in, it needs no library that Envoy's images lack.
    build_module("tracers/golang/host.rs", "-lstatic:-bundle=gcc_eh", &out.join("golang-host.so"))?;
    build_module("tracers/higress/module.rs", "-lstatic:-bundle=gcc_eh", &out.join("higress.so"))?;
    for input in ["tracers/golang", "tracers/higress", "tracers/native", "tracers/shared"] {
        println!("cargo::rerun-if-changed={input}");
    }
    Ok(())
}

/// Leaves an empty file where the library could not run in Envoy, and the harness then does without it.
fn build_module(source: &str, option: &str, library: &Path) -> Result<()> {
    let target = env::var("TARGET")?;
    if !target.ends_with("linux-gnu") {
        return Ok(fs::write(library, [])?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([source, option, "--edition=2024", "--crate-type=cdylib", "--target", &target]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-o"]).arg(library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if !rustc.status()?.success() {
        return Err(format!("{source} did not compile").into());
    }
    Ok(())
}
