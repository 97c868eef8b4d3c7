//! Plain verbs with nothing on top.

#[cfg(feature = "verbs")]
mod addresser;
mod buffers;
#[cfg(feature = "verbs")]
mod connections;
mod depth;
mod engine;
#[cfg(feature = "verbs")]
mod mixer;
#[cfg(feature = "verbs")]
mod qps;
#[cfg(feature = "verbs")]
mod receiver;
#[cfg(feature = "verbs")]
mod requester;
mod script;
#[cfg(feature = "verbs")]
mod verify;
pub mod wiring;
#[cfg(feature = "verbs")]
mod worker;

pub use engine::RawVerbs;
