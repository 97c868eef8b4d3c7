//! The conventions of libibverbs' calls: how they fail, and what a failed teardown means.

use std::ptr::NonNull;
use std::sync::Once;

/// The object that a constructor returned, or `errno`.
pub fn created<T>(object: *mut T) -> std::io::Result<NonNull<T>> {
    NonNull::new(object).ok_or_else(std::io::Error::last_os_error)
}

/// Most calls return an errno; some providers return -1 and set it, or return it negated.
pub fn succeeded(status: libc::c_int) -> std::io::Result<()> {
    match status {
        0 => Ok(()),
        -1 => Err(std::io::Error::last_os_error()),
        _ => Err(std::io::Error::from_raw_os_error(status.abs())),
    }
}

/// Checks a call that destroys an object. If it failed, the NIC may still use the object. All that the object
/// depends on, which `dependencies` gives, then stays allocated until the process ends.
pub fn check_destroyed<T>(status: libc::c_int, object: &str, dependencies: impl FnOnce() -> T) {
    static WARNING: Once = Once::new();
    if let Err(cause) = succeeded(status) {
        std::mem::forget(dependencies());
        WARNING.call_once(|| {
            crate::base::note!("warning: cannot destroy {object}: {cause}; its memory is kept until this agent ends")
        });
    }
}

/// Tries a call that names a peer again while it times out. On RoCE the kernel waits only a second for the neighbour's
/// hardware address, and many hosts that start at once can take longer.
pub fn with_neighbour<T>(mut call: impl FnMut() -> std::io::Result<T>) -> std::io::Result<T> {
    const RETRIES: usize = 4;
    for _ in 0..RETRIES {
        match call() {
            Err(cause) if cause.raw_os_error() == Some(libc::ETIMEDOUT) => {}
            outcome => return outcome,
        }
    }
    call()
}

/// A C struct for which all zeros is valid, as it is for plain numbers and raw pointers.
pub trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: the trait is private to this folder, and each type below holds only integers, pointers that may be null, and unions of them.
        unsafe { std::mem::zeroed() }
    }
}

impl Plain for rdma_sys::ibv_ah_attr {}
impl Plain for rdma_sys::ibv_device_attr {}
impl Plain for rdma_sys::ibv_port_attr {}
impl Plain for rdma_sys::ibv_qp_attr {}
impl Plain for rdma_sys::ibv_qp_init_attr_ex {}
impl Plain for rdma_sys::ibv_recv_wr {}
impl Plain for rdma_sys::ibv_send_wr {}
impl Plain for rdma_sys::ibv_sge {}
impl Plain for rdma_sys::ibv_srq_init_attr {}
impl Plain for rdma_sys::ibv_srq_init_attr_ex {}
impl Plain for rdma_sys::ibv_wc {}

#[cfg(test)]
#[test]
fn what_a_surviving_object_depends_on_is_never_freed() {
    let memory = std::rc::Rc::new(());
    check_destroyed(0, "a QP", || memory.clone());
    assert_eq!(std::rc::Rc::strong_count(&memory), 1);
    check_destroyed(libc::EBUSY, "a QP", || memory.clone());
    assert_eq!(std::rc::Rc::strong_count(&memory), 2);
}
