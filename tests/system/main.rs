//! The program as users run it: on the stand-in NIC, over TCP, and on Soft-RoCE in the lab.

#![cfg(all(feature = "verbs", target_os = "linux"))]

mod commands;
mod device;
mod explain;
mod failures;
mod lab;
mod launchers;
mod lossless;
mod planted;
mod provider;
mod resume;
mod standin;
mod support;
mod tcp;
