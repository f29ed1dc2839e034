//! Holds the planner to what a real istiod served: one test for each recorded mesh of each release.
//!
//! recordings/README.md describes the data. A set of recordings is a folder there, a check, and a row in `SETS`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod drift;
mod facts;
mod pods;
mod recording;
mod refusals;
mod whole;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

use recording::{Mesh, Recording};

/// Recordings that were made in the same way, and so are checked in the same way.
struct Set {
    name: &'static str,
    folder: &'static str,
    check: fn(&Mesh) -> Result<(), Failed>,
}

const SETS: [Set; 3] = [
    Set { name: "pods", folder: "pods", check: pods::check },
    Set { name: "whole", folder: "whole", check: whole::check },
    Set { name: "drift", folder: "whole", check: drift::check },
];

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for set in SETS {
        for recording in Recording::all_in(set.folder) {
            let name = format!("{}::{}::{}", set.name, recording.dialect, recording.name());
            trials.push(Trial::test(name.replace(['-', '.'], "_"), move || {
                let mesh = recording.mesh();
                (set.check)(&mesh)?;
                refusals::check(&mesh)
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
