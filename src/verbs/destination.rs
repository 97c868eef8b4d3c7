//! Address handles, which datagrams are sent through.

use std::ptr::NonNull;
use std::rc::Rc;

use rdma_sys::*;

use super::ffi::{created, with_neighbour};
use super::{Address, Device, Path};
use crate::base::{Context, Result};

/// An address handle, and the device that owns it.
#[derive(Clone)]
pub struct Destination {
    pub(super) handle: NonNull<ibv_ah>,
    pub(super) device: Rc<Device>,
}

impl Destination {
    /// The handle for a peer, which is made on first use. A device serves one path.
    pub fn new(device: &Rc<Device>, path: &Path, peer: Address) -> Result<Self> {
        if let Some(&(_, handle)) = device.handles.borrow().iter().find(|(known, _)| *known == peer) {
            return Ok(Self { handle, device: device.clone() });
        }
        // SAFETY: the domain is allocated, and the attributes are only read.
        let create = || created(unsafe { ibv_create_ah(device.domain.as_ptr(), &mut path.attributes(peer)) });
        let handle = with_neighbour(create)
            .cannot(format_args!("create an address handle on {}", device.name))
            .map_err(|error| path.unreachable(peer, error))?;
        device.handles.borrow_mut().push((peer, handle));
        Ok(Self { handle, device: device.clone() })
    }
}
