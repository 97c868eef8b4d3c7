//! What runs each app: the QPs and the memory that it needs, and its workers. `workload::apps` describes the apps.

mod build;
mod common;
pub mod dispatch;
mod interface;
mod needs;
mod onesided;
mod probe;
pub mod raw;
mod rpc;
mod tcp;

pub use build::{Build, HostMemory, WorkerPlace};
#[cfg(not(feature = "verbs"))]
pub use interface::no_verbs;
pub use needs::{Needs, QpKind};
