//! Safe owners of verbs objects, and the only user of `rdma-sys`.
//!
//! A child keeps its parents alive through an `Rc`, so teardown cannot happen in the wrong order, and no object can
//! leave the thread that made it.

mod completion;
mod device;
mod footprint;
mod path;
mod ports;
mod poster;
mod queue_pair;
mod receive;
mod region;
mod request;
mod ring_memory;
mod trial;
mod tuning;

use std::ptr::NonNull;

pub use completion::{Completion, CompletionQueue, Completions};
pub use device::Device;
pub use path::{Address, Destination, Path};
pub use ports::ports;
pub use poster::Poster;
pub use queue_pair::{QueuePair, Queues};
pub use receive::{Receives, SharedReceiveQueue};
pub use region::{Access, Region, Remote, RemoteRegion};
pub use request::{Operation, Requests};
pub use trial::{learn_limits, try_qp};

pub use crate::workload::queue::{Service, Shape};

/// A UD receive buffer starts with room for a global routing header.
pub const GRH_BYTES: usize = 40;

/// The object that a constructor returned, or `errno`.
fn created<T>(object: *mut T) -> std::io::Result<NonNull<T>> {
    NonNull::new(object).ok_or_else(std::io::Error::last_os_error)
}

/// Most calls return an errno; some providers return -1 and set it, or return it negated.
fn succeeded(status: libc::c_int) -> std::io::Result<()> {
    match status {
        0 => Ok(()),
        -1 => Err(std::io::Error::last_os_error()),
        _ => Err(std::io::Error::from_raw_os_error(status.abs())),
    }
}

/// Tries a call that names a peer again while it times out. On RoCE the kernel waits only a second for the neighbour's
/// hardware address, and many hosts that start at once can take longer.
fn with_neighbour<T>(mut call: impl FnMut() -> std::io::Result<T>) -> std::io::Result<T> {
    const RETRIES: usize = 4;
    for _ in 0..RETRIES {
        match call() {
            Err(cause) if cause.raw_os_error() == Some(libc::ETIMEDOUT) => {}
            outcome => return outcome,
        }
    }
    call()
}

/// A C struct for which all zeros is valid, as it is for plain numbers and raw pointers.
trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: the trait is private, and each type below holds only integers, pointers that may be null, and unions of them.
        unsafe { std::mem::zeroed() }
    }
}

impl Plain for rdma_sys::ibv_ah_attr {}
impl Plain for rdma_sys::ibv_device_attr {}
impl Plain for rdma_sys::ibv_port_attr {}
impl Plain for rdma_sys::ibv_qp_attr {}
impl Plain for rdma_sys::ibv_qp_init_attr {}
impl Plain for rdma_sys::ibv_qp_init_attr_ex {}
impl Plain for rdma_sys::ibv_recv_wr {}
impl Plain for rdma_sys::ibv_send_wr {}
impl Plain for rdma_sys::ibv_sge {}
impl Plain for rdma_sys::ibv_srq_init_attr {}
impl Plain for rdma_sys::ibv_wc {}
