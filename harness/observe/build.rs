//! Builds the native tracer for each of Envoy's module ABIs. The library embeds them all.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for abi in ["1_36", "1_37", "stable"] {
        build_native_tracer(abi, &out.join(format!("native-{abi}.so")))?;
    }
    for input in ["tracers/native", "tracers/shared"] {
        println!("cargo::rerun-if-changed={input}");
    }
    Ok(())
}

/// Leaves an empty file where the library could not run in Envoy, and the harness then uses the Lua tracer.
fn build_native_tracer(abi: &str, library: &Path) -> Result<()> {
    let target = env::var("TARGET")?;
    if !target.ends_with("linux-gnu") {
        return Ok(fs::write(library, [])?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["tracers/native/tracer.rs", "--edition=2024", "--crate-type=cdylib", "--target", &target]);
    rustc.arg(format!("--cfg=abi=\"{abi}\""));
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-o"]).arg(library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if !rustc.status()?.success() {
        return Err("the native tracer did not compile".into());
    }
    Ok(())
}
