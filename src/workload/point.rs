//! The workload keys. One value of each makes a point.

use super::Keyed;
use super::key::{amount, flag, fraction};
use super::values::*;
use crate::base::Result;
use crate::base::units::{GIB, MIB};

keys! {
    /// One thing to measure, as it was asked for.
    struct Point as p {
        /// What the workers do: raw, echo, herd, sequencer, atomics, drtm or write-probe.
        app: AppName, str::parse, "raw" => AppName::Raw;
        /// Of the sequencer: rpc, speculative or atomic.
        design: Design, str::parse, "rpc" => Design::Rpc, if p.app == AppName::Sequencer;
        /// Of write-probe: ordering, visibility or flush.
        probe: Probe, str::parse, "ordering" => Probe::Ordering, if p.is_probe();
        /// Of echo and the rpc sequencer: write (UC) or send (UD).
        request: Carrier, str::parse, "write" => if p.design == Design::Speculative { Carrier::Send } else { Carrier::Write },
            if p.app == AppName::Echo || p.app == AppName::Sequencer && p.design == Design::Rpc;
        /// Of echo: write (UC) or send (UD).
        reply: Carrier, str::parse, "send" => Carrier::Send, if p.app == AppName::Echo;
        /// read, write, write-imm, send, fetch-add or compare-swap.
        verb: Verb, str::parse, "read" => Verb::Read, if p.is_raw();
        /// rc, uc, ud or tcp.
        transport: Transport, str::parse, "rc" => Transport::Rc, if p.is_raw();
        /// The first host is the requester (outbound), the responder (inbound) or both (all-to-all).
        topology: Topology, str::parse, "outbound" => Topology::Outbound, if p.is_raw();
        /// How many of the other hosts take part.
        peers: Chosen, Chosen::parser(&["all"], 1, MAX_HOSTS - 1), "all" => if p.is_probe() { Chosen::Number(1) } else { Chosen::ALL }, if !p.is_probe();
        /// Connections that carry traffic at the NIC under test; for UD, destinations; for a server, clients.
        connections: u32, amount(1, MAX_CONNECTIONS), "1" => 1;
        /// Connections that exist: max (the sweep's largest count), exact (those in use) or a number.
        resident: Chosen, Chosen::parser(&["max", "exact"], 1, MAX_CONNECTIONS), "max" => Chosen::MAX, if !p.is_probe();
        /// Payload bytes; for herd, a value's.
        size: u32, amount(0, GIB), "64; 8 for atomics, 32 for echo and herd, 4K for write-probe" => p.default_size(),
            if matches!(p.app, AppName::Raw | AppName::Echo | AppName::Herd | AppName::WriteProbe);
        /// Pinned threads a host; auto is the physical cores beside the NIC, at most 16.
        workers: Chosen, Chosen::parser(&["auto"], 1, MAX_WORKERS), "auto" => if p.is_probe() { Chosen::Number(1) } else { Chosen::AUTO }, if !p.is_probe();
        /// Requests in flight per worker, over all its connections.
        window: u32, amount(1, MAX_WINDOW), "32, or more if that saturates a raw curve" => 32, if !p.is_probe();
        /// Requests per doorbell, at most `burst` and `window`; for a server, requests that it takes at once.
        batch: u32, amount(1, MAX_WINDOW), "1; 16 for a server" => if p.is_rpc() { 16 } else { 1 }, if p.is_raw() || p.is_rpc();
        /// UD QPs that each worker of a server replies on, in turn.
        qps: u32, amount(1, 64), "1" => 1, if p.is_rpc() && p.reply == Carrier::Send;
        /// Keys of herd or drtm.
        keys: u32, amount(1, GIB), "8M" => 8 << 20, if p.has_keys();
        /// How the next key is picked: uniform, round-robin or zipf:0.99.
        key_order: Order, str::parse, "uniform" => Order::Random, if p.has_keys();
        /// The share of requests that are PUTs.
        put_share: f64, fraction(0.0, 1.0), "0.05" => 0.05, if p.has_keys();
        /// Words that the atomics app adds to, each in a cache line of its own.
        words: u32, amount(1, GIB), "1" => 1, if p.app == AppName::Atomics;
        /// Requests to one connection before the next is picked.
        burst: u32, amount(1, MAX_WINDOW), "`batch`" => p.batch, if p.is_raw();
        /// One completion per this many requests; at most `burst` and `window`.
        signal_every: u32, amount(1, MAX_WINDOW), "`batch`" => p.batch, if p.is_raw();
        /// How the next connection is picked: random, round-robin or zipf:0.99.
        order: Order, str::parse, "random" => Order::Random, if !p.is_probe();
        /// Whether the payload travels in the work request: auto (up to 128 B), on or off.
        inline: Inline, Inline::parse, "auto" => Inline::Auto, if p.is_raw() || p.is_rpc();
        /// Remote bytes that a worker touches.
        memory: u64, amount(1, 1024 * GIB), "2M, or `size` if larger" => p.default_memory(), if p.is_raw();
        /// Memory regions that those bytes are registered as.
        regions: u32, amount(1, 1 << 20), "1" => 1, if p.is_raw();
        /// 4K, 2M, or auto: reserved huge pages, else transparent ones.
        pages: Pages, Pages::parse, "auto" => Pages::Auto;
        /// tuned (a thread domain, and shallow rings on huge pages) or plain (the provider's own locks and allocation).
        queues: QueueTuning, str::parse, "tuned" => QueueTuning::Tuned, if p.uses_verbs();
        /// Whether a worker's QPs share one receive queue.
        srq: bool, flag, "true on RC" => p.transport == Transport::Rc, if p.is_raw();
        /// Path MTU; auto is the lowest active MTU of the hosts.
        mtu: Chosen, mtu, "auto" => Chosen::AUTO;
        /// READs and atomics in flight on one QP; auto is the most that all hosts allow.
        rd_atomic: Chosen, Chosen::parser(&["auto"], 1, 255), "auto" => Chosen::AUTO;
        /// Whether memory is registered for PCIe relaxed ordering.
        relaxed_ordering: bool, flag, "false" => false, if p.is_raw();
        /// Traffic class (DSCP × 4 + ECN), on both ends.
        tclass: u8, amount(0, 255), "0" => 0;
        /// Service level, on both ends.
        service_level: u8, amount(0, 15), "0" => 0;
    }
}

