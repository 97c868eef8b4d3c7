//! Queue pairs: creation, the state changes that connect them, and posting.

use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use rdma_sys::*;

use super::ffi::{Plain, check_destroyed, created, succeeded, with_neighbour};
use super::footprint::Footprint;
use super::path::QKEY;
use super::{Access, Address, Addressing, CompletionQueue, Path, Poster, Receives, Requests, SharedReceiveQueue};
use crate::base::{Context, Error, Kind, Result};
use crate::workload::queue::{QpCapacity, QpType};

const RETRIES: u8 = 7;
/// A sender waits 0.64 ms for a receive, and tries for ever. The worker's progress deadline ends that.
const RNR_TIMER: u8 = 12;
const RNR_RETRIES: u8 = 7;

/// The operations that qpcliff may post on a QP.
fn operations(qp_type: QpType, has_atomics: bool) -> ibv_qp_create_send_ops_flags {
    type With = ibv_qp_create_send_ops_flags;
    let sends = With::IBV_QP_EX_WITH_SEND | With::IBV_QP_EX_WITH_SEND_WITH_IMM;
    let writes = With::IBV_QP_EX_WITH_RDMA_WRITE | With::IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    let atomics = With::IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | With::IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
    match qp_type {
        QpType::Datagram => sends,
        QpType::Unreliable => sends | writes,
        QpType::Reliable if has_atomics => sends | writes | With::IBV_QP_EX_WITH_RDMA_READ | atomics,
        QpType::Reliable => sends | writes | With::IBV_QP_EX_WITH_RDMA_READ,
    }
}

/// What a family of QPs shares.
pub struct Queues {
    qp_type: QpType,
    shared: Option<Rc<SharedReceiveQueue>>,
    send: Rc<CompletionQueue>,
    receive: Rc<CompletionQueue>,
}

pub struct QueuePair {
    raw: NonNull<ibv_qp>,
    footprint: Footprint,
    send_depth: u32,
    queues: Rc<Queues>,
}

impl Queues {
    pub fn new(
        qp_type: QpType,
        send: &Rc<CompletionQueue>,
        receive: &Rc<CompletionQueue>,
        shared: Option<&Rc<SharedReceiveQueue>>,
    ) -> Rc<Self> {
        Rc::new(Self { qp_type, shared: shared.cloned(), send: send.clone(), receive: receive.clone() })
    }

    /// A QP in the reset state, and the capacity that it was granted.
    pub fn create(self: &Rc<Self>, capacity: QpCapacity) -> Result<(QueuePair, QpCapacity)> {
        let device = &self.send.device;
        let mut wanted = ibv_qp_init_attr::zeroed();
        wanted.send_cq = self.send.raw.as_ptr();
        wanted.recv_cq = self.receive.raw.as_ptr();
        wanted.srq = self.shared.as_ref().map_or(null_mut(), |shared| shared.raw.as_ptr());
        wanted.qp_type = match self.qp_type {
            QpType::Reliable => ibv_qp_type::IBV_QPT_RC,
            QpType::Unreliable => ibv_qp_type::IBV_QPT_UC,
            QpType::Datagram => ibv_qp_type::IBV_QPT_UD,
        };
        let receive_depth = if self.shared.is_some() { 0 } else { capacity.receive_depth };
        wanted.cap = ibv_qp_cap {
            max_send_wr: if device.tuning.is_some() { capacity.tuned_send_depth() } else { capacity.send_depth.max(1) },
            max_recv_wr: receive_depth,
            max_send_sge: 1,
            max_recv_sge: receive_depth.min(1),
            max_inline_data: capacity.inline_bytes,
        };
        // SAFETY: the domain and the queues are alive, and the new QP keeps them so.
        let created = unsafe {
            match &device.tuning {
                Some(tuning) => tuning.create_qp(&mut wanted, operations(self.qp_type, device.has_atomics)),
                None => created(ibv_create_qp(device.domain.as_ptr(), &mut wanted)),
            }
        };
        let raw = created.map_err(|cause| self.cannot_create(capacity, &cause))?;
        let footprint = match device.tuning.as_ref().and_then(|tuning| tuning.rings.borrow_mut().of_last_qp()) {
            // SAFETY: only libmlx5 gets rings from that memory, and this is the QP that it has just made.
            Some(memory) => unsafe { Footprint::of_mlx5(raw, &memory) },
            None if device.is_mlx5 => Footprint::Mlx5,
            None => Footprint::Unknown,
        };
        let cap = wanted.cap;
        let granted = QpCapacity {
            send_depth: cap.max_send_wr,
            receive_depth: cap.max_recv_wr,
            inline_bytes: cap.max_inline_data,
        };
        Ok((QueuePair { raw, footprint, send_depth: granted.send_depth, queues: self.clone() }, granted))
    }

    fn cannot_create(&self, QpCapacity { send_depth, inline_bytes, .. }: QpCapacity, cause: &std::io::Error) -> Error {
        let qp_type = self.qp_type;
        let device = &self.send.device.name;
        let details = format!("{qp_type}, {send_depth} sends, {inline_bytes} B inline");
        let error = Error::cannot(format_args!("create a QP on {device} ({details})"), cause);
        match error.errno {
            Some(libc::ENOMEM | libc::ENOSPC | libc::EAGAIN | libc::EBUSY) => error.kind(Kind::Exhausted { made: 0 }).help(
                "the device is out of QPs, or the process out of locked memory; lower `connections` or raise `ulimit -l`",
            ),
            _ => error.help("see `dmesg` on that host"),
        }
    }
}

