//! Receive requests and shared receive queues.

use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use rdma_sys::*;

use super::ffi::{Plain, check_destroyed, created};
use super::{Completions, Device, Region};
use crate::base::{Context, Result};

pub struct SharedReceiveQueue {
    pub(super) raw: NonNull<ibv_srq>,
    device: Rc<Device>,
}

impl SharedReceiveQueue {
    pub fn new(device: &Rc<Device>, depth: u32) -> Result<Rc<Self>> {
        let mut wanted = ibv_srq_init_attr::zeroed();
        wanted.attr.max_wr = depth;
        wanted.attr.max_sge = 1;
        // SAFETY: the domain is allocated, and the queue keeps it so.
        let raw = created(unsafe { ibv_create_srq(device.queue_domain(), &mut wanted) })
            .cannot(format_args!("create a shared receive queue of {depth} on {}", device.name))
            .map_err(|error| error.help("set `srq = false`"))?;
        Ok(Rc::new(Self { raw, device: device.clone() }))
    }
}

impl Drop for SharedReceiveQueue {
    fn drop(&mut self) {
        // SAFETY: every QP that uses the queue holds an Rc to it, so none is left.
        let status = unsafe { ibv_destroy_srq(self.raw.as_ptr()) };
        check_destroyed(status, "a shared receive queue", || self.device.clone());
    }
}

/// Receives that wait to be posted as one chain: at most as many as one poll returns.
pub struct Receives {
    list: Box<[(ibv_recv_wr, ibv_sge)]>,
    pushed: usize,
    region: Rc<Region>,
}

impl Receives {
    pub fn new(region: &Rc<Region>) -> Self {
        let list = (0..Completions::CAPACITY).map(|_| (ibv_recv_wr::zeroed(), ibv_sge::zeroed())).collect();
        Self { list, pushed: 0, region: region.clone() }
    }

    pub fn is_full(&self) -> bool {
        self.pushed == self.list.len()
    }

    #[inline]
    pub fn push(&mut self, id: u64, offset: usize, len: u32) {
        let (work, buffer) = &mut self.list[self.pushed];
        work.wr_id = id;
        work.num_sge = i32::from(len > 0);
        *buffer = self.region.entry(offset, len);
        self.pushed += 1;
    }

    /// Links what was pushed, and starts afresh. The chain is valid until the next push.
    #[inline]
    pub(super) fn take_chain(&mut self) -> Option<*mut ibv_recv_wr> {
        let mut next = null_mut();
        for (work, buffer) in self.list[..std::mem::take(&mut self.pushed)].iter_mut().rev() {
            work.next = next;
            work.sg_list = buffer;
            next = work;
        }
        (!next.is_null()).then_some(next)
    }
}