pub const MAX_WINDOW: u64 = 1 << 16;

/// Keys whose default moves with other keys.
pub const FOLLOWERS: [&str; 4] = ["burst", "signal_every", "memory", "srq"];

/// Keys whose values are bytes.
pub const BYTE_KEYS: [&str; 3] = ["size", "memory", "mtu"];

impl Point {
    pub fn is_raw(&self) -> bool {
        self.app == AppName::Raw
    }

    /// Whether a server's CPU answers each request.
    pub fn is_rpc(&self) -> bool {
        matches!(self.app, AppName::Echo | AppName::Herd | AppName::Sequencer) && self.design != Design::Atomic
    }

    fn is_probe(&self) -> bool {
        self.app == AppName::WriteProbe
    }

    fn has_keys(&self) -> bool {
        matches!(self.app, AppName::Herd | AppName::Drtm)
    }

    fn default_size(&self) -> u32 {
        match self.app {
            AppName::Raw | AppName::Drtm if !self.verb.is_atomic() => 64,
            AppName::Echo | AppName::Herd => 32,
            AppName::WriteProbe => 4096,
            _ => 8,
        }
    }

    pub fn uses_verbs(&self) -> bool {
        self.transport != Transport::Tcp
    }

    /// A TCP stream is the one workload with no window.
    pub fn has_window(&self) -> bool {
        self.uses_verbs() || self.verb != Verb::Send
    }

    fn default_memory(&self) -> u64 {
        u64::from(self.size).max(2 * MIB)
    }

    /// A value as the samples hold it, so that `4k` is `4096`.
    pub fn spelled(key: &str, text: &str) -> Result<String> {
        let apps = AppName::ALL.iter().map(|&app| Self { app, reply: Carrier::Send, ..Self::default() });
        for mut point in apps {
            point.set(key, text)?;
            if let Some(value) = point.get(key) {
                return Ok(value);
            }
        }
        Ok(text.to_lowercase())
    }

    pub fn with_connections(&self, connections: u32) -> Self {
        Self { connections, ..self.clone() }
    }

    /// Text that is equal for equal points, to key maps with.
    pub fn identity(&self) -> String {
        Self::KEYS.iter().map(|key| self.get(key.name).unwrap_or_default()).collect::<Vec<_>>().join(",")
    }

    /// Equal for the points of one curve against connections.
    pub fn series_identity(&self) -> String {
        self.with_connections(1).identity()
    }

    /// What sets this point apart from the defaults, for messages.
    pub fn describe(&self) -> String {
        let plain = Self::from_pairs(&[("app", self.app.word())]).unwrap_or_default();
        let always = ["verb", "connections", "size"];
        let shown = Self::KEYS.iter().filter_map(|key| {
            let value = self.get(key.name)?;
            let differs = !FOLLOWERS.contains(&key.name) && plain.get(key.name).as_ref() != Some(&value);
            (differs || always.contains(&key.name) || key.name == "app" && !self.is_raw())
                .then(|| format!("{}={value}", key.name))
        });
        shown.collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_follow_the_keys_they_depend_on() {
        let point = Point::from_pairs(&[("batch", "16"), ("size", "4M"), ("transport", "UC")]).unwrap();
        assert_eq!((point.burst, point.signal_every, point.memory, point.srq), (16, 16, 4 * MIB, false));
    }

    #[test]
    fn a_point_from_the_network_is_validated() {
        let point = Point::from_pairs(&[("order", "zipf:0.5"), ("pages", "4096")]).unwrap();
        let json = serde_json::to_string(&point).unwrap();
        assert_eq!(serde_json::from_str::<Point>(&json).unwrap(), point);
        assert!(serde_json::from_str::<Point>(r#"{"connections": "0"}"#).is_err());
    }
}
