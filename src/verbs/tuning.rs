//! What `queues = "tuned"` asks of the provider, all with standard verbs: a thread domain, which spares each post its
//! locks and gives the worker a doorbell register of its own, and a parent domain whose rings lie on huge pages.

use std::cell::RefCell;
use std::ffi::c_void;
use std::io;
use std::mem::offset_of;
use std::ptr::{NonNull, null_mut};

use rdma_sys::*;

use super::ffi::{Plain, check_destroyed, created};
use super::ring_memory::RingMemory;

/// A verb of the extended table, if the provider has it. rdma-sys's own test for that table is wrong on 64-bit hosts.
macro_rules! extended_verb {
    ($context:expr, $verb:ident) => {
        extended_table($context, offset_of!(verbs_context, $verb))
            // SAFETY: the table reaches back as far as this field.
            .and_then(|table| unsafe { (*table).$verb })
            .ok_or_else(|| io::Error::from_raw_os_error(libc::EOPNOTSUPP))
    };
}

/// The table lies before the context and grows downwards, so an older library's starts after some of our fields.
fn extended_table(context: NonNull<ibv_context>, field_offset: usize) -> Option<*const verbs_context> {
    let table = context.as_ptr().wrapping_byte_sub(offset_of!(verbs_context, context)).cast::<verbs_context>();
    // SAFETY: the context is open. A marker of all ones says that the table is there, and its size comes last.
    let table_bytes = unsafe { (context.as_ref().abi_compat.addr() == usize::MAX).then(|| (*table).sz)? };
    (table_bytes >= size_of::<verbs_context>() - field_offset).then_some(table)
}

/// A thread domain, and the parent domain that QPs are made in. It must be dropped before its context is closed.
pub struct Tuning {
    context: NonNull<ibv_context>,
    thread_domain: NonNull<ibv_td>,
    pub(super) parent_domain: NonNull<ibv_pd>,
    /// Boxed, since the provider keeps its address.
    pub(super) rings: Box<RefCell<RingMemory>>,
}

impl Tuning {
    pub(super) fn new(context: NonNull<ibv_context>, domain: NonNull<ibv_pd>) -> io::Result<Self> {
        type Mask = ibv_parent_domain_init_attr_mask;
        let alloc_td = extended_verb!(context, alloc_td)?;
        let dealloc_td = extended_verb!(context, dealloc_td)?;
        let alloc_parent_domain = extended_verb!(context, alloc_parent_domain)?;
        // SAFETY: the context is open, and the attributes are only read.
        let thread_domain = created(unsafe { alloc_td(context.as_ptr(), &mut ibv_td_init_attr { comp_mask: 0 }) })?;

        let rings = Box::<RefCell<RingMemory>>::default();
        let mut attributes = ibv_parent_domain_init_attr {
            pd: domain.as_ptr(),
            td: thread_domain.as_ptr(),
            comp_mask: (Mask::IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | Mask::IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT).0,
            alloc: Some(allocate),
            free: Some(keep_until_the_end),
            pd_context: (&raw const *rings).cast_mut().cast(),
        };
        // SAFETY: both domains are allocated, and `rings` outlives the parent domain.
        match created(unsafe { alloc_parent_domain(context.as_ptr(), &mut attributes) }) {
            Ok(parent_domain) => Ok(Self { context, thread_domain, parent_domain, rings }),
            Err(cause) => {
                // SAFETY: nothing else refers to the thread domain.
                unsafe { dealloc_td(thread_domain.as_ptr()) };
                Err(cause)
            }
        }
    }

    /// Makes a QP for the `operations` alone. Without that list mlx5 leaves room in each entry for binding a memory
    /// window, which quadruples a small one. The granted sizes are written back to `wanted`.
    ///
    /// # Safety
    /// The queues that `wanted` names must be alive, and outlive the QP.
    pub(super) unsafe fn create_qp(
        &self,
        wanted: &mut ibv_qp_init_attr,
        operations: ibv_qp_create_send_ops_flags,
    ) -> io::Result<NonNull<ibv_qp>> {
        type Mask = ibv_qp_init_attr_mask;
        let create_qp_ex = extended_verb!(self.context, create_qp_ex)?;
        let mut extended = ibv_qp_init_attr_ex {
            send_cq: wanted.send_cq,
            recv_cq: wanted.recv_cq,
            srq: wanted.srq,
            cap: wanted.cap,
            qp_type: wanted.qp_type,
            comp_mask: (Mask::IBV_QP_INIT_ATTR_PD | Mask::IBV_QP_INIT_ATTR_SEND_OPS_FLAGS).0,
            pd: self.parent_domain.as_ptr(),
            send_ops_flags: operations.0.into(),
            ..Plain::zeroed()
        };
        // SAFETY: the context is open, and the caller answers for the queues.
        let qp = created(unsafe { create_qp_ex(self.context.as_ptr(), &mut extended) })?;
        wanted.cap = extended.cap;
        Ok(qp)
    }
}

impl Drop for Tuning {
    fn drop(&mut self) {
        // SAFETY: every QP and shared queue holds its device alive, so none is left in the parent domain.
        let status = unsafe { ibv_dealloc_pd(self.parent_domain.as_ptr()) };
        check_destroyed(status, "a parent domain", || self.rings.take());
        if let Ok(dealloc_td) = extended_verb!(self.context, dealloc_td) {
            // SAFETY: the parent domain was the thread domain's only user.
            check_destroyed(unsafe { dealloc_td(self.thread_domain.as_ptr()) }, "a thread domain", || ());
        }
    }
}

/// The parent domain's allocator.
unsafe extern "C" fn allocate(
    _domain: *mut ibv_pd,
    rings: *mut c_void,
    bytes: usize,
    alignment: usize,
    resource_type: u64,
) -> *mut c_void {
    /// `IBV_ALLOCATOR_USE_DEFAULT`.
    const PROVIDERS_OWN: *mut c_void = std::ptr::without_provenance_mut(usize::MAX);
    // SAFETY: this is the pointer that `Tuning::new` gave. The provider calls from the thread that owns the device.
    let mut rings = unsafe { &*rings.cast::<RefCell<RingMemory>>() }.borrow_mut();
    match rings.allocate(resource_type, bytes, alignment) {
        Ok(Some(memory)) => memory.cast(),
        Ok(None) => PROVIDERS_OWN,
        Err(_) => {
            // SAFETY: errno is this thread's own.
            unsafe { *libc::__errno_location() = libc::ENOMEM };
            null_mut()
        }
    }
}

/// A worker destroys its QPs only when it ends, so their memory goes with the [`Tuning`].
unsafe extern "C" fn keep_until_the_end(_domain: *mut ibv_pd, _rings: *mut c_void, _memory: *mut c_void, _type: u64) {}
