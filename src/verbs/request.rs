//! Send requests that are built and linked once, so that only what varies is written while measuring.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr::null_mut;
use std::rc::Rc;

use rdma_sys::*;

use super::queue_pair::QKEY;
use super::{Destination, Plain, Region, Remote};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Read,
    Write,
    WriteImmediate(u32),
    Send,
    SendImmediate(u32),
    FetchAdd(u64),
    CompareSwap { compare: u64, swap: u64 },
}

/// Aligned, so that all that a post reads of `work` lies in one cache line.
#[repr(C, align(64))]
struct Request {
    work: ibv_send_wr,
    buffer: ibv_sge,
}

/// Requests whose buffers lie in one region.
pub struct Requests {
    /// Never resized, since requests point at their buffers and at each other.
    list: Box<[UnsafeCell<Request>]>,
    region: Rc<Region>,
}

impl Requests {
    pub fn new(region: &Rc<Region>, count: usize) -> Self {
        let blank = || UnsafeCell::new(Request { work: ibv_send_wr::zeroed(), buffer: ibv_sge::zeroed() });
        Self { list: (0..count).map(|_| blank()).collect(), region: region.clone() }
    }

    #[inline(always)]
    fn work(&mut self, index: usize) -> &mut ibv_send_wr {
        &mut self.list[index].get_mut().work
    }

    #[inline(always)]
    pub(super) fn chain(&self, first: usize) -> *mut ibv_send_wr {
        // SAFETY: this only computes the address of a field of a live element.
        unsafe { &raw mut (*self.list[first].get()).work }
    }

    /// Sets what a request does and its local buffer, and leaves it unsignalled.
    #[inline]
    pub fn set(&mut self, index: usize, operation: Operation, offset: usize, len: u32, inline: bool) {
        use ibv_wr_opcode::*;
        let buffer = self.region.entry(offset, len);
        let request = self.list[index].get_mut();
        request.buffer = buffer;
        let work = &mut request.work;
        // Some devices take a length of 0 for 2 GiB, so an empty message has no buffer.
        (work.sg_list, work.num_sge) = (&raw mut request.buffer, i32::from(len > 0));
        work.send_flags = if inline && len > 0 { ibv_send_flags::IBV_SEND_INLINE.0 } else { 0 };
        let (opcode, immediate, operands) = match operation {
            Operation::Read => (IBV_WR_RDMA_READ, 0, None),
            Operation::Write => (IBV_WR_RDMA_WRITE, 0, None),
            Operation::WriteImmediate(value) => (IBV_WR_RDMA_WRITE_WITH_IMM, value, None),
            Operation::Send => (IBV_WR_SEND, 0, None),
            Operation::SendImmediate(value) => (IBV_WR_SEND_WITH_IMM, value, None),
            Operation::FetchAdd(addend) => (IBV_WR_ATOMIC_FETCH_AND_ADD, 0, Some((addend, 0))),
            Operation::CompareSwap { compare, swap } => (IBV_WR_ATOMIC_CMP_AND_SWP, 0, Some((compare, swap))),
        };
        (work.opcode, work.imm_data_invalidated_rkey_union.imm_data) = (opcode, immediate.to_be());
        if let Some((compare_add, swap)) = operands {
            work.wr.atomic = atomic_t { remote_addr: 0, compare_add, swap, rkey: 0 };
        }
    }

    /// Asks for a completion that carries `id`.
    #[inline(always)]
    pub fn signal(&mut self, index: usize, id: u64) {
        let work = self.work(index);
        work.wr_id = id;
        work.send_flags |= ibv_send_flags::IBV_SEND_SIGNALED.0;
    }

    /// Makes one chain of a range, for one doorbell.
    #[inline]
    pub fn link(&mut self, range: Range<usize>) {
        for index in range.clone() {
            self.work(index).next = if index + 1 < range.end { self.chain(index + 1) } else { null_mut() };
        }
    }

    /// Points READs and WRITEs, or with `ATOMIC` atomics, at the places that `next` gives.
    #[inline(always)]
    pub fn aim<const ATOMIC: bool>(&mut self, range: Range<usize>, mut next: impl FnMut() -> Remote) {
        for request in &mut self.list[range] {
            let (target, Remote { address, key }) = (&mut request.get_mut().work.wr, next());
            if ATOMIC {
                (target.atomic.remote_addr, target.atomic.rkey) = (address, key);
            } else {
                (target.rdma.remote_addr, target.rdma.rkey) = (address, key);
            }
        }
    }

    /// Changes only the addresses of requests that were aimed. They lie at one place for every operation.
    #[inline(always)]
    pub fn move_to(&mut self, range: Range<usize>, mut next: impl FnMut() -> u64) {
        for request in &mut self.list[range] {
            request.get_mut().work.wr.rdma.remote_addr = next();
        }
    }

    /// Points one request at a place, whatever its operation.
    #[inline]
    pub fn aim_one(&mut self, index: usize, remote: Remote) {
        use ibv_wr_opcode::*;
        match self.work(index).opcode {
            IBV_WR_ATOMIC_FETCH_AND_ADD | IBV_WR_ATOMIC_CMP_AND_SWP => self.aim::<true>(index..index + 1, || remote),
            _ => self.aim::<false>(index..index + 1, || remote),
        }
    }

    /// Addresses datagrams. The destination must come from the device of this list's region, which keeps it alive.
    #[inline(always)]
    pub fn address(&mut self, range: Range<usize>, destination: Destination, qp: u32) {
        for request in &mut self.list[range] {
            request.get_mut().work.wr.ud = ud_t { ah: destination.handle.as_ptr(), remote_qpn: qp, remote_qkey: QKEY };
        }
    }
}
