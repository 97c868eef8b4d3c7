//! What the requests and replies of each app mean.

pub mod echo;
pub mod herd;
pub mod sequencer;
