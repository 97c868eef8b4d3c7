//! The commands that need no device and start no other process.

mod compare;
mod model;
mod plot;
mod project;
mod support;
