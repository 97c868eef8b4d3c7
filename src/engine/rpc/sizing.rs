//! The QPs and buffers of one RPC worker. The estimate of a host's needs and the worker itself both follow this.

use super::Service;
use super::ring::Rings;
use crate::engine::Build;
use crate::engine::common::role::Role;
use crate::host::nic::Limits;
use crate::workload::Point;
use crate::workload::apps::rpc::{Carrier, ServerKeys};

/// The room in the send queue of each connected QP.
pub const LINK_DEPTH: u32 = 32;

/// The words of a service's longest message.
pub fn longest<S: Service>(point: &Point) -> usize {
    S::request_words(point).into_iter().fold(S::reply_words(point), usize::max)
}

pub fn rings<S: Service>(build: &Build) -> Rings {
    let point = &build.envelope;
    let lanes = if S::IS_PARTITIONED { build.layout.workers } else { 1 };
    let writing_clients = match S::carriers(point).request {
        Carrier::Write => build.layout.connections,
        Carrier::Send => 0,
    };
    Rings::new(lanes, writing_clients, point.window, S::request_words(point))
}

pub struct Sizing {
    /// Whether each link has a UC QP.
    pub has_link_qps: bool,
    /// The UD QPs that it sends on, and the room in the send queue of each.
    pub sending_qps: u32,
    pub send_depth: u32,
    /// The most messages in one doorbell.
    pub longest_chain: u32,
    /// The UD QPs that it receives on, and the receives posted on each: twice what can be on its way there.
    pub receiving_qps: u32,
    pub receive_depth: u32,
}

impl Sizing {
    pub fn of<S: Service>(build: &Build, role: Role, limits: &Limits) -> Self {
        let point = &build.envelope;
        let carriers = S::carriers(point);
        let if_sent = |carrier, qps| match carrier {
            Carrier::Send => qps,
            Carrier::Write => 0,
        };
        let (sending_qps, receiving_qps) = match role {
            Role::Server => (
                if_sent(carriers.reply, point.own.read::<ServerKeys>().qps),
                if_sent(carriers.request, build.layout.peers),
            ),
            Role::Client => (if_sent(carriers.request, 1), if_sent(carriers.reply, 1)),
        };
        let (longest_chain, incoming) = match role {
            Role::Server => (point.batch, build.layout.workers * point.window),
            Role::Client => (point.window, point.window),
        };
        Self {
            has_link_qps: carriers.include(Carrier::Write),
            sending_qps,
            send_depth: 2 * longest_chain + LINK_DEPTH,
            longest_chain,
            receiving_qps,
            receive_depth: (2 * incoming).max(256).min(limits.queue_depth),
        }
    }
}
