//! The data path of a QP, as one pointer that a loop can look up ahead of time.

use std::marker::PhantomData;
use std::ptr::NonNull;

use rdma_sys::*;

use super::{QueuePair, Requests};
use crate::base::{Error, Result, prefetch};

/// A borrowed QP. It cannot leave its thread, so no two posts overlap.
#[derive(Clone, Copy)]
pub struct Poster<'a> {
    raw: NonNull<ibv_qp>,
    _owner: PhantomData<&'a QueuePair>,
}

/// Which parts of the provider's QP a post reads.
#[derive(Clone, Copy)]
pub enum Footprint {
    /// The head of `ibv_qp`, and the provider's own state after that struct's 160 bytes.
    Plain,
    /// mlx5 puts the extended QP's table of functions first, and its send queue and doorbell after that.
    Mlx5,
}

impl<'a> Poster<'a> {
    #[inline(always)]
    pub(super) fn new(raw: NonNull<ibv_qp>, _owner: &'a QueuePair) -> Self {
        Self { raw, _owner: PhantomData }
    }

    /// Posts the chain that starts at `first`, with one doorbell.
    #[inline(always)]
    pub fn post(self, requests: &Requests, first: usize) -> Result<()> {
        let mut refused = std::mem::MaybeUninit::uninit();
        // SAFETY: the QP is borrowed, and so alive. The chain stays within `requests`, whose buffers lie in its
        // registered region, and the provider copies it before returning. `refused` is only written.
        match unsafe { ibv_post_send(self.raw.as_ptr(), requests.chain(first), refused.as_mut_ptr()) } {
            0 => Ok(()),
            status => Err(self.refused(status)),
        }
    }

    #[inline(always)]
    pub fn prefetch(self, footprint: Footprint) {
        let fetch = |offset: usize| prefetch(self.raw.as_ptr().cast::<u8>().wrapping_add(offset));
        match footprint {
            Footprint::Plain => [0, 52, 160, 220].into_iter().for_each(fetch),
            Footprint::Mlx5 => [0, 56, 384, 448, 512, 576, 640, 704, 768].into_iter().for_each(fetch),
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn refused(self, status: i32) -> Error {
        // SAFETY: the QP is borrowed, and so alive.
        let number = unsafe { (*self.raw.as_ptr()).qp_num };
        Error::failed(format!("cannot post to QP {number}: {}", std::io::Error::from_raw_os_error(status.abs())))
    }
}
