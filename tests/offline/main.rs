//! The commands that need no device and start no other process.

mod compare;
mod layers;
mod model;
mod plot;
mod project;
mod support;
