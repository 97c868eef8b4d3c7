//! What a worker does. Each app has its keys, its columns and its workers in a file or a folder of its own.

mod app;
mod atomics;
mod build;
pub mod dispatch;
mod drtm;
mod echo;
mod engine;
mod herd;
mod key_space;
mod needs;
mod numbers;
mod onesided;
mod pattern;
mod point_keys;
mod probe;
pub mod raw;
#[cfg(feature = "verbs")]
mod rc_connections;
#[cfg(feature = "verbs")]
mod rdma;
mod role;
mod rpc;
mod sequencer;
mod tcp;

pub use app::App;
pub use build::{Build, HostMemory, WorkerPlace};
#[cfg(not(feature = "verbs"))]
pub use engine::no_verbs;
pub use needs::{Needs, QpKind};

/// Every app. The first is the default.
pub static APPS: &[&App] =
    &[&raw::APP, &echo::APP, &herd::APP, &sequencer::APP, &atomics::APP, &drtm::APP, &probe::APP];
