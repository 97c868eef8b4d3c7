//! A small analytic NIC: its profiles, the rate that they give, their fit to measurements, and PCIe's costs.

pub mod cluster;
mod device;
pub mod fit;
pub mod forecast;
pub mod profile;
pub mod rate;

pub use device::ModelDevice;
