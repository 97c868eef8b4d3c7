//! The states that each type of QP goes through, and the attributes that it takes on the way.
//!
//! The kernel refuses an attribute too many as well as one too few. The masks follow ibv_modify_qp(3), and for XRC and
//! DC, which that page leaves out, the tables of Linux's `ib_modify_qp_is_ok` and of its mlx5 driver.

use rdma_sys::ibv_qp_state::{IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
use rdma_sys::*;

use super::ffi::Plain;
use super::path::QKEY;
use super::{Access, Address, Path};
use crate::workload::queue::QpType;

const RETRIES: u8 = 7;
/// A sender waits 0.64 ms for a receive, and tries for ever. The worker's progress deadline ends that.
const RNR_TIMER: u8 = 12;
const RNR_RETRIES: u8 = 7;

type Mask = ibv_qp_attr_mask;

pub struct Transition {
    pub state: ibv_qp_state::Type,
    pub name: &'static str,
    pub mask: Mask,
}

/// Whether a QP has one peer, and so can leave INIT only once it knows that peer.
pub fn has_peer(qp_type: QpType) -> bool {
    !matches!(qp_type, QpType::Datagram | QpType::DcInitiator | QpType::DcTarget)
}

/// In their order. The first leads to INIT.
pub fn transitions(qp_type: QpType) -> Vec<Transition> {
    let port = Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT;
    let open_port = port | Mask::IBV_QP_ACCESS_FLAGS;
    let path = Mask::IBV_QP_AV | Mask::IBV_QP_PATH_MTU;
    let peer = path | Mask::IBV_QP_DEST_QPN | Mask::IBV_QP_RQ_PSN;
    let responder = Mask::IBV_QP_MAX_DEST_RD_ATOMIC | Mask::IBV_QP_MIN_RNR_TIMER;
    let sender = Mask::IBV_QP_SQ_PSN;
    let retries = Mask::IBV_QP_TIMEOUT | Mask::IBV_QP_RETRY_CNT | Mask::IBV_QP_RNR_RETRY;
    let requester = sender | retries | Mask::IBV_QP_MAX_QP_RD_ATOMIC;
    let masks: &[Mask] = match qp_type {
        QpType::Reliable => &[open_port, peer | responder, requester],
        QpType::Unreliable => &[open_port, peer, sender],
        QpType::Datagram => &[port | Mask::IBV_QP_QKEY, Mask::IBV_QP_STATE, sender],
        QpType::XrcInitiator => &[open_port, peer, requester],
        QpType::XrcTarget => &[open_port, peer | responder, sender | Mask::IBV_QP_TIMEOUT],
        QpType::DcInitiator => &[port, path, requester],
        QpType::DcTarget => &[open_port, path | Mask::IBV_QP_MIN_RNR_TIMER],
    };
    let states = [(IBV_QPS_INIT, "INIT"), (IBV_QPS_RTR, "RTR"), (IBV_QPS_RTS, "RTS")];
    states
        .into_iter()
        .zip(masks)
        .map(|((state, name), &mask)| Transition { state, name, mask: mask | Mask::IBV_QP_STATE })
        .collect()
}

/// The attributes of every transition but the access rights. Both ends count packets from 0.
pub fn attributes(path: &Path, peer: Address, peer_qp: u32) -> ibv_qp_attr {
    ibv_qp_attr {
        port_num: path.port,
        pkey_index: path.pkey_index,
        qkey: QKEY,
        ah_attr: path.attributes(peer),
        dest_qp_num: peer_qp,
        path_mtu: path.mtu_bytes.clamp(256, 4096).ilog2() - 7,
        max_dest_rd_atomic: path.rd_atomic,
        min_rnr_timer: RNR_TIMER,
        max_rd_atomic: path.rd_atomic,
        timeout: path.ack_timeout,
        retry_cnt: RETRIES,
        rnr_retry: RNR_RETRIES,
        ..Plain::zeroed()
    }
}

pub fn access_flags(qp_type: QpType, access: Access) -> u32 {
    let allowed = if qp_type == QpType::Unreliable { ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0 } else { u32::MAX };
    access.remote_flags() & allowed
}
