//! The commands that need no device and start no other process.

mod compare;
mod figures;
mod layers;
mod model;
mod plot;
mod project;
mod support;
