//! Where requests go, and the drawing of their remote addresses.

use std::ops::Range;

use super::{piece_bytes, stride};
use crate::apps::rdma::FarEnd;
use crate::verbs::{Destination, RemoteRegion, Requests};
use crate::worker::Rng;
use crate::workload::Point;

pub enum Targets {
    /// A SEND on a connected QP names no place.
    Implied,
    /// Each peer's memory.
    Memory(Vec<RemoteRegion>),
    /// Each peer's address handle. All datagrams leave through one QP.
    Datagrams(Vec<Destination>),
}

/// Spreads requests evenly over the slots of the responders' memory.
pub struct Addresser {
    burst: usize,
    is_atomic: bool,
    stride: u64,
    slots_per_region: u64,
    /// One draw can serve a burst: memory is cut into a part for each of its requests, and each takes the same slot
    /// of its own part. This is a part's slots, unless there are several regions or much would be left untouched.
    slots_per_part: Option<u64>,
    rng: Rng,
}

impl Addresser {
    pub fn new(point: &Point, rng: Rng) -> Self {
        let stride = stride(point);
        let slots_per_region = piece_bytes(point) / stride;
        let burst = u64::from(point.burst);
        let covers_memory = |part: &u64| part * burst >= slots_per_region - slots_per_region / 64;
        Self {
            burst: point.burst as usize,
            is_atomic: point.verb.is_atomic(),
            stride,
            slots_per_region,
            slots_per_part: Some(slots_per_region / burst).filter(|part| point.regions == 1 && covers_memory(part)),
            rng,
        }
    }

    /// Addresses some `bursts` of a lap, each to the far end of the link that `picks` has for it.
    #[inline(always)]
    pub fn address(
        &mut self,
        requests: &mut Requests,
        bursts: Range<usize>,
        picks: &[u32],
        targets: &Targets,
        ends: &[FarEnd],
    ) {
        let (burst, stride) = (self.burst, self.stride);
        let requests_of = |index: usize| index * burst..(index + 1) * burst;
        let end_of = |index: usize| ends[picks[index] as usize];
        // A local copy stays in a register.
        let mut rng = self.rng;
        match (targets, self.slots_per_part) {
            (Targets::Implied, _) => {}
            (Targets::Datagrams(peers), _) => {
                for index in bursts {
                    let end = end_of(index);
                    requests.address(requests_of(index), peers[end.peer as usize], end.qp);
                }
            }
            // With one region at one peer, the keys stay as they are.
            (Targets::Memory(peers), Some(slots)) if peers.len() == 1 && burst == 1 => {
                requests.move_to(bursts, || peers[0].address.wrapping_add(rng.below(slots) * stride));
            }
            (Targets::Memory(peers), Some(slots)) if peers.len() == 1 => {
                for index in bursts {
                    let mut next = peers[0].address.wrapping_add(rng.below(slots) * stride);
                    requests.move_to(requests_of(index), || {
                        let after = next.wrapping_add(slots * stride);
                        std::mem::replace(&mut next, after)
                    });
                }
            }
            (Targets::Memory(peers), _) => {
                for index in bursts {
                    let memory = if let [only] = &peers[..] { only } else { &peers[end_of(index).peer as usize] };
                    let next = || {
                        let region = memory.piece(rng.below(memory.keys.len() as u64));
                        region.offset(rng.below(self.slots_per_region) * stride)
                    };
                    match self.is_atomic {
                        true => requests.aim::<true>(requests_of(index), next),
                        false => requests.aim::<false>(requests_of(index), next),
                    }
                }
            }
        }
        self.rng = rng;
    }
}
