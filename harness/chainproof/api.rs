//! Runs scenarios from `cargo test`.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use chainproof_envoy::Breakdown;
use chainproof_observe::error::Error as Cause;
use chainproof_observe::options::EnvoyOptions;
use chainproof_observe::webhook::AllowedWebhook;
use chainproof_observe::{EnvoyPool, Settings};
use chainproof_resources::dialect::parse_flag;
use chainproof_scenario::{GoldenMode, Round, RunOptions, Schedule, Selection, Suite};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::LocalSet;

use crate::report::{fit_to_print, terminal};

/// A thread's usual 2 MiB is too little for an unoptimised build to follow a path. This is twice a main thread's.
const STACK_BYTES: usize = 16 << 20;

/// How long the process's exit waits for the Envoys to stop.
const CLOSE_DEADLINE: Duration = Duration::from_secs(30);

/// Why chainproof could not give an answer. A failed check is not an error: it is a result.
#[derive(thiserror::Error)]
#[error("{}", fit_to_print(&.0.to_string()))]
pub struct Error(Arc<Cause>);

/// As `unwrap` prints it, and so without secrets too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    fn new(cause: impl Into<Cause>) -> Self {
        Self(Arc::new(cause.into()))
    }

    /// The exit status of the `chainproof` command for this error: 2 for bad usage or input, 3 for Envoy or Docker.
    pub fn exit_code(&self) -> u8 {
        self.0.exit_code()
    }
}

/// What a test's thread asks of the harness's.
enum Message {
    Run {
        suite: Suite,
        golden: GoldenMode,
        allowed_webhooks: Vec<AllowedWebhook>,
        reply: mpsc::Sender<Result<Round, Cause>>,
    },
    /// The sender is dropped once all is cleaned up.
    Close(mpsc::Sender<()>),
}

/// Warm Envoys and an ADS server, shared by all the tests of a process.
///
/// `CHAINPROOF_ENVOY_VERSION`, `CHAINPROOF_ENVOY`, `CHAINPROOF_RUNTIME` and `CHAINPROOF_IMAGE` choose the Envoy, as the
/// flags of those names do. With `CHAINPROOF_BLESS=1`, [`Harness::run`] writes goldens.
///
/// It leaves signals to your process. If one ends it, the Envoy processes end too, and the next run removes the rest.
pub struct Harness {
    messages: UnboundedSender<Message>,
    allowed_webhooks: Vec<AllowedWebhook>,
}

static SHARED: OnceLock<Result<Harness, Breakdown>> = OnceLock::new();

