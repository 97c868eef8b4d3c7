//! The checks of a NIC, its port and its slot.

use super::survey::{Port, driver_name};
use super::{Check, Status, Survey, Wanted};
use crate::base::units::significant;
use crate::host::nic::{IS_DOWN, LACKS_SUBNET_MANAGER};
use crate::host::{cpu, partition, route};

pub fn checks(survey: &Survey, port: Option<&Port>, wanted: &Wanted) -> Vec<Check> {
    let mut checks = vec![device(survey, port)];
    let Some(port) = port else { return checks };
    checks.extend([nic(survey, port), state(port), address(port, wanted), mtu(port)]);
    checks.extend((!port.may_be_roce() && !port.nic.pkeys.is_empty()).then(|| partitions(port)));
    if !port.is_software() {
        checks.extend([firmware(port), rate(port), numa(survey, port)]);
        checks.extend(pcie(port));
    }
    checks
}

fn device(survey: &Survey, chosen: Option<&Port>) -> Check {
    let name = |port: &Port| format!("{} port {}", port.nic.device, port.nic.port);
    let others = survey.ports.iter().filter(|port| chosen.is_none_or(|chosen| !std::ptr::eq(*port, chosen)));
    let others: Vec<String> = others
        .map(|port| format!("{} {}", name(port), port.nic.unusable.as_deref().unwrap_or("is there too")))
        .collect();
    match chosen {
        Some(port) if port.nic.device.is_empty() => {
            Check::unknown("device", "the list of devices", "ibv_devinfo -v > devinfo.txt   # and pass it with --from")
        }
        Some(port) => Check::pass("device", [&[format!("checking {}", name(port))][..], &others].concat().join("; ")),
        None if !survey.is_complete => {
            Check::unknown("device", "/sys", "qpcliff doctor   # on the host that has the NIC")
        }
        None if others.is_empty() => {
            let remedy = "sudo modprobe -a mlx5_ib ib_uverbs   # without a NIC: scripts/softroce-setup add INTERFACE";
            Check::new("device", Status::Fail, "there is no RDMA device", remedy)
        }
        None => Check::new(
            "device",
            Status::Fail,
            format!("there is no such port; {}", others.join("; ")),
            "qpcliff doctor   # without --device",
        ),
    }
}

fn nic(survey: &Survey, port: &Port) -> Check {
    let nic = &port.nic;
    let name = nic.generation.clone().unwrap_or_else(|| format!("PCI device {:04x}:{:04x}", nic.vendor, nic.part));
    let name = survey.is_ofed.map_or(name.clone(), |is_ofed| format!("{name}, with {}", driver_name(is_ofed)));
    let remedy = "qpcliff doctor --device DEVICE   # a physical NIC, from `ibv_devices`";
    if !port.knows_kind {
        Check::unknown("nic", "the NIC's generation", format!("ibv_devinfo -d {}", port.device()))
    } else if port.is_software() {
        Check::new("nic", Status::Warn, "a software device, whose rates say nothing about a real NIC", remedy)
    } else if port.is_virtual {
        Check::new(
            "nic",
            Status::Warn,
            format!("{name}: a virtual function, which shares the NIC's caches with others"),
            remedy,
        )
    } else {
        Check::pass("nic", name)
    }
}

fn firmware(port: &Port) -> Check {
    match &port.nic.firmware {
        Some(version) => Check::pass("firmware", format!("firmware {version}")),
        None => Check::unknown("firmware", "the firmware's version", format!("ibv_devinfo -d {}", port.device())),
    }
}

fn state(port: &Port) -> Check {
    let remedy = match port.nic.unusable.as_deref().unwrap_or_default() {
        IS_DOWN if port.may_be_roce() => {
            format!("sudo ip link set {} up   # and check the cable and the switch port", port.interface())
        }
        IS_DOWN => format!("ibstat {}   # check the cable and the switch port", port.device()),
        LACKS_SUBNET_MANAGER => "sudo systemctl start opensm   # on one host of the fabric".into(),
        _ => "sudo modprobe ib_uverbs && sudo apt install ibverbs-providers   # a container also needs /dev/infiniband"
            .into(),
    };
    let layer = if port.knows_link_layer { format!(" ({:?})", port.nic.link_layer) } else { String::new() };
    match &port.nic.unusable {
        Some(problem) => Check::new("port", Status::Fail, format!("the port {problem}{layer}"), remedy),
        None if port.knows_state => Check::pass("port", format!("the port is active{layer}")),
        None => Check::unknown("port", "the port's state", format!("ibv_devinfo -d {}", port.device())),
    }
}

fn rate(port: &Port) -> Check {
    // A port that is down reports a rate too.
    match port.nic.link_gbps.filter(|&gbps| gbps > 0.0 && port.nic.unusable.is_none()) {
        Some(gbps) => Check::pass("link-rate", format!("{gbps} Gb/s")),
        None => Check::unknown("link-rate", "the link's rate", format!("ibstat {}", port.device())),
    }
}

