//! How packets are addressed, on InfiniBand and on RoCE.

use std::fmt;
use std::net::Ipv6Addr;

use rdma_sys::*;
use serde::{Deserialize, Serialize};

use super::ffi::Plain;
use crate::base::Error;
use crate::host::nic::{Gid, LinkLayer, Nic};

/// All datagram QPs share it. The top bit would mark a privileged key.
pub(super) const QKEY: u32 = 0x0c11_ff00;

/// A port, as its peers name it. RoCE has no LID.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub lid: Option<u16>,
    pub gid: Ipv6Addr,
    /// An InfiniBand port that needs a routing header even within its subnet, as a virtual function does.
    pub needs_grh: bool,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lid {
            Some(lid) => write!(f, "LID {lid}"),
            None => write!(f, "GID {}", self.gid.to_canonical()),
        }
    }
}

/// The local end of every connection, with the values that both ends agreed on.
#[derive(Clone, Copy)]
pub struct Path {
    pub port: u8,
    pub gid_index: u8,
    pub local: Address,
    pub pkey_index: u16,
    /// A request is sent again after 4.096 µs × 2 to the power of this.
    pub ack_timeout: u8,
    pub mtu_bytes: u32,
    pub rd_atomic: u8,
    pub tclass: u8,
    pub service_level: u8,
}

/// Enough to cross the routers of any data centre.
const HOP_LIMIT: u8 = 64;
/// 67 ms, as in perftest. A QP that waits for it soon holds its worker's whole window, so it should be short.
const ACK_TIMEOUT: u8 = 14;
/// 268 ms, since Soft-RoCE answers only when the kernel gets to it.
const SOFTWARE_ACK_TIMEOUT: u8 = 16;

impl Path {
    /// With the most that this port allows, in the default class.
    pub fn of_port(nic: &Nic, gid: &Gid, pkey_index: u16) -> Self {
        let lid = (nic.link_layer == LinkLayer::InfiniBand).then_some(nic.lid);
        Self {
            port: nic.port,
            gid_index: gid.index,
            local: Address { lid, gid: gid.value, needs_grh: nic.needs_grh },
            pkey_index,
            ack_timeout: if nic.is_emulated() { SOFTWARE_ACK_TIMEOUT } else { ACK_TIMEOUT },
            mtu_bytes: nic.active_mtu,
            rd_atomic: nic.limits.rd_atomic as u8,
            tclass: 0,
            service_level: 0,
        }
    }

    pub(super) fn attributes(&self, peer: Address) -> ibv_ah_attr {
        let mut attributes = ibv_ah_attr::zeroed();
        attributes.port_num = self.port;
        attributes.sl = self.service_level;
        attributes.dlid = peer.lid.unwrap_or(0);
        let other_subnet = peer.gid.octets()[..8] != self.local.gid.octets()[..8];
        if peer.lid.is_none() || self.local.needs_grh || peer.needs_grh || other_subnet || self.tclass != 0 {
            attributes.is_global = 1;
            attributes.grh = ibv_global_route {
                dgid: ibv_gid { raw: peer.gid.octets() },
                flow_label: 0,
                sgid_index: self.gid_index,
                hop_limit: HOP_LIMIT,
                traffic_class: self.tclass,
            };
        }
        attributes
    }

    /// Adds both ends, and the usual remedy, to a failure to resolve a peer.
    pub(super) fn unreachable(&self, peer: Address, error: Error) -> Error {
        let error = error.at(format_args!("from {} (index {}) to {peer}", self.local, self.gid_index));
        if error.errno == Some(libc::ENOMEM) {
            return error.help("the driver is out of memory; lower `connections`, and see `dmesg` on that host");
        }
        error.help(
            "check `gid_index`, and that the peer's address has a route, a VLAN and a neighbour entry (`ip neigh`) \
             on this port's interface",
        )
    }
}
