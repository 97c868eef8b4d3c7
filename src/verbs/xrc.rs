//! XRC domains. A target QP of one delivers to whichever of its shared receive queues a request names.

use std::io;
use std::ptr::NonNull;
use std::rc::Rc;

use rdma_sys::*;

use super::extended::extended_verb;
use super::ffi::{Plain, check_destroyed, created, succeeded};
use super::{CompletionQueue, Device};

pub struct XrcDomain {
    pub(super) raw: NonNull<ibv_xrcd>,
    /// Messages complete where their shared queue says, since a target has no completion queue.
    arrivals: Rc<CompletionQueue>,
}

impl XrcDomain {
    /// A domain of this worker's own, which no file shares with others.
    pub fn new(arrivals: &Rc<CompletionQueue>) -> io::Result<Rc<Self>> {
        type Mask = ibv_xrcd_init_attr_mask;
        let context = arrivals.device.context;
        let open_xrcd = extended_verb!(context, open_xrcd)?;
        let comp_mask = (Mask::IBV_XRCD_INIT_ATTR_FD | Mask::IBV_XRCD_INIT_ATTR_OFLAGS).0;
        let mut wanted = ibv_xrcd_init_attr { comp_mask, fd: -1, oflags: libc::O_CREAT };
        // SAFETY: the context is open, and the attributes are only read.
        let raw = created(unsafe { open_xrcd(context.as_ptr(), &mut wanted) })?;
        Ok(Rc::new(Self { raw, arrivals: arrivals.clone() }))
    }

    fn device(&self) -> &Device {
        &self.arrivals.device
    }

    /// The caller keeps this domain alive for as long as the queue.
    pub fn create_queue(&self, attr: ibv_srq_attr) -> io::Result<NonNull<ibv_srq>> {
        type Mask = ibv_srq_init_attr_mask;
        let context = self.device().context;
        let create_srq_ex = extended_verb!(context, create_srq_ex)?;
        let parts = Mask::IBV_SRQ_INIT_ATTR_PD | Mask::IBV_SRQ_INIT_ATTR_XRCD | Mask::IBV_SRQ_INIT_ATTR_CQ;
        let mut wanted = ibv_srq_init_attr_ex {
            attr,
            comp_mask: (Mask::IBV_SRQ_INIT_ATTR_TYPE | parts).0,
            srq_type: ibv_srq_type::IBV_SRQT_XRC,
            pd: self.device().queue_domain(),
            xrcd: self.raw.as_ptr(),
            cq: self.arrivals.raw.as_ptr(),
            ..Plain::zeroed()
        };
        // SAFETY: the context is open, and this domain keeps all that the attributes name alive.
        let queue = created(unsafe { create_srq_ex(context.as_ptr(), &mut wanted) })?;
        // Before rdma-core 58 this field is left null, and mlx5 then crashes when it frees a parent domain's queue.
        // SAFETY: the queue is alive, and nothing else refers to it yet.
        unsafe { (*queue.as_ptr()).pd = wanted.pd };
        Ok(queue)
    }

    /// # Safety
    /// The queue must be a live one of this domain.
    pub unsafe fn number_of(&self, queue: NonNull<ibv_srq>) -> io::Result<u32> {
        let get_srq_num = extended_verb!(self.device().context, get_srq_num)?;
        let mut number = 0;
        // SAFETY: the caller answers for the queue.
        succeeded(unsafe { get_srq_num(queue.as_ptr(), &mut number) }).map(|()| number)
    }
}

impl Drop for XrcDomain {
    fn drop(&mut self) {
        if let Ok(close_xrcd) = extended_verb!(self.device().context, close_xrcd) {
            // SAFETY: its shared queue holds an Rc to it, and every target holds one to that queue, so none is left.
            check_destroyed(unsafe { close_xrcd(self.raw.as_ptr()) }, "an XRC domain", || self.arrivals.clone());
        }
    }
}
