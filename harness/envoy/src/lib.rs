//! Obtains, starts and stops real Envoys, as processes or containers, and serves them config over ADS.

mod admin;
pub mod ads;
pub mod archive;
mod choice;
mod confinement;
mod connector;
mod container;
mod docker;
mod embedded;
mod error;
mod fetch;
mod image;
mod instance;
mod log;
mod lua;
mod process;
mod progress;
mod redis;
mod run_dir;
mod sockets;
mod versions;

pub use choice::{Choice, Program, Runtime};
pub use confinement::{Confinement, MEMORY_BYTES};
pub use connector::Connector;
pub use error::Breakdown;
pub use image::build_local as build_local_image;
pub use instance::{Envoy, Launch};
pub use log::{CodeLine, Language};
pub use redis::RedisServer;
pub use run_dir::RunDir;
pub use sockets::{ServerAddress, ServerSocket, pipe_address};
pub use versions::{Version, pinned};
