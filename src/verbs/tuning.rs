//! What `queues = "tuned"` asks of the provider, all with standard verbs: a thread domain, which spares each post its
//! locks and gives the worker a doorbell register of its own, and a parent domain whose rings lie on huge pages.

use std::cell::RefCell;
use std::ffi::c_void;
use std::io;
use std::ptr::{NonNull, null_mut};

use rdma_sys::*;

use super::extended::extended_verb;
use super::ffi::{check_destroyed, created};
use super::ring_memory::RingMemory;

/// A thread domain, and the parent domain that QPs are made in. It must be dropped before its context is closed.
pub struct Tuning {
    context: NonNull<ibv_context>,
    /// A host without write combining has no doorbell register to give a thread domain. Its rings are tuned even so.
    thread_domain: Option<NonNull<ibv_td>>,
    pub(super) parent_domain: NonNull<ibv_pd>,
    /// Boxed, since the provider keeps its address.
    pub(super) rings: Box<RefCell<RingMemory>>,
}

impl Tuning {
    pub(super) fn new(context: NonNull<ibv_context>, domain: NonNull<ibv_pd>) -> io::Result<Self> {
        type Mask = ibv_parent_domain_init_attr_mask;
        let alloc_parent_domain = extended_verb!(context, alloc_parent_domain)?;
        let thread_domain = extended_verb!(context, alloc_td).and_then(|alloc_td| {
            // SAFETY: the context is open, and the attributes are only read.
            created(unsafe { alloc_td(context.as_ptr(), &mut ibv_td_init_attr { comp_mask: 0 }) })
        });
        let thread_domain = match thread_domain {
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EOPNOTSUPP | libc::EPERM)) => None,
            // Any other refusal, as when the registers have run out, would leave only some workers without one.
            other => Some(other?),
        };

        let rings = Box::<RefCell<RingMemory>>::default();
        let mut attributes = ibv_parent_domain_init_attr {
            pd: domain.as_ptr(),
            td: thread_domain.map_or(null_mut(), NonNull::as_ptr),
            comp_mask: (Mask::IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | Mask::IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT).0,
            alloc: Some(allocate),
            free: Some(keep_until_the_end),
            pd_context: (&raw const *rings).cast_mut().cast(),
        };
        // SAFETY: both domains are allocated, and `rings` outlives the parent domain.
        match created(unsafe { alloc_parent_domain(context.as_ptr(), &mut attributes) }) {
            Ok(parent_domain) => Ok(Self { context, thread_domain, parent_domain, rings }),
            Err(cause) => {
                release(context, thread_domain);
                Err(cause)
            }
        }
    }
}

impl Drop for Tuning {
    fn drop(&mut self) {
        // SAFETY: every QP and shared queue holds its device alive, so none is left in the parent domain.
        let status = unsafe { ibv_dealloc_pd(self.parent_domain.as_ptr()) };
        check_destroyed(status, "a parent domain", || self.rings.take());
        release(self.context, self.thread_domain);
    }
}

/// Frees a thread domain that no parent domain refers to any more.
fn release(context: NonNull<ibv_context>, thread_domain: Option<NonNull<ibv_td>>) {
    if let Some((dealloc_td, thread_domain)) = extended_verb!(context, dealloc_td).ok().zip(thread_domain) {
        // SAFETY: it is allocated, and has no user.
        check_destroyed(unsafe { dealloc_td(thread_domain.as_ptr()) }, "a thread domain", || ());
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
