//! Runs what a scenario asks of its one proxy, of each proxy, and of whole paths.

use chainproof_observe::error::Result;
use chainproof_resources::dialect::Dialect;

use crate::each;
use crate::path::Paths;
use crate::planned::Planned;
use crate::result::{ExpectedFindings, RunResult, Verdict};
use crate::run::{self, Precedent};
use crate::runner::Runner;

/// Fills in `result`, but for its verdict.
pub(crate) async fn run(
    runner: Runner<'_>,
    dialect: &'static Dialect,
    precedents: Option<&mut Vec<Precedent>>,
    result: &mut RunResult,
) -> Result<()> {
    let Runner { scenario, options, .. } = runner;
    let stages = scenario.stages(dialect)?;
    let is_of_each = scenario.written.proxy.each;
    let has_paths = stages.iter().any(|stage| !stage.expected.paths.is_empty());
    if !is_of_each && !has_paths {
        return run::run(runner, dialect, stages, precedents, result).await;
    }
    if !options.source.is_planner() {
        let needer = if has_paths { "a request with a `url`" } else { "`proxy.each`" };
        result.skip(format!("{needer} needs the configs of several proxies, and --xds or --config-dump gives one"));
        return Ok(());
    }

    run::check_webhooks_are_allowed(&stages, options, runner.pool.settings.user_code)?;
    let expected = ExpectedFindings::of(&stages);
    let paths = has_paths.then(|| Paths::new(scenario, stages.clone())).transpose()?;
    let has_own_proxy = is_of_each || stages.iter().any(|stage| scenario.asks_of_its_proxy(stage));
    if is_of_each {
        each::run(runner, &stages, result).await?;
    } else if has_own_proxy {
        run::serve_plan(runner, Planned::new(scenario, stages, &options.source)?, result).await?;
    }
    if let Some(paths) = paths.filter(|_| result.outcome != Verdict::Skip) {
        paths.lint(!has_own_proxy, result)?;
        paths.run(runner, result).await?;
    }
    result.weigh_findings(&expected, true);
    Ok(())
}
