//! Counters that tell whether a figure was the NIC's or the network's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Nic, Root, cpu, ethtool};

/// mlx5 counts each time that a QP waited in vain for an acknowledgement.
const ACK_TIMEOUTS: &str = "local_ack_timeout_err";

words! {
    enum Event { Loss = "loss", NotReady = "rnr", Congestion = "congestion", Pause = "pause" }
}

impl Event {
    /// What a counter of mlx5, Soft-RoCE or the TCP stack counts.
    pub fn of(counter: &str) -> Option<Self> {
        let is_pause = |rest: &str| rest == "pause_ctrl_phy" || rest.starts_with("prio") && rest.ends_with("_pause");
        match counter {
            "out_of_sequence"
            | "packet_seq_err"
            | "duplicate_request"
            | ACK_TIMEOUTS
            | "roce_adp_retrans"
            | "implied_nak_seq_err"
            | "completer_retry_err"
            | "rcvd_seq_err"
            | "out_of_seq_request"
            | "RetransSegs" => Some(Self::Loss),
            "out_of_buffer" | "rnr_nak_retry_err" | "rcvd_rnr_err" | "send_rnr_err" => Some(Self::NotReady),
            "np_cnp_sent" | "np_ecn_marked_roce_packets" | "rp_cnp_handled" => Some(Self::Congestion),
            _ => {
                counter.strip_prefix("rx_").or(counter.strip_prefix("tx_")).is_some_and(is_pause).then_some(Self::Pause)
            }
        }
    }
}

pub type Counters = BTreeMap<String, u64>;

/// A port's counters of the kinds in [`Event`] that sysfs holds.
pub fn of_port(root: &Root, device: &str, port: u8) -> Counters {
    let folder = root.rdma_device(device).join(format!("ports/{port}/hw_counters"));
    let names = folder.list("").into_iter().filter(|name| Event::of(name).is_some());
    names.filter_map(|name| Some((name.clone(), folder.number(&name)?))).collect()
}

/// The pause counters of the live netdev, and the bytes that it sent on each priority.
pub fn of_netdev(netdev: &str) -> Counters {
    ethtool::statistics(netdev).into_iter().flatten().filter(|(name, _)| is_of_netdev(name)).collect()
}

pub fn is_of_netdev(counter: &str) -> bool {
    Event::of(counter) == Some(Event::Pause)
        || sent_on_priority(counter).is_some()
        || counter.ends_with("_global_pause")
}

/// A VLAN or a bond has neither pause counters nor PFC; the netdevs of the PCI function do.
pub fn physical_netdev(root: &Root, nic: &Nic) -> Option<String> {
    let below = root.rdma_device(&nic.device).list("device/net");
    nic.netdev.iter().find(|name| below.contains(name)).or(below.first()).cloned()
}

pub fn sent_on_priority(counter: &str) -> Option<u8> {
    counter.strip_prefix("tx_prio")?.strip_suffix("_bytes")?.parse().ok()
}

fn of_tcp(root: &Root) -> Counters {
    let table = root.text("proc/net/snmp").unwrap_or_default();
    let mut lines = table.lines().filter(|line| line.starts_with("Tcp:")).map(str::split_whitespace);
    let pairs = lines.next().zip(lines.next()).into_iter().flat_map(|(names, values)| names.zip(values));
    let known = pairs.filter(|(name, _)| Event::of(name).is_some());
    known.filter_map(|(name, value)| Some((name.into(), value.parse().ok()?))).collect()
}

/// A host's counters at one moment.
pub struct CounterReading {
    counters: Counters,
    ticks: Option<(u64, u64)>,
}

/// What changed on a host while it was under load. A kind of event that it cannot count is absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CounterChanges {
    pub events: BTreeMap<Event, u64>,
    /// How many of the losses were ack timeouts.
    pub ack_timeouts: u64,
    /// The priority that carried most of the bytes sent.
    pub priority: Option<u8>,
    /// The busy share of all the machine's CPUs.
    pub cpu_load: Option<f64>,
}

impl CounterReading {
    /// Reads the NIC's counters or, with no NIC, the TCP stack's.
    pub fn take(root: &Root, nic: Option<&Nic>) -> Self {
        let mut counters = nic.map_or_else(|| of_tcp(root), |nic| of_port(root, &nic.device, nic.port));
        if let Some(nic) = nic.filter(|nic| nic.hardware) {
            counters.extend(physical_netdev(root, nic).iter().flat_map(|name| of_netdev(name)));
        }
        Self { counters, ticks: cpu::ticks(root) }
    }

    pub fn since(&self, earlier: &Self) -> CounterChanges {
        let changes = self.counters.iter().filter_map(|(name, &now)| {
            let before = *earlier.counters.get(name)?;
            // Some are 32 bits wide and wrap.
            Some((name, now.checked_sub(before).unwrap_or_else(|| now.wrapping_sub(before) & u64::from(u32::MAX))))
        });
        let mut events = BTreeMap::new();
        for (event, change) in changes.clone().filter_map(|(name, change)| Some((Event::of(name)?, change))) {
            *events.entry(event).or_default() += change;
        }
        let ack_timeouts = changes.clone().find(|(name, _)| *name == ACK_TIMEOUTS).map_or(0, |(_, change)| change);
        let sent = changes.filter_map(|(name, bytes)| Some((bytes, sent_on_priority(name)?)));
        let ticks = self.ticks.zip(earlier.ticks).filter(|(now, before)| now.1 > before.1);
        CounterChanges {
            events,
            ack_timeouts,
            priority: sent.max().filter(|(bytes, _)| *bytes > 0).map(|(_, priority)| priority),
            cpu_load: ticks.map(|(now, before)| now.0.saturating_sub(before.0) as f64 / (now.1 - before.1) as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_summed_by_kind_across_a_wrap() {
        let reading = |values: [u64; 6]| {
            let names = [
                "out_of_sequence",
                "packet_seq_err",
                "rx_prio3_pause",
                "rx_prio3_pause_duration",
                "tx_prio0_bytes",
                "tx_prio3_bytes",
            ];
            CounterReading { counters: names.map(String::from).into_iter().zip(values).collect(), ticks: None }
        };
        let evidence = reading([2, 15, 7, 999, 10, 5000]).since(&reading([u64::from(u32::MAX), 10, 0, 0, 0, 0]));
        assert_eq!(evidence.events, BTreeMap::from([(Event::Loss, 8), (Event::Pause, 7)]));
        assert_eq!(evidence.priority, Some(3));
    }
}
