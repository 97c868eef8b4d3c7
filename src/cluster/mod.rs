//! A coordinator and an agent on each host, which meet in memcached.

pub mod agent;
pub mod coordinator;
mod heartbeat;
mod launch;
mod memcached;
mod protocol;
pub mod registry;

pub use coordinator::Coordinator;
pub use launch::registry_from_environment;
