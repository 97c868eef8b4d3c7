//! The data path of a QP, as a value that a loop can keep beside its own state.

use std::marker::PhantomData;
use std::ptr::NonNull;

use rdma_sys::*;

use super::footprint::Footprint;
use super::{Addressing, Requests, dc};
use crate::base::{Error, Result};

/// A borrowed QP. It cannot leave its thread, so no two posts overlap.
#[derive(Clone, Copy)]
pub struct Poster<'a> {
    raw: NonNull<ibv_qp>,
    footprint: Footprint,
    _owner: PhantomData<&'a ibv_qp>,
}

impl Poster<'_> {
    /// # Safety
    /// The QP must outlive the poster, and `footprint` must be that QP's.
    #[inline(always)]
    pub(super) unsafe fn new(raw: NonNull<ibv_qp>, footprint: Footprint) -> Self {
        Self { raw, footprint, _owner: PhantomData }
    }

    /// Posts the chain that starts at `first`, with one doorbell.
    #[inline(always)]
    pub fn post<A: Addressing>(&self, requests: &Requests<A>, first: usize) -> Result<()> {
        // SAFETY: the QP is borrowed, and so alive. Neither field ever changes.
        let (qp_type, context) = unsafe { ((*self.raw.as_ptr()).qp_type, (*self.raw.as_ptr()).context) };
        // The provider takes a request's address for whatever the QP's type calls for, which may be a pointer.
        assert!(requests.suit(qp_type, context), "the requests were addressed for another kind of QP");
        let mut refused = std::mem::MaybeUninit::uninit();
        // SAFETY: the QP is borrowed, and so alive. The chain stays within `requests`, whose buffers lie in its
        // registered region, and the provider copies it before returning. `refused` is only written. The only
        // QP of the driver's own type that gives a poster is a DC initiator.
        let status = unsafe {
            match qp_type {
                ibv_qp_type::IBV_QPT_DRIVER => {
                    dc::post(self.raw, requests.chain(first), |work| requests.dc_address(work))
                }
                _ => ibv_post_send(self.raw.as_ptr(), requests.chain(first), refused.as_mut_ptr()),
            }
        };
        match status {
            0 => Ok(()),
            status => Err(self.refused(status)),
        }
    }

    /// Prepares for [`Self::prefetch`], some time before it.
    #[inline(always)]
    pub fn prefetch_early(&self) {
        self.footprint.prefetch_early();
    }

    /// Fetches what the next post will touch.
    #[inline(always)]
    pub fn prefetch(&self) {
        // SAFETY: the QP is borrowed, and so alive.
        unsafe { self.footprint.prefetch(self.raw) };
    }

    #[cold]
    #[inline(never)]
    fn refused(&self, status: i32) -> Error {
        // SAFETY: the QP is borrowed, and so alive.
        let number = unsafe { (*self.raw.as_ptr()).qp_num };
        Error::cannot(format_args!("post to QP {number}"), &std::io::Error::from_raw_os_error(status.abs()))
    }
}
