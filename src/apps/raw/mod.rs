//! Plain verbs with nothing on top: the rules for its points, and the sizes of its queues and buffers.

mod depth;
#[cfg(feature = "verbs")]
mod receiver;
#[cfg(feature = "verbs")]
mod requester;
mod script;
#[cfg(feature = "verbs")]
mod targets;
#[cfg(feature = "verbs")]
mod verify;
#[cfg(feature = "verbs")]
mod worker;

use self::depth::{receive_depth, send_depth, shared_depth};
use self::script::Script;
use super::{App, Build, Checked, Needs, Seat, refuse};
use crate::base::Result;
use crate::host::nic::Limits;
use crate::worker::Worker;
use crate::workload::queue::Service;
use crate::workload::{Inline, Layout, Point, Topology, Transport, Verb, Warning, Warnings};

pub struct Raw;

/// Each connection is verified with a message of at most this size, in a slot of its own.
const CHECK_BYTES: usize = 64;
/// Verification messages in flight.
const CHECK_WINDOW: usize = 64;

/// The distance between buffers: whole cache lines, except that atomics work on words.
fn stride(point: &Point) -> u64 {
    let header = if point.transport == Transport::Ud { 40 } else { 0 };
    if point.verb.is_atomic() { 8 } else { (u64::from(point.size) + header).max(1).next_multiple_of(64) }
}

/// The bytes of each of the responder's regions.
fn piece_bytes(point: &Point) -> u64 {
    let share = point.memory / u64::from(point.regions);
    (if point.regions == 1 { share.next_multiple_of(8) } else { share / 64 * 64 }).max(stride(point))
}

/// The requester's payload buffers: one for each request in flight, as far as 2 MiB go.
fn local_bytes(point: &Point) -> u64 {
    let line = stride(point).max(64);
    (line * u64::from(point.window).max(64)).min(2 << 20).max(line)
}

fn service(point: &Point) -> Service {
    match point.transport {
        Transport::Ud => Service::Datagram,
        Transport::Uc => Service::Unreliable,
        Transport::Rc | Transport::Tcp => Service::Reliable,
    }
}

impl App for Raw {
    fn check(&self, point: &Point) -> Checked {
        let (verb, transport) = (point.verb, point.transport);
        let carried = match transport {
            Transport::Ud => verb == Verb::Send,
            Transport::Uc => !verb.fetches(),
            _ => true,
        };
        if !carried {
            let help = if transport == Transport::Ud { "send" } else { "send, write or write-imm" };
            let cause = format!("{} cannot carry {verb}", transport.word().to_uppercase());
            let help = format!("use {help}, or transport = \"rc\"; several [[workload]] tables can mix them");
            return refuse(&["verb", "transport"], cause, help);
        }
        if verb.is_atomic() && point.size != 8 {
            return refuse(
                &["size"],
                format!("{verb} moves 8 bytes, not {}", point.size),
                "leave `size` out, or set it to 8",
            );
        }
        if verb.fetches() && point.inline == Inline::On {
            return refuse(
                &["inline"],
                format!("{verb} has no payload to inline"),
                "set `inline` to \"auto\" or \"off\"",
            );
        }
        if transport == Transport::Uc && point.srq {
            return refuse(&["srq"], "UC has no shared receive queues", "set `srq = false`");
        }
        if transport == Transport::Ud && point.size > point.mtu.number().unwrap_or(4096) {
            return refuse(
                &["size"],
                format!("a UD message of {} B exceeds the MTU", point.size),
                "lower `size`, or use rc or uc",
            );
        }
        if point.memory / u64::from(point.regions) < u64::from(point.size) {
            let cause =
                format!("{} B in {} regions cannot hold a message of {} B", point.memory, point.regions, point.size);
            return refuse(&["memory", "regions"], cause, "raise `memory`, or lower `regions` or `size`");
        }
        Ok(())
    }

