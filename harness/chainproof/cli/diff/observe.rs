//! `diff --observe`, and saving what it finds as scenarios.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use chainproof_analysis::diff::Comparison;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::review::Review;
use chainproof_scenario::writing::{PLACEHOLDERS, Setting, written_change};
use chainproof_source::{to_yaml, write_new};
use chainproof_text::plural;
use clap::{Args, ValueEnum};

use super::sides::Loaded;
use super::{Diff, REAL};
use crate::cli::{say, with_pool};
use crate::report::describe_request;

#[derive(Args)]
#[command(next_help_heading = "Requests")]
pub struct ObserveArgs {
    /// Also send requests through both sides on Envoy, and list those whose outcome differs
    #[arg(long, conflicts_with_all = REAL, required_if_eq("fail_on", "requests"))]
    pub observe: bool,
    /// How many to try, over all proxies
    #[arg(long, value_name = "N", default_value = "2000", requires = "observe")]
    max_requests: NonZeroUsize,
    /// Write each listed request to this folder, as a scenario for the new files
    #[arg(long, value_name = "FOLDER", requires = "observe")]
    save: Option<PathBuf>,
    /// The outcome that saved scenarios expect. With `before`, they fail until the change is undone
    #[arg(long, value_name = "SIDE", default_value = "after", requires = "save")]
    expect: Side,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Before,
    After,
}

impl Diff {
    /// `None` after Ctrl-C. Where there is nothing to try, Envoy is not even fetched.
    pub(super) async fn review(&self, loaded: &Loaded, comparison: &Comparison) -> Result<Option<Review>> {
        let settings = self.envoy.settings(NonZeroUsize::new(2), false)?;
        if settings.turns() > 1 {
            return Err(Error::usage("`diff` runs one Envoy version. For several, --save the requests and `run` them"));
        }
        let limit = self.requests.max_requests.get();
        let own_envoys = [loaded.old.own_envoy(), loaded.new.own_envoy()];
        with_pool(settings, async |pool| Review::of(pool, &loaded.sides(), own_envoys, comparison, limit).await).await
    }

    pub(super) fn save(&self, loaded: &Loaded, comparison: &Comparison, review: &Review) -> Result<()> {
        let Some(folder) = &self.requests.save else { return Ok(()) };
        std::fs::create_dir_all(folder).map_err(|error| Error::file(folder, error))?;
        let mut free = (1..)
            .map(|number| folder.join(format!("request-{number}.yaml")))
            .filter(|path| path.symlink_metadata().is_err());
        let (new, mut saved) = (&loaded.new, 0);
        let mut withheld = 0;
        let files = if self.against.is_empty() { &self.files } else { &self.against };
        for change in &review.changes {
            let (proxy, connection) =
                (&comparison.proxies[change.proxies[0]].latest, change.request.connection.clone());
            let setting = Setting { files, inputs: &new.inputs, load: &new.load, hints: &new.hints, proxy, connection };
            let Some(request) = setting.without_secrets(&change.request) else {
                withheld += 1;
                continue;
            };
            let Some(written) = written_change(change, self.requests.expect as usize, &request) else { continue };
            let Some(path) = free.next() else { break };
            if saved == 0 && setting.has_placeholders() {
                say(PLACEHOLDERS);
            }
            let (target, caller) = describe_request(&request);
            let mut scenario = setting.written(&path, &format!("{target} {caller}"));
            json_patch::merge(&mut scenario, &written);
            write_new(&path, to_yaml(&scenario).as_bytes())?;
            saved += 1;
        }
        say(&format!("Wrote {} to {}", plural(saved, "scenario"), folder.display()));
        if withheld > 0 {
            say(&format!("Left out {} with a secret. --show-secrets writes those too", plural(withheld, "request")));
        }
        Ok(())
    }
}
