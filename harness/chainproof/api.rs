//! Runs scenarios from `cargo test`.

use std::fmt;
use std::path::Path;
use std::sync::{OnceLock, mpsc};

use chainproof_envoy::Breakdown;
use chainproof_lab::observe::{EnvoyPool, Settings};
use chainproof_lab::scenario::{self, GoldenMode, RunOptions, RunResult, Suite, Verdict};
use futures_util::future::join_all;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::cli::EnvoyArgs;
use crate::report::terminal;

/// Why chainproof could not give an answer. A failed check is not an error: it is a result.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(chainproof_lab::error::Error);

impl Error {
    /// The exit status of the `chainproof` command for this error: 2 for bad usage or input, 3 for Envoy or Docker.
    pub fn exit_code(&self) -> u8 {
        self.0.exit_code()
    }
}

enum Order {
    Run(Suite, GoldenMode, mpsc::Sender<Vec<RunResult>>),
    Close(mpsc::Sender<()>),
}

/// Warm Envoys and an ADS server, shared by all the tests of a process.
///
/// `CHAINPROOF_ENVOY_VERSION`, `CHAINPROOF_ENVOY`, `CHAINPROOF_RUNTIME` and `CHAINPROOF_IMAGE` choose the Envoy, as the
/// flags of those names do. With `CHAINPROOF_BLESS=1`, [`Harness::run`] writes goldens.
pub struct Harness {
    orders: UnboundedSender<Order>,
}

static SHARED: OnceLock<Result<Harness, Breakdown>> = OnceLock::new();

impl Harness {
    /// The process's harness. It stops its Envoys when the process exits.
    pub fn shared() -> Result<&'static Self, Error> {
        let settings = EnvoyArgs::from_environment().and_then(|args| args.settings(None, false)).map_err(Error)?;
        SHARED.get_or_init(|| Self::start(settings)).as_ref().map_err(|breakdown| Error(breakdown.clone().into()))
    }

    /// Runs the scenario at `path`, or all those below it, against their expectations and goldens.
    ///
    /// A scenario has goldens if it is below a folder named `scenarios`. They are in `golden` beside that folder.
    pub fn run(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let blesses = std::env::var("CHAINPROOF_BLESS")
            .is_ok_and(|value| chainproof_model::dialect::parse_flag(&value) == Ok(true));
        self.submit(path.as_ref(), if blesses { GoldenMode::Bless } else { GoldenMode::Compare }).map_err(Error)
    }

    /// As [`Self::run`], but leaves the goldens to a snapshot library: see [`Report::goldens`].
    pub fn trace(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        self.submit(path.as_ref(), GoldenMode::Leave).map_err(Error)
    }

    fn submit(&self, path: &Path, mode: GoldenMode) -> chainproof_lab::error::Result<Report> {
        let (reply, results) = mpsc::channel();
        let _ = self.orders.send(Order::Run(Suite::find(&[path.to_owned()], None)?, mode, reply));
        Ok(Report(results.recv().map_err(Breakdown::system("reach the harness's thread"))?))
    }

    /// One thread owns the Envoys for good, since Linux kills them when the thread that started them ends.
    fn start(settings: Settings) -> Result<Self, Breakdown> {
        let runtime = crate::cli::runtime()?;
        let (orders, mut inbox) = unbounded_channel();
        let (opened, is_open) = mpsc::channel();
        let serve = async move {
            let pool: &'static EnvoyPool = match EnvoyPool::open(settings).await {
                Ok(pool) => Box::leak(pool.into()),
                Err(breakdown) => return drop(opened.send(Err(breakdown))),
            };
            let _ = opened.send(Ok(()));
            let mut stop = std::pin::pin!(crate::cli::interrupted());
            let mut runs = tokio::task::JoinSet::new();
            loop {
                let order = tokio::select! {
                    order = inbox.recv() => order,
                    () = &mut stop => None,
                };
                let Some(Order::Run(suite, mode, reply)) = order else {
                    runs.shutdown().await;
                    pool.close().await;
                    inbox.close();
                    return if let Some(Order::Close(closed)) = order { drop(closed) } else { std::process::exit(130) };
                };
                runs.spawn_local(async move { drop(reply.send(run_suite(pool, &suite, mode).await)) });
            }
        };
        std::thread::spawn(move || tokio::task::LocalSet::new().block_on(&runtime, serve));
        is_open.recv().map_err(Breakdown::system("start the harness's thread"))??;
        #[expect(unsafe_code, reason = "only libc can run code at exit")]
        // SAFETY: `close` takes no arguments, and does not unwind.
        unsafe {
            libc::atexit(close)
        };
        Ok(Self { orders })
    }
}

async fn run_suite(pool: &EnvoyPool, suite: &Suite, golden: GoldenMode) -> Vec<RunResult> {
    let (jobs, options) = (suite.jobs(pool.settings.envoys.len()), RunOptions { golden, ..RunOptions::default() });
    let mut results = join_all(jobs.iter().map(|job| scenario::run(pool, job, &options))).await;
    results.extend(suite.settle_orphans(golden, pool.settings.envoys[0].runtime()));
    results
}

/// A static is never dropped.
extern "C" fn close() {
    let (closed, is_closed) = mpsc::channel();
    if let Some(Ok(harness)) = SHARED.get()
        && harness.orders.send(Order::Close(closed)).is_ok()
    {
        let _ = is_closed.recv_timeout(std::time::Duration::from_secs(30));
    }
}

/// The results of some scenarios. It displays as the `chainproof run` command would print it.
pub struct Report(Vec<RunResult>);

impl Report {
    /// Whether no run failed or broke down. A stated skip is no failure.
    pub fn passed(&self) -> bool {
        self.0.iter().all(|result| result.outcome <= Verdict::Pass)
    }

    /// Panics with the report unless all runs passed. Skips are printed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{self}");
        self.0
            .iter()
            .filter(|result| result.outcome == Verdict::Skip)
            .for_each(|result| anstream::eprint!("{}", terminal::result(result, false)));
    }

    /// After [`Harness::trace`]: the path and the text of the golden of each run whose expectations held.
    pub fn goldens(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.0.iter().filter_map(|result| result.golden.as_ref()).map(|(path, text)| (path.as_path(), text.as_str()))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shown = self
            .0
            .iter()
            .filter(|result| result.outcome != Verdict::Pass)
            .map(|result| terminal::result(result, false));
        write!(
            f,
            "{}",
            anstream::adapter::strip_str(&shown.chain([terminal::summary(&self.0, None)]).collect::<String>())
        )
    }
}
