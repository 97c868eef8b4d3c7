//! How packets are addressed, on InfiniBand and on RoCE.

use std::fmt;
use std::net::Ipv6Addr;
use std::ptr::NonNull;

use rdma_sys::*;
use serde::{Deserialize, Serialize};

use super::{Device, Plain, created, with_neighbour};
use crate::base::{Context, Error, Result};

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

impl Path {
    pub(super) fn attributes(&self, peer: Address) -> ibv_ah_attr {
        let mut attributes = ibv_ah_attr::zeroed();
        (attributes.port_num, attributes.sl, attributes.dlid) = (self.port, self.service_level, peer.lid.unwrap_or(0));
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
        error.at(format_args!("from {} (index {}) to {peer}", self.local, self.gid_index)).help(
            "check `gid_index`, and that the peer's address has a route, a VLAN and a neighbour entry (`ip neigh`) \
             on this port's interface",
        )
    }
}

/// An address handle, valid as long as the device that made it.
#[derive(Clone, Copy)]
pub struct Destination {
    pub(super) handle: NonNull<ibv_ah>,
}

impl Device {
    /// The handle for a peer, made on first use. A device serves one path.
    pub fn destination(&self, path: &Path, peer: Address) -> Result<Destination> {
        if let Some(&(_, handle)) = self.handles.borrow().iter().find(|(known, _)| *known == peer) {
            return Ok(Destination { handle });
        }
        // SAFETY: the domain is allocated, and the attributes are only read.
        let create = || created(unsafe { ibv_create_ah(self.domain.as_ptr(), &mut path.attributes(peer)) });
        let handle = with_neighbour(create)
            .cannot(format_args!("create an address handle on {}", self.name))
            .map_err(|error| path.unreachable(peer, error))?;
        self.handles.borrow_mut().push((peer, handle));
        Ok(Destination { handle })
    }
}
