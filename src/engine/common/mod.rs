//! What several engines have in common: known data, roles, and the making of QPs.

pub mod numbers;
pub mod pattern;
#[cfg(feature = "verbs")]
pub mod rc_connections;
#[cfg(feature = "verbs")]
pub mod rdma;
pub mod role;
