//! The commands that need no device and no memcached.

mod compare;
mod figures;
mod layers;
mod model;
mod plot;
mod project;
mod simulation;
mod support;
