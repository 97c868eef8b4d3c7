//! Output of host tools that someone saved: `mlnx_qos`, `dcb`, `ibv_devinfo`, `show_gids`, `ethtool -S`, and counters
//! or settings that `grep` printed from sysfs. Fragments will do.

use super::survey::Port;
use super::{Survey, Wanted};
use crate::base::{Error, Result};
use crate::host::counters::{self, Event};
use crate::host::generation;
use crate::host::nic::{self, Gid, LinkLayer};

impl Survey {
    /// Adds a text to the wanted port. Where it names devices, only that port's device, or else the first, is read.
    pub fn add_saved(&mut self, text: &str, wanted: &Wanted) -> Result<()> {
        let chosen = self.port(wanted).and_then(|chosen| self.ports.iter().position(|port| std::ptr::eq(port, chosen)));
        let index = chosen.unwrap_or_else(|| {
            let mut port = Port::default();
            port.nic.device = wanted.device.unwrap_or_default().into();
            port.nic.port = wanted.port.unwrap_or(1) as u8;
            self.ports.push(port);
            self.ports.len() - 1
        });
        let port = &mut self.ports[index];
        port.nic.forced_tclass = nic::forced_class(text).or(port.nic.forced_tclass);
        if port.qos.read(text) | device_info(port, text) | gids(port, text) | counts(port, text) {
            return Ok(());
        }
        Err(Error::input("it holds nothing that the doctor can read for this port")
            .help("give the output of mlnx_qos, dcb pfc show, dcb app show, ibv_devinfo, show_gids or ethtool -S"))
    }
}

/// Takes a name for a port that has none, and says whether it is this port's.
fn is_named(port: &mut Port, device: &str) -> bool {
    if port.nic.device.is_empty() {
        port.nic.device = device.into();
    }
    port.nic.device.eq_ignore_ascii_case(device)
}

fn device_info(port: &mut Port, text: &str) -> bool {
    let mut is_device = false;
    let mut is_port = false;
    let mut any = false;
    let mut lane_gbps = None;
    let mut lanes = None;
    for (name, value) in text.lines().filter_map(|line| line.split_once(':')) {
        let name = name.trim().to_lowercase();
        let first = value.split_whitespace().next().unwrap_or_default();
        let nic = &mut port.nic;
        let lower = first.to_lowercase();
        match name.as_str() {
            "hca_id" => {
                is_device = is_named(port, first);
                is_port = false;
                any |= is_device;
            }
            _ if !is_device => {}
            "fw_ver" => nic.firmware = Some(first.into()),
            "vendor_id" => nic.vendor = u32::from_str_radix(lower.trim_start_matches("0x"), 16).unwrap_or(0),
            "vendor_part_id" => {
                nic.part = first.parse().unwrap_or(0);
                if let Some(name) = generation::name(nic.vendor, nic.part) {
                    nic.generation = Some(name.into());
                    nic.hardware = true;
                    port.knows_kind = true;
                    port.is_virtual = generation::is_virtual(name);
                }
            }
            "port" => is_port = first.parse() == Ok(nic.port),
            _ if !is_port => {}
            "state" => {
                let state =
                    value.rsplit('(').next().and_then(|number| number.trim().trim_end_matches(')').parse().ok());
                port.knows_state = state.is_some();
                nic.unusable = state.and_then(nic::state_problem).map(String::from);
            }
            "active_mtu" => nic.active_mtu = first.parse().unwrap_or(0),
            "port_lid" => nic.lid = first.parse().unwrap_or(0),
            "link_layer" => {
                port.knows_link_layer = true;
                nic.link_layer = if lower == "ethernet" { LinkLayer::Ethernet } else { LinkLayer::InfiniBand };
            }
            "active_width" => lanes = lower.trim_end_matches('x').parse::<f64>().ok(),
            "active_speed" => lane_gbps = first.parse::<f64>().ok(),
            _ => {}
        }
    }
    port.nic.link_gbps = lanes.zip(lane_gbps).map(|(lanes, gbps)| lanes * gbps).or(port.nic.link_gbps);
    any
}

fn gids(port: &mut Port, text: &str) -> bool {
    let mut found = Vec::new();
    for line in text.lines() {
        let [device, number, index, value, ref rest @ ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        let version = rest.iter().position(|word| ["v1", "v2"].contains(&word.to_lowercase().as_str()));
        let (Ok(index), Ok(value), Some(version)) = (index.parse(), value.parse(), version) else { continue };
        if is_named(port, device) && number.parse() == Ok(port.nic.port) {
            found.extend(Gid::new(index, value, Some(rest[version].ends_with('2'))));
            // An InfiniBand port has no interface there.
            if let Some(interface) = rest.get(version + 1) {
                port.nic.link_layer = LinkLayer::Ethernet;
                port.knows_link_layer = true;
                port.interface.get_or_insert(interface.to_string());
            }
        }
    }
    let any = !found.is_empty();
    if any {
        port.nic.gids = found;
        port.knows_gids = true;
    }
    any
}

fn counts(port: &mut Port, text: &str) -> bool {
    let mut any = false;
    for (path, value) in text.lines().filter_map(|line| line.rsplit_once(':')) {
        let name = path.rsplit('/').next().unwrap_or_default().trim().to_lowercase();
        let device = path.split_once("/infiniband/").and_then(|(_, rest)| rest.split('/').next());
        if let Some(value) =
            value.trim().parse().ok().filter(|_| Event::of(&name).is_some() || counters::is_of_netdev(&name))
            && device.is_none_or(|device| is_named(port, device))
        {
            port.counters.insert(name, value);
            any = true;
        }
    }
    any
}