    fn creation_parameters(&self, point: &Point) -> Point {
        let blank = Point::default();
        // Receives stay posted from point to point, and regions are cut once, so both fix the buffers.
        let buffers = if point.verb.is_two_sided() || point.regions > 1 { point } else { &blank };
        Point {
            verb: if point.verb.is_two_sided() { Verb::Send } else { Verb::Write },
            size: buffers.size,
            memory: buffers.memory,
            window: blank.window,
            batch: blank.batch,
            burst: blank.burst,
            signal_every: blank.signal_every,
            order: blank.order,
            inline: blank.inline,
            ..point.clone()
        }
    }

    fn payload_bytes(&self, point: &Point) -> u32 {
        if point.verb.fetches() { 0 } else { point.size }
    }

    fn topology(&self, point: &Point) -> Topology {
        point.topology
    }

    fn needs(&self, build: &Build, rank: u16, limits: &Limits) -> Needs {
        let (point, layout) = (&build.envelope, &build.layout);
        let (links, workers) = (u64::from(layout.connections_at(rank)), u64::from(layout.workers));
        let (requests, responds) = (layout.requests(rank), layout.responds(rank));
        let (datagrams, receives) = (point.transport == Transport::Ud, responds && point.verb.is_two_sided());
        let mut needs = Needs {
            message_bytes: point.size,
            datagram_bytes: if datagrams { point.size } else { 0 },
            atomics: point.verb.is_atomic(),
            shared_receives: receives && point.srq,
            ..Needs::default()
        };
        let own_links = links.div_ceil(workers) as usize;
        let depth = |link| receive_depth(point, own_links, link, limits);
        let link_qp = |link| {
            let receives = if receives && !point.srq { depth(link) } else { 0 };
            match requests && !datagrams {
                true => build.qp_kind(service(point), send_depth(point, link), receives, build.inline_bytes),
                false => build.qp_kind(service(point), 1, receives, 0),
            }
        };
        if responds || !datagrams {
            needs.largest_qps.push(link_qp(0));
            for link in 0..own_links {
                needs.add_smaller_qps(workers.min(links - link as u64 * workers), link_qp(link), limits);
            }
        }
        if requests && datagrams {
            needs.add_qps(workers, build.qp_kind(Service::Datagram, point.window, 0, build.inline_bytes), limits);
        }
        if requests {
            needs.add_completion_queues(workers, u64::from(point.window).max(CHECK_WINDOW as u64));
            needs.add_memory(workers, local_bytes(point), 1);
        }
        if responds {
            needs.add_memory(workers, piece_bytes(point) * u64::from(point.regions), point.regions);
            needs.registered_bytes += links * CHECK_BYTES as u64;
        }
        if receives {
            let own = || (0..own_links).map(|link| u64::from(depth(link))).sum();
            needs.add_completion_queues(
                workers,
                if point.srq { shared_depth(point, layout, limits).into() } else { own() },
            );
        }
        needs
    }

    fn spins(&self, point: &Point, layout: &Layout, rank: u16) -> bool {
        layout.requests(rank) || point.verb.is_two_sided()
    }

    fn narrowest_window(&self, point: &Point) -> Option<u32> {
        Some(Script::of(point).narrowest_window())
    }

    fn fetches(&self, point: &Point) -> bool {
        point.verb.fetches()
    }

    fn is_lossy(&self, point: &Point) -> bool {
        !point.transport.is_reliable()
    }

    fn warnings(&self, point: &Point, layout: &Layout, rd_atomic: u32) -> Warnings {
        let fewest = layout.fewest_links_of_a_requester();
        let too_few_reads = point.verb.fetches() && fewest * rd_atomic < point.window;
        let uncounted = point.transport == Transport::Uc && point.verb == Verb::Write;
        let all = [(fewest == 0 || too_few_reads, Warning::ReducedLoad), (uncounted, Warning::SendCompletions)];
        all.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
    }

    #[cfg(feature = "verbs")]
    fn worker(&self, build: &Build, seat: Seat) -> Result<Box<dyn Worker>> {
        Ok(Box::new(worker::RawWorker::new(build, seat)?))
    }
}
