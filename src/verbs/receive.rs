//! Receive requests and shared receive queues.

use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use rdma_sys::*;

use super::ffi::{Plain, check_destroyed, created};
use super::xrc::XrcDomain;
use super::{CompletionQueue, Completions, Device, Region};
use crate::base::{Context, Result};
use crate::workload::queue::QpType;

pub struct SharedReceiveQueue {
    pub(super) raw: NonNull<ibv_srq>,
    /// The number by which XRC requests name it, and 0 outside an XRC domain.
    pub xrc_number: u32,
    pub(super) xrc_domain: Option<Rc<XrcDomain>>,
    device: Rc<Device>,
}

impl SharedReceiveQueue {
    /// A queue for QPs of one type, whose messages complete in `arrivals`.
    pub fn new(qp_type: QpType, arrivals: &Rc<CompletionQueue>, depth: u32) -> Result<Rc<Self>> {
        let device = &arrivals.device;
        let attr = ibv_srq_attr { max_wr: depth, max_sge: 1, srq_limit: 0 };
        let action = format!("create a shared receive queue of {depth} on {}", device.name);
        if qp_type != QpType::XrcTarget {
            let mut wanted = ibv_srq_init_attr { attr, ..Plain::zeroed() };
            // SAFETY: the domain is allocated, and the queue keeps it so.
            let raw = created(unsafe { ibv_create_srq(device.queue_domain(), &mut wanted) })
                .cannot(action)
                .map_err(|error| error.help("set `srq = false`"))?;
            return Ok(Rc::new(Self { raw, xrc_number: 0, xrc_domain: None, device: device.clone() }));
        }
        let domain = XrcDomain::new(arrivals).cannot(format_args!("open an XRC domain on {}", device.name))?;
        let raw = domain.create_queue(attr).cannot(&action)?;
        let mut queue = Self { raw, xrc_number: 0, xrc_domain: Some(domain.clone()), device: device.clone() };
        // SAFETY: the queue has just been made in that domain.
        queue.xrc_number = unsafe { domain.number_of(raw) }.cannot(action)?;
        Ok(Rc::new(queue))
    }
}

impl Drop for SharedReceiveQueue {
    fn drop(&mut self) {
        // SAFETY: every QP that uses the queue holds an Rc to it, so none is left.
        let status = unsafe { ibv_destroy_srq(self.raw.as_ptr()) };
        check_destroyed(status, "a shared receive queue", || (self.device.clone(), self.xrc_domain.clone()));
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
