//! Clients that READ and fetch-add on one table in the server's memory, with no work for its CPU.

#[cfg(feature = "verbs")]
mod client;
mod engine;
mod mix;
#[cfg(feature = "verbs")]
mod table;

pub use engine::OneSided;
pub use mix::Mix;
