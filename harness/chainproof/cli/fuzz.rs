//! `chainproof fuzz`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use chainproof_observe::error::Result;
use chainproof_observe::{EnvoyPool, OwnEnvoy};
use chainproof_resources::dialect::Dialect;
use chainproof_scenario::fuzz::{self, Case, CaseOutcome, shrink};
use chainproof_source::{to_yaml, write_new};
use chainproof_text::{plural, printable, printable_lines};
use clap::Args;
use futures_util::StreamExt;
use itertools::join;

use super::args::EnvoyArgs;
use super::output::{emit, say};
use super::progress::Progress;
use super::running::{INTERRUPTED, with_pool};
use super::values;

/// Sends random inputs through the planner and Envoy, and shrinks a failure to a scenario file
#[derive(Args)]
#[command(after_help = "Example:\n  chainproof fuzz --cases 10000 --seed 1")]
pub struct Fuzz {
    #[arg(long, value_name = "N", default_value_t = 200)]
    cases: usize,
    /// The seed of the first case. Each later case takes the next number [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// [default: each in turn]
    #[arg(long, value_parser = values::dialect())]
    dialect: Option<&'static Dialect>,
    /// The folder for the scenario that a failure shrinks to
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// How many Envoys run at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    envoy: EnvoyArgs,
}

impl Fuzz {
    pub async fn execute(self) -> Result<u8> {
        let seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());
        say(&format!("Fuzzing from the seed {seed}"));
        let settings = self.envoy.settings(self.jobs, false)?;
        Ok(with_pool(settings, async |pool| self.hunt(pool, seed).await).await?.unwrap_or(INTERRUPTED))
    }

    /// The file of an earlier failure may have been edited since.
    fn free_path(&self, seed: u64) -> PathBuf {
        let mut path = self.out.join(format!("fuzz-{seed}.yaml"));
        let mut number = 1;
        while path.symlink_metadata().is_ok() {
            number += 1;
            path.set_file_name(format!("fuzz-{seed}-{number}.yaml"));
        }
        path
    }

    async fn hunt(&self, pool: &EnvoyPool, seed: u64) -> Result<u8> {
        let turns = pool.settings.turns();
        let cases =
            (0..turns).flat_map(|turn| (0..self.cases).map(move |index| (turn, seed.wrapping_add(index as u64))));
        let check = async |(turn, seed)| {
            let case = Case::generate(seed, self.dialect);
            (fuzz::check(pool, turn, &case).await, turn, case)
        };
        let mut running = futures_util::stream::iter(cases).map(check).buffered(pool.settings.jobs);
        let mut progress = Progress::new(self.cases.saturating_mul(turns));
        let mut rejections = 0;
        let mut envoys = BTreeSet::new();
        while let Some((outcome, turn, case)) = running.next().await {
            progress.advance();
            let envoy = pool.settings.label(turn, OwnEnvoy::of(case.dialect));
            let detail = match outcome? {
                CaseOutcome::Failed(detail) => detail,
                passed => {
                    rejections += usize::from(matches!(passed, CaseOutcome::RejectedAsPlanned));
                    envoys.insert(envoy);
                    continue;
                }
            };
            drop((running, progress));
            let (case, detail) = shrink(case, detail, async |case| fuzz::check(pool, turn, case).await).await?;
            let path = self.free_path(case.seed);
            write_new(&path, to_yaml(&case.to_scenario()?).as_bytes())?;
            let failure =
                format!("The seed {} fails on Envoy {envoy}: {detail}\nIt shrinks to {}", case.seed, path.display());
            emit(&(printable_lines(&failure) + "\n"))?;
            return Ok(1);
        }
        if !envoys.is_empty() {
            say(&format!("The cases ran on Envoy {}", printable(&join(envoys, ", "))));
        }
        let cases = plural(self.cases * turns, "case");
        emit(&format!("{cases} passed, of which Envoy rejected {rejections} as planned\n"))?;
        Ok(0)
    }
}
