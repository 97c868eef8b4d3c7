//! Requests and replies as HERD carries them, for any [`Service`]. The server has the NIC under test.
//!
//! A request is a UC WRITE into its client's ring of slots, or a UD SEND. A reply is a UD SEND, or a UC WRITE.
//! Either may be lost, so clients ask again.

#[cfg(feature = "verbs")]
mod calls;
#[cfg(feature = "verbs")]
mod client;
mod engine;
#[cfg(feature = "verbs")]
mod inbox;
#[cfg(feature = "verbs")]
mod outbox;
#[cfg(feature = "verbs")]
mod queues;
mod retries;
mod ring;
#[cfg(feature = "verbs")]
mod server;
mod service;
pub mod services;
mod sizing;

pub use engine::Rpc;
pub use service::{Caller, Handler, Message, Service};