impl Harness {
    /// The process's harness. It stops its Envoys when the process exits.
    pub fn shared() -> Result<&'static Self, Error> {
        let settings = EnvoyOptions::from_environment().and_then(|options| options.settings(None, false));
        let settings = settings.map_err(Error::new)?;
        SHARED.get_or_init(|| Self::start(settings)).as_ref().map_err(|breakdown| Error::new(breakdown.clone()))
    }

    /// The same Envoys, for scenarios whose `webhook.url` may get the config, keys included, at this `HOST` or
    /// `HOST:PORT`, or below this URL. `CHAINPROOF_ALLOW_WEBHOOK` allows that for the whole process.
    pub fn allow_webhook(&self, host_or_url: &str) -> Result<Self, Error> {
        let mut allowed_webhooks = AllowedWebhook::list([host_or_url]).map_err(Error::new)?;
        allowed_webhooks.extend_from_slice(&self.allowed_webhooks);
        Ok(Self { messages: self.messages.clone(), allowed_webhooks })
    }

    /// Runs the scenario at `path`, or all those below it, against their expectations and goldens.
    ///
    /// A scenario has goldens if it is below a folder named `scenarios`. They are in `golden` beside that folder. One
    /// that cannot be read fails the report, and is an `Err` only if none can be read.
    pub fn run(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let blesses = std::env::var("CHAINPROOF_BLESS").is_ok_and(|value| parse_flag(&value) == Ok(true));
        self.submit(path.as_ref(), if blesses { GoldenMode::Bless } else { GoldenMode::Compare })
    }

    /// As [`Self::run`], but leaves the goldens to a snapshot library: see [`Report::goldens`].
    pub fn trace(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        self.submit(path.as_ref(), GoldenMode::Leave)
    }

    fn submit(&self, path: &Path, golden: GoldenMode) -> Result<Report, Error> {
        let suite = Suite::find(&[path.to_owned()], None).map_err(Error::new)?;
        let errors: Option<Vec<_>> = suite.entries.iter().map(|entry| entry.scenario.as_ref().err()).collect();
        if let Some(&[first, ..]) = errors.as_deref() {
            return Err(Error(first.clone()));
        }
        let variable = std::env::var("CHAINPROOF_ALLOW_WEBHOOK").unwrap_or_default();
        let mut allowed_webhooks = AllowedWebhook::list(variable.split(',')).map_err(Error::new)?;
        allowed_webhooks.extend_from_slice(&self.allowed_webhooks);
        let (reply, replies) = mpsc::channel();
        let _ = self.messages.send(Message::Run { suite, golden, allowed_webhooks, reply });
        let round = replies.recv().map_err(Breakdown::system("reach the harness's thread")).map_err(Error::new)?;
        round.map(Report).map_err(Error::new)
    }

    /// One thread owns the Envoys for good, since Linux kills them when the thread that started them ends.
    fn start(settings: Settings) -> Result<Self, Breakdown> {
        let runtime = chainproof_observe::runtime()?;
        let (messages, inbox) = unbounded_channel();
        let (opened, is_open) = mpsc::channel();
        let work = async move {
            match EnvoyPool::open(settings).await {
                Ok(pool) => {
                    let _ = opened.send(Ok(()));
                    serve(Box::leak(pool.into()), inbox).await;
                }
                Err(breakdown) => drop(opened.send(Err(breakdown))),
            }
        };
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || runtime.block_on(LocalSet::new().run_until(work)))
            .map_err(Breakdown::system("start the harness's thread"))?;
        is_open.recv().map_err(Breakdown::system("start the harness's thread"))??;
        #[expect(unsafe_code, reason = "only libc can run code at exit")]
        // SAFETY: `close` takes no arguments, and does not unwind.
        unsafe {
            libc::atexit(close)
        };
        Ok(Self { messages, allowed_webhooks: Vec::new() })
    }
}

async fn serve(pool: &'static EnvoyPool, mut inbox: UnboundedReceiver<Message>) {
    let mut rounds = tokio::task::JoinSet::new();
    while let Some(message) = inbox.recv().await {
        match message {
            Message::Run { suite, golden, allowed_webhooks, reply } => {
                rounds.spawn_local(async move {
                    let options = RunOptions { golden, allowed_webhooks, ..RunOptions::default() };
                    let _ = reply.send(run_suite(pool, &suite, &options).await);
                });
            }
            Message::Close(_closed) => {
                rounds.shutdown().await;
                return pool.close().await;
            }
        }
    }
}

async fn run_suite(pool: &EnvoyPool, suite: &Suite, options: &RunOptions) -> Result<Round, Cause> {
    Ok(Schedule::new(pool, suite, Selection::default())?.run(options, |_| ()).await)
}

/// Runs at the process's exit, since a static is never dropped.
extern "C" fn close() {
    let (closed, is_closed) = mpsc::channel();
    if let Some(Ok(harness)) = SHARED.get()
        && harness.messages.send(Message::Close(closed)).is_ok()
    {
        let _ = is_closed.recv_timeout(CLOSE_DEADLINE);
    }
}

/// The results of some scenarios. It displays as the `chainproof run` command would print it.
pub struct Report(Round);

impl Report {
    /// Whether no run failed or broke down. A stated skip is no failure, and neither is a known one.
    pub fn passed(&self) -> bool {
        self.0.exit_code() == 0
    }

    /// Panics with the report unless all runs passed. Skips and caveats are printed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{self}");
        anstream::eprint!("{}", self.details());
    }

    /// After [`Harness::trace`]: the path and the text of the golden of each run whose expectations held.
    pub fn goldens(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.0.results.iter().filter_map(|result| result.golden.as_deref().zip(result.trace.as_deref()))
    }

    fn details(&self) -> String {
        fit_to_print(&(terminal::results(&self.0.results, false) + &terminal::remarks(&self.0)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = self.details() + &terminal::summary(&self.0.results, None);
        write!(f, "{}", anstream::adapter::strip_str(&text))
    }
}
