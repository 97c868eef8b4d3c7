//! The verbs that providers offer through their extended table.

use std::io;
use std::mem::offset_of;
use std::ptr::NonNull;

use rdma_sys::*;

use super::ffi::created;

/// A verb of the extended table, if the provider has it. rdma-sys's own test for that table is wrong on 64-bit hosts.
macro_rules! extended_verb {
    ($context:expr, $verb:ident) => {
        $crate::verbs::extended::table($context, std::mem::offset_of!(rdma_sys::verbs_context, $verb))
            // SAFETY: the table reaches back as far as this field.
            .and_then(|table| unsafe { (*table).$verb })
            .ok_or_else(|| std::io::Error::from_raw_os_error(libc::EOPNOTSUPP))
    };
}
pub(super) use extended_verb;

/// The table lies before the context and grows downwards, so an older library's starts after some of our fields.
pub fn table(context: NonNull<ibv_context>, field_offset: usize) -> Option<*const verbs_context> {
    let table = context.as_ptr().wrapping_byte_sub(offset_of!(verbs_context, context)).cast::<verbs_context>();
    // SAFETY: the context is open. A marker of all ones says that the table is there, and its size comes last.
    let table_bytes = unsafe { (context.as_ref().abi_compat.addr() == usize::MAX).then(|| (*table).sz)? };
    (table_bytes >= size_of::<verbs_context>() - field_offset).then_some(table)
}

/// # Safety
/// The domains and queues that `wanted` names must be alive, and outlive the QP.
pub unsafe fn create_qp(
    context: NonNull<ibv_context>,
    wanted: &mut ibv_qp_init_attr_ex,
) -> io::Result<NonNull<ibv_qp>> {
    let create_qp_ex = extended_verb!(context, create_qp_ex)?;
    // SAFETY: the context is open, and the caller answers for the rest.
    created(unsafe { create_qp_ex(context.as_ptr(), wanted) })
}