impl QueuePair {
    pub fn number(&self) -> u32 {
        // SAFETY: the QP is alive, and its number never changes.
        unsafe { (*self.raw.as_ptr()).qp_num }
    }

    /// The requests that its send queue was granted.
    pub fn send_depth(&self) -> u32 {
        self.send_depth
    }

    fn modify(&mut self, attributes: &mut ibv_qp_attr, mask: ibv_qp_attr_mask, state: &str) -> Result<()> {
        let mask = (mask | ibv_qp_attr_mask::IBV_QP_STATE).0;
        // SAFETY: the QP is alive, and the attributes are only read.
        with_neighbour(|| succeeded(unsafe { ibv_modify_qp(self.raw.as_ptr(), attributes, mask as _) }))
            .cannot(format_args!("move QP {} of {} to {state}", self.number(), self.queues.send.device.name))
    }

    /// Binds the QP to its port, after which it takes receives. A datagram QP is then ready to send too.
    pub fn initialise(&mut self, path: &Path, access: Access) -> Result<()> {
        type Mask = ibv_qp_attr_mask;
        let mut attributes = ibv_qp_attr::zeroed();
        attributes.qp_state = ibv_qp_state::IBV_QPS_INIT;
        attributes.port_num = path.port;
        attributes.pkey_index = path.pkey_index;
        let port = Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT;
        attributes.qp_access_flags = match self.queues.qp_type {
            QpType::Reliable => access.remote_flags(),
            QpType::Unreliable => access.remote_flags() & ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0,
            QpType::Datagram => {
                attributes.qkey = QKEY;
                self.modify(&mut attributes, port | Mask::IBV_QP_QKEY, "INIT")?;
                attributes.qp_state = ibv_qp_state::IBV_QPS_RTR;
                self.modify(&mut attributes, Mask::IBV_QP_STATE, "RTR")?;
                attributes.qp_state = ibv_qp_state::IBV_QPS_RTS;
                return self.modify(&mut attributes, Mask::IBV_QP_SQ_PSN, "RTS");
            }
        };
        self.modify(&mut attributes, port | Mask::IBV_QP_ACCESS_FLAGS, "INIT")
    }

    /// Connects an initialised QP; a datagram QP needs nothing. Both ends count packets from 0.
    pub fn connect(&mut self, path: &Path, peer: Address, peer_qp: u32) -> Result<()> {
        type Mask = ibv_qp_attr_mask;
        let is_acknowledged = match self.queues.qp_type {
            QpType::Reliable => true,
            QpType::Unreliable => false,
            QpType::Datagram => return Ok(()),
        };
        let mut attributes = ibv_qp_attr::zeroed();
        let mut to_receive = Mask::IBV_QP_AV | Mask::IBV_QP_PATH_MTU | Mask::IBV_QP_DEST_QPN | Mask::IBV_QP_RQ_PSN;
        let mut to_send = Mask::IBV_QP_SQ_PSN;
        attributes.ah_attr = path.attributes(peer);
        attributes.dest_qp_num = peer_qp;
        attributes.path_mtu = path.mtu_bytes.clamp(256, 4096).ilog2() - 7;
        if is_acknowledged {
            attributes.max_dest_rd_atomic = path.rd_atomic;
            attributes.min_rnr_timer = RNR_TIMER;
            to_receive |= Mask::IBV_QP_MAX_DEST_RD_ATOMIC | Mask::IBV_QP_MIN_RNR_TIMER;
            attributes.max_rd_atomic = path.rd_atomic;
            attributes.timeout = path.ack_timeout;
            attributes.retry_cnt = RETRIES;
            attributes.rnr_retry = RNR_RETRIES;
            to_send |=
                Mask::IBV_QP_MAX_QP_RD_ATOMIC | Mask::IBV_QP_TIMEOUT | Mask::IBV_QP_RETRY_CNT | Mask::IBV_QP_RNR_RETRY;
        }
        attributes.qp_state = ibv_qp_state::IBV_QPS_RTR;
        self.modify(&mut attributes, to_receive, "RTR").map_err(|error| path.unreachable(peer, error))?;
        attributes.qp_state = ibv_qp_state::IBV_QPS_RTS;
        self.modify(&mut attributes, to_send, "RTS")
    }

    #[inline(always)]
    pub fn poster(&self) -> Poster<'_> {
        // SAFETY: the poster borrows this QP, which therefore outlives it.
        unsafe { Poster::new(self.raw, self.footprint) }
    }

    /// Posts the chain that starts at `first`, with one doorbell.
    #[inline(always)]
    pub fn post<A: Addressing>(&self, requests: &Requests<A>, first: usize) -> Result<()> {
        self.poster().post(requests, first)
    }

    /// Posts the receives that were pushed, to this QP or to the queue that it shares.
    #[inline]
    pub fn post_receives(&self, receives: &mut Receives) -> Result<()> {
        let Some(chain) = receives.take_chain() else { return Ok(()) };
        let mut refused = null_mut();
        // SAFETY: the provider copies the chain before it returns. If the region goes first, it is deregistered and the NIC cannot write to it.
        let status = unsafe {
            match &self.queues.shared {
                Some(shared) => ibv_post_srq_recv(shared.raw.as_ptr(), chain, &mut refused),
                None => ibv_post_recv(self.raw.as_ptr(), chain, &mut refused),
            }
        };
        if status == 0 { Ok(()) } else { Err(self.poster().refused(status)) }
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, before the queues that it keeps alive.
        let status = unsafe { ibv_destroy_qp(self.raw.as_ptr()) };
        check_destroyed(status, "a QP", || self.queues.clone());
    }
}
