//! Dynamically connected QPs, which only mlx5 has. libmlx5 is loaded when the first is asked for.
//!
//! The declarations follow mlx5dv_create_qp(3) and mlx5dv_wr_post(3).

use std::io;
use std::ptr::NonNull;
use std::sync::LazyLock;

use libloading::Library;
use rdma_sys::*;

use super::ffi::created;
use crate::workload::queue::QpType;

const LIBRARY: &str = "libmlx5.so.1";
/// A target takes only requests that name its key. All of ours share this one.
const ACCESS_KEY: u64 = 0x0c11_ff0d_c0de;

/// `mlx5dv_qp_init_attr`, whose `dc_init_attr` starts at a multiple of 8 B.
#[repr(C)]
#[derive(Default)]
struct DcAttributes {
    comp_mask: u64,
    create_flags: u32,
    _padding: u32,
    dc_type: u32,
    access_key: u64,
    send_ops_flags: u64,
}

/// The start of `mlx5dv_qp_ex`.
#[repr(C)]
struct DcSetters {
    comp_mask: u64,
    set_address: unsafe extern "C" fn(*mut DcSetters, *mut ibv_ah, u32, u64),
}

struct Mlx5 {
    is_supported: unsafe extern "C" fn(*mut ibv_device) -> bool,
    create_qp: unsafe extern "C" fn(*mut ibv_context, *mut ibv_qp_init_attr_ex, *mut DcAttributes) -> *mut ibv_qp,
    setters_of: unsafe extern "C" fn(*mut ibv_qp_ex) -> *mut DcSetters,
    _library: Library,
}

static MLX5: LazyLock<Result<Mlx5, libloading::Error>> = LazyLock::new(|| {
    // SAFETY: libibverbs loads the same library as a provider, and the three functions have the types of mlx5dv.h.
    unsafe {
        let library = Library::new(LIBRARY)?;
        Ok(Mlx5 {
            is_supported: *library.get(b"mlx5dv_is_supported")?,
            create_qp: *library.get(b"mlx5dv_create_qp")?,
            setters_of: *library.get(b"mlx5dv_qp_ex_from_ibv_qp_ex")?,
            _library: library,
        })
    }
});

/// Where a request of a DC initiator goes.
#[derive(Clone, Copy, Default)]
pub struct DcAddress {
    pub handle: Option<NonNull<ibv_ah>>,
    pub target: u32,
}

/// # Safety
/// The domains and queues that `wanted` names must be alive, and outlive the QP.
pub unsafe fn create_qp(
    context: NonNull<ibv_context>,
    wanted: &mut ibv_qp_init_attr_ex,
    qp_type: QpType,
) -> io::Result<NonNull<ibv_qp>> {
    const MASK_DC: u64 = 1 << 1;
    const TARGET: u32 = 1;
    const INITIATOR: u32 = 2;
    let mlx5 = MLX5
        .as_ref()
        .map_err(|cause| io::Error::other(format!("DC needs {LIBRARY} from rdma-core 24 or newer ({cause})")))?;
    // SAFETY: the context is open. Older releases would take any other provider's context for one of their own.
    if !unsafe { (mlx5.is_supported)(context.as_ref().device) } {
        return Err(io::Error::other("only mlx5 devices have DC"));
    }
    let (dc_type, access_key) = if qp_type == QpType::DcTarget { (TARGET, ACCESS_KEY) } else { (INITIATOR, 0) };
    let mut attributes = DcAttributes { comp_mask: MASK_DC, dc_type, access_key, ..DcAttributes::default() };
    // SAFETY: the context is mlx5's, and the caller answers for the rest.
    created(unsafe { (mlx5.create_qp)(context.as_ptr(), wanted, &mut attributes) })
}

/// Posts a chain with one doorbell. `ibv_post_send` has no field for a DC address, so each request is built by calls.
/// Returns 0 or an errno.
///
/// # Safety
/// `qp` must be a live DC initiator, and the chain valid. `address_of` must give live handles of the QP's context.
#[inline(never)]
pub unsafe fn post(
    qp: NonNull<ibv_qp>,
    first: *const ibv_send_wr,
    address_of: impl Fn(*const ibv_send_wr) -> DcAddress,
) -> i32 {
    let Ok(mlx5) = &*MLX5 else { return libc::EOPNOTSUPP };
    // SAFETY: an initiator is made with a list of operations, and so begins an `ibv_qp_ex` that has their functions.
    unsafe {
        let extended = qp.cast::<ibv_qp_ex>().as_ptr();
        let setters = (mlx5.setters_of)(extended);
        ibv_wr_start(extended);
        let mut next = first;
        while let Some(work) = next.as_ref() {
            let DcAddress { handle, target } = address_of(next);
            build(extended, work);
            let handle = handle.expect("a DC request has been given its target");
            ((*setters).set_address)(setters, handle.as_ptr(), target, ACCESS_KEY);
            match work.sg_list.as_ref().filter(|_| work.send_flags & ibv_send_flags::IBV_SEND_INLINE.0 != 0) {
                Some(buffer) => ibv_wr_set_inline_data(extended, buffer.addr as _, buffer.length as usize),
                None => ibv_wr_set_sge_list(extended, work.num_sge as usize, work.sg_list),
            }
            next = work.next;
        }
        ibv_wr_complete(extended)
    }
}

/// Begins a request with its operation.
///
/// # Safety
/// `qp` must be between `ibv_wr_start` and `ibv_wr_complete`.
#[inline(always)]
unsafe fn build(qp: *mut ibv_qp_ex, work: &ibv_send_wr) {
    use ibv_wr_opcode::*;
    // SAFETY: every member of the unions that is read here is plain numbers.
    unsafe {
        (*qp).wr_id = work.wr_id;
        (*qp).wr_flags = work.send_flags & ibv_send_flags::IBV_SEND_SIGNALED.0;
        let immediate = work.imm_data_invalidated_rkey_union.imm_data;
        let (rdma, atomic) = (work.wr.rdma, work.wr.atomic);
        match work.opcode {
            IBV_WR_RDMA_READ => ibv_wr_rdma_read(qp, rdma.rkey, rdma.remote_addr),
            IBV_WR_RDMA_WRITE => ibv_wr_rdma_write(qp, rdma.rkey, rdma.remote_addr),
            IBV_WR_RDMA_WRITE_WITH_IMM => ibv_wr_rdma_write_imm(qp, rdma.rkey, rdma.remote_addr, immediate),
            IBV_WR_SEND_WITH_IMM => ibv_wr_send_imm(qp, immediate),
            IBV_WR_ATOMIC_FETCH_AND_ADD => {
                ibv_wr_atomic_fetch_add(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add)
            }
            IBV_WR_ATOMIC_CMP_AND_SWP => {
                ibv_wr_atomic_cmp_swp(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add, atomic.swap)
            }
            _ => ibv_wr_send(qp),
        }
    }
}