fn address(port: &Port, wanted: &Wanted) -> Check {
    let nic = &port.nic;
    if !port.may_be_roce() {
        return match nic.lid {
            0 | 0xffff => Check::unknown(
                "gid",
                "the port's LID",
                format!("ibstat {}   # a subnet manager gives it one", port.device()),
            ),
            lid => Check::pass("gid", format!("InfiniBand, addressed by LID {lid}")),
        };
    }
    if !port.knows_gids {
        return Check::unknown("gid", "the GID table", "show_gids > gids.txt   # and pass it with --from");
    }
    let remedy = format!("sudo ip address add ADDRESS/PREFIX dev {}", port.interface());
    let version = |v2: Option<bool>| v2.map_or("", |v2| if v2 { " v2" } else { " v1" });
    let table: Vec<String> =
        nic.gids.iter().map(|gid| format!("{} {}{}", gid.index, gid.ip(), version(gid.roce_v2))).collect();
    match route::gid(nic, &[], &[], wanted.gid_index) {
        Ok((gid, reason)) => {
            let status = match gid.roce_v2 {
                None => Status::Unknown,
                Some(v2) => Status::Warn.unless(v2 && !route::is_link_local(gid.ip())),
            };
            Check::new(
                "gid",
                status,
                format!("index {} ({}; {reason}), of: {}", gid.index, gid.ip(), table.join(", ")),
                remedy,
            )
        }
        Err(error) => Check::new("gid", Status::Fail, error.message, remedy),
    }
}

fn partitions(port: &Port) -> Check {
    let keys = partition::listed(&port.nic.pkeys);
    match port.nic.pkeys.iter().find(|key| key.is_full_member()) {
        Some(key) => {
            Check::pass("pkey", format!("a full member of the partition {key} (index {}), of: {keys}", key.index))
        }
        None => Check::new(
            "pkey",
            Status::Warn,
            format!("only a limited member ({keys}), which cannot reach other limited members"),
            "less /etc/opensm/partitions.conf   # on the subnet manager's host; the port needs `full` in a partition",
        ),
    }
}

fn mtu(port: &Port) -> Check {
    let remedy = match port.may_be_roce() {
        true => {
            format!("sudo ip link set {} mtu 4200   # on every host, and at least that on the switch", port.interface())
        }
        false => format!("ibv_devinfo -d {}   # the subnet manager sets the MTU", port.device()),
    };
    match port.nic.active_mtu {
        0 => Check::unknown("mtu", "the path MTU", remedy),
        4096.. => Check::pass("mtu", "the RDMA MTU is 4096"),
        less => Check::new(
            "mtu",
            Status::Warn,
            format!("the RDMA MTU is {less}, so larger messages take more packets"),
            remedy,
        ),
    }
}

fn pcie(port: &Port) -> [Check; 2] {
    let remedy = format!(
        "sudo lspci -vv -s \"$(basename \"$(realpath /sys/class/infiniband/{}/device)\")\" | grep Lnk",
        port.device()
    );
    let fix = format!("{remedy}   # then move the NIC to a faster or wider slot");
    let link = match port.nic.pcie.zip(port.most_pcie) {
        Some((now, most)) => Check::new(
            "pcie-link",
            Status::Warn.unless(now.gbps() >= most.gbps()),
            format!("{now}, of at most {most}"),
            &fix,
        ),
        None => Check::unknown("pcie-link", "the PCIe link", &remedy),
    };
    let bandwidth = match port.nic.pcie.zip(port.nic.link_gbps.filter(|_| port.nic.unusable.is_none())) {
        Some((now, gbps)) => {
            let detail = format!("PCIe carries {} Gb/s, and the port {gbps}", significant(now.gbps(), 3));
            Check::new("pcie-bandwidth", Status::Fail.unless(now.gbps() >= gbps), detail, fix)
        }
        None => Check::unknown("pcie-bandwidth", "PCIe's rate or the port's", remedy),
    };
    [link, bandwidth]
}

fn numa(survey: &Survey, port: &Port) -> Check {
    let near = port.near_cpus.as_deref().unwrap_or("unknown");
    let usable = cpu::parse_list(near)
        .zip(survey.allowed_cpus.as_ref())
        .map(|(near, allowed)| near.iter().any(|cpu| allowed.contains(cpu)));
    match port.nic.numa_node {
        Some(node) if usable == Some(false) => {
            let detail = format!("the NIC is on node {node}, and this process may use none of its CPUs ({near})");
            Check::new(
                "numa",
                Status::Warn,
                detail,
                format!("numactl --cpunodebind={node} qpcliff doctor   # or ask the scheduler for that node"),
            )
        }
        Some(node) => Check::pass("numa", format!("the NIC is on node {node}, with CPUs {near}")),
        None if survey.numa_nodes == 1 => Check::pass("numa", "the host has one node"),
        None => Check::unknown(
            "numa",
            "the NIC's NUMA node",
            "lstopo   # then name the CPUs beside the NIC with --set cores=LIST",
        ),
    }
}
