//! Completion queues and their entries.

use std::ffi::CStr;
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use rdma_sys::*;

use super::Device;
use super::ffi::{Plain, check_destroyed, created};
use crate::base::{Context, Error, Result};

pub struct CompletionQueue {
    pub(super) raw: NonNull<ibv_cq>,
    pub(super) device: Rc<Device>,
}

#[repr(transparent)]
pub struct Completion(ibv_wc);

/// Room for what one poll returns.
pub struct Completions([Completion; Completions::CAPACITY]);

impl Completions {
    pub const CAPACITY: usize = 64;

    pub fn new() -> Box<Self> {
        Box::new(Self(std::array::from_fn(|_| Completion(ibv_wc::zeroed()))))
    }
}

impl CompletionQueue {
    /// An overrun is fatal, so `entries` must cover all that can complete between two polls.
    pub fn new(device: &Rc<Device>, entries: u32) -> Result<Rc<Self>> {
        // SAFETY: the context is open; there is no channel and no user pointer.
        let raw = created(unsafe { ibv_create_cq(device.context.as_ptr(), entries as _, null_mut(), null_mut(), 0) })
            .cannot(format_args!("create a completion queue of {entries} entries on {}", device.name))
            .map_err(|error| {
                error.help("lower `window`, or lift the limit on locked memory as `qpcliff doctor` advises")
            })?;
        Ok(Rc::new(Self { raw, device: device.clone() }))
    }

    /// Takes what has completed. The caller checks each status.
    #[inline(always)]
    pub fn poll<'a>(&self, buffer: &'a mut Completions) -> Result<&'a [Completion]> {
        self.poll_up_to(buffer, Completions::CAPACITY)
    }

    #[inline(always)]
    pub fn poll_up_to<'a>(&self, buffer: &'a mut Completions, most: usize) -> Result<&'a [Completion]> {
        let most = most.min(Completions::CAPACITY);
        // SAFETY: the buffer has room for CAPACITY entries, and `Completion` is a transparent `ibv_wc`.
        let count = unsafe { ibv_poll_cq(self.raw.as_ptr(), most as _, buffer.0.as_mut_ptr().cast()) };
        buffer.0.get(..count as usize).ok_or_else(|| self.poll_failed())
    }

    #[cold]
    fn poll_failed(&self) -> Error {
        Error::failed(format!("cannot poll a completion queue of {}", self.device.name))
            .help("see `dmesg` on that host")
    }
}

impl Drop for CompletionQueue {
    fn drop(&mut self) {
        // SAFETY: every QP that uses the queue holds an Rc to it, so none is left.
        let status = unsafe { ibv_destroy_cq(self.raw.as_ptr()) };
        check_destroyed(status, "a completion queue", || self.device.clone());
    }
}

impl Completion {
    #[inline(always)]
    pub fn id(&self) -> u64 {
        self.0.wr_id
    }

    #[inline(always)]
    pub fn failed(&self) -> bool {
        self.0.status != ibv_wc_status::IBV_WC_SUCCESS
    }

    #[inline(always)]
    pub fn qp_number(&self) -> u32 {
        self.0.qp_num
    }

    /// The QP that sent a datagram.
    #[inline(always)]
    pub fn sender_qp(&self) -> u32 {
        self.0.src_qp
    }

    /// For UD this includes the room for a routing header.
    #[inline(always)]
    pub fn received_bytes(&self) -> u32 {
        self.0.byte_len
    }

    #[inline(always)]
    pub fn immediate(&self) -> Option<u32> {
        // SAFETY: both members of the union are u32.
        let raw = unsafe { self.0.imm_data_invalidated_rkey_union.imm_data };
        (self.0.wc_flags & ibv_wc_flags::IBV_WC_WITH_IMM.0 != 0).then_some(u32::from_be(raw))
    }

    /// Describes a failed completion from the fields that are valid then.
    #[cold]
    pub fn error(&self) -> Error {
        use ibv_wc_status::*;
        // SAFETY: the library returns a static string for every value.
        let status = unsafe { CStr::from_ptr(ibv_wc_status_str(self.0.status)) }.to_string_lossy();
        let help = match self.0.status {
            IBV_WC_RETRY_EXC_ERR => {
                "the peer did not answer: if this path never worked, check `gid_index`, the route and the MTU of \
                 every switch; if it stopped, look for packet loss or a fault at the peer"
            }
            IBV_WC_RNR_RETRY_EXC_ERR => "the peer posted no receives in time; lower `window` or add `workers`",
            IBV_WC_WR_FLUSH_ERR => "an earlier fault stopped the QP; see the peer's error and `dmesg`",
            _ => "see `dmesg` on both hosts",
        };
        let qp = self.0.qp_num;
        let vendor = self.0.vendor_err;
        Error::failed(format!("a completion on QP {qp} failed: {status} (vendor error {vendor:#x})")).help(help)
    }
}
