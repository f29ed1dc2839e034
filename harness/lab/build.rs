//! Builds the native tracer, which the library embeds.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    build_native_tracer(&out.join("native-tracer.so"))?;
    for input in ["tracers/native", "tracers/shared"] {
        println!("cargo::rerun-if-changed={input}");
    }
    Ok(())
}

/// Leaves an empty file where the library could not run in Envoy, and the harness then uses the Lua tracer.
fn build_native_tracer(library: &Path) -> Result<()> {
    let target = env::var("TARGET")?;
    if !target.ends_with("linux-gnu") {
        return Ok(fs::write(library, [])?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["tracers/native/tracer.rs", "--edition=2024", "--crate-type=cdylib", "--target", &target]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-o"]).arg(library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if !rustc.status()?.success() {
        return Err("the native tracer did not compile".into());
    }
    Ok(())
}
