//! What all runs of one process share: the loopback servers and the warm Envoys.

mod newer;
pub mod options;
mod runtime;
mod settings;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use chainproof_envoy::ads::Encoder;
use chainproof_envoy::{Breakdown, Envoy, Launch, Program, RunDir, ServerAddress, Version};
pub use newer::{Need, NewerEnvoy, TooOld};
pub use runtime::runtime;
use serde_json::{Value, json};
pub use settings::{OwnEnvoy, Settings};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::Loopback;
use crate::instrument::{Accepted, NATIVE_TRACERS, UserCode, WASM_TRACER, bootstrap_extensions, fork_module};
use crate::modules::{Compiled, Shelf};

/// Envoy keeps a little of each config for good, so it is replaced now and then.
const RUNS_PER_ENVOY: usize = 1500;

pub struct EnvoyPool {
    pub settings: Settings,
    pub(crate) loopback: Loopback<ServerAddress>,
    pub(crate) run_dir: RunDir,
    pub(crate) encoder: Encoder,
    pub(crate) wasm_tracer: Value,
    pub(crate) shelf: Shelf,
    pub(crate) compiled: Compiled,
    programs: Vec<OnceCell<Result<Program, Breakdown>>>,
    idle: Mutex<Vec<Idle>>,
    jobs: Semaphore,
    accepted: Mutex<HashMap<Version, Accepted>>,
    serial: AtomicUsize,
}

/// A warm Envoy that waits for a run.
struct Idle {
    envoy: Envoy,
    /// Its index among the Envoys of the settings.
    choice: usize,
    /// How many it has had.
    runs: usize,
}

/// One Envoy, for one run at a time. Dropping it kills the Envoy, and [`EnvoyPool::release`] keeps it warm.
pub struct Lease<'a> {
    pub envoy: Envoy,
    choice: usize,
    runs: usize,
    /// `None` for one of several that share a job.
    _job: Option<SemaphorePermit<'a>>,
}

impl EnvoyPool {
    pub async fn open(settings: Settings) -> Result<Self, Breakdown> {
        RunDir::sweep().await;
        let run_dir = RunDir::create()?;
        for tracer in &NATIVE_TRACERS {
            run_dir.stage(&tracer.file(), tracer.library)?;
        }
        run_dir.stage(fork_module::FILE, fork_module::LIBRARY)?;
        Ok(Self {
            loopback: Loopback::private(&run_dir, settings.deadline)?,
            wasm_tracer: json!({"filename": run_dir.stage("tracer.wasm", WASM_TRACER)?.to_string_lossy()}),
            run_dir,
            encoder: Encoder::default(),
            shelf: Shelf::default(),
            compiled: Compiled::default(),
            programs: settings.envoys.iter().map(|_| OnceCell::new()).collect(),
            idle: Mutex::default(),
            jobs: Semaphore::new(settings.jobs),
            accepted: Mutex::default(),
            serial: AtomicUsize::new(0),
            settings,
        })
    }

    /// A number that is given out once.
    pub(crate) fn serial(&self) -> usize {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// The parts of configs that Envoys of this version have accepted. Isolated runs share none.
    pub(crate) fn with_accepted<T>(&self, envoy: &Envoy, work: impl FnOnce(&mut Accepted) -> T) -> T {
        if self.settings.isolate {
            return work(&mut Accepted::new());
        }
        work(self.accepted.lock().unwrap_or_else(PoisonError::into_inner).entry(envoy.version).or_default())
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A warm Envoy of this choice, or else one of another that has to make room.
    fn take_idle(&self, choice: usize) -> Option<Idle> {
        let mut idle = self.idle();
        match idle.iter().rposition(|warm| warm.choice == choice) {
            Some(index) => Some(idle.remove(index)),
            // Dialects alternate, so their Envoys all stay warm. Versions that take turns do not come back.
            None if self.settings.picks_own_envoy => None,
            None => idle.pop(),
        }
    }

    /// `choice` is an index into the Envoys of the settings.
    pub async fn lease(&self, choice: usize) -> Result<Lease<'_>, Breakdown> {
        self.program(choice).await?;
        let job = self.job().await?;
        let Lease { envoy, runs, .. } = self.lease_within_job(choice).await?;
        Ok(Lease { envoy, choice, runs, _job: Some(job) })
    }

    async fn program(&self, choice: usize) -> Result<&Program, Breakdown> {
        let obtain = || self.settings.envoys[choice].obtain(&self.run_dir, self.settings.deadline);
        self.programs[choice].get_or_init(obtain).await.as_ref().map_err(Clone::clone)
    }

    /// Waits for one of the `--jobs` turns.
    pub(crate) async fn job(&self) -> Result<SemaphorePermit<'_>, Breakdown> {
        self.jobs.acquire().await.map_err(Breakdown::system("wait for an Envoy"))
    }

    /// For a caller that has a job. A path needs several Envoys at once, and must not wait for another path's.
    pub(crate) async fn lease_within_job(&self, choice: usize) -> Result<Lease<'static>, Breakdown> {
        let program = self.program(choice).await?;
        if let Some(idle) = self.take_idle(choice) {
            if idle.choice == choice && !idle.envoy.has_exited() {
                return Ok(Lease { envoy: idle.envoy, choice, runs: idle.runs, _job: None });
            }
            idle.envoy.stop().await;
        }
        let launch = Launch {
            program,
            run_dir: &self.run_dir,
            ads: &self.loopback.ads,
            ads_address: &self.loopback.services,
            upstream_address: &self.loopback.upstream,
            is_confined: self.settings.user_code != UserCode::Unconfined,
            bootstrap_extensions: bootstrap_extensions(&self.wasm_tracer),
            deadline: self.settings.deadline,
        };
        Ok(Lease { envoy: Envoy::start(launch).await?, choice, runs: 0, _job: None })
    }

    /// An Envoy that has broken down is not sound, and is stopped.
    pub async fn release(&self, lease: Lease<'_>, is_sound: bool) {
        if is_sound && !lease.envoy.is_retired() && !self.settings.isolate && lease.runs < RUNS_PER_ENVOY {
            self.idle().push(Idle { envoy: lease.envoy, choice: lease.choice, runs: lease.runs + 1 });
        } else {
            lease.envoy.stop().await;
        }
    }

    /// Stops every idle Envoy, and removes the run's containers and files.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle());
        futures_util::future::join_all(idle.into_iter().map(|idle| idle.envoy.stop())).await;
        self.run_dir.remove().await;
    }
}

impl Lease<'_> {
    /// For an Envoy that was served more than the one config of a run.
    pub(crate) fn count_runs(&mut self, more: usize) {
        self.runs += more;
    }
}
