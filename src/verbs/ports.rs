//! The ports of this host's devices, with their limits and GIDs.

use std::net::Ipv6Addr;

use rdma_sys::*;

use super::Device;
use super::ffi::{Plain, succeeded};
use crate::base::{Context, Result};
use crate::host::nic::{Gid, Limits, LinkLayer, state_problem, transport_problem};
use crate::host::partition::PartitionKey;
use crate::host::{Nic, Root};

/// Every port, usable or not.
pub fn ports() -> Vec<Nic> {
    let root = Root::live();
    let unusable =
        |device: &str, reason: String| Nic { device: device.into(), port: 1, unusable: Some(reason), ..Nic::default() };
    let names = Device::names();
    let mut ports = Vec::new();
    for name in &names {
        match Device::open_named(name).and_then(|device| ports_of(&device, &root)) {
            Ok(found) => ports.extend(found),
            Err(error) => ports.push(unusable(name, format!("fails ({})", error.message))),
        }
    }
    let hidden = root.rdma_devices().into_iter().filter(|name| !names.contains(name));
    ports.extend(hidden.map(|name| unusable(&name, "has no node in /dev/infiniband, or no provider library".into())));
    ports
}

fn ports_of(device: &Device, root: &Root) -> Result<Vec<Nic>> {
    let mut whole = ibv_device_attr::zeroed();
    // SAFETY: the context is open and the struct is the library's own size.
    succeeded(unsafe { ibv_query_device(device.context.as_ptr(), &mut whole) }).cannot("query the device")?;
    let firmware: String = whole.fw_ver.iter().take_while(|&&c| c != 0).map(|&c| char::from(c as u8)).collect();
    // SAFETY: an open context keeps its device. Newer libraries have transports that the Rust enum may lack, so it
    // is read as the integer that it is.
    let transport = unsafe { (&raw const (*device.context.as_ref().device).transport_type).cast::<i32>().read() };
    let describe = |port: u8| {
        let mut link = ibv_port_attr::zeroed();
        // SAFETY: the call fills a prefix of the zeroed struct.
        succeeded(unsafe { ibv_query_port(device.context.as_ptr(), port, (&raw mut link).cast()) })
            .cannot(format_args!("query port {port}"))?;
        let unusable = transport_problem(transport).or(state_problem(link.state));
        let count = |limit: i32| limit.max(0) as u32;
        let mut nic = Nic {
            device: device.name.clone(),
            port,
            unusable: unusable.map(String::from),
            vendor: whole.vendor_id,
            part: whole.vendor_part_id,
            firmware: Some(firmware.clone()).filter(|version| !version.is_empty()),
            card_guid: u64::from_be(whole.sys_image_guid),
            link_layer: if link.link_layer == LINK_LAYER_ETHERNET {
                LinkLayer::Ethernet
            } else {
                LinkLayer::InfiniBand
            },
            active_mtu: 128 << link.active_mtu.min(5),
            lid: link.lid,
            needs_grh: link.flags & GRH_REQUIRED != 0,
            gids: (0..link.gid_tbl_len.min(256)).filter_map(|index| gid(device, root, port, index as u8)).collect(),
            pkeys: (0..link.pkey_tbl_len).filter_map(|index| partition_key(device, port, index)).collect(),
            limits: Limits {
                qps: count(whole.max_qp),
                queue_depth: count(whole.max_qp_wr),
                cq_entries: count(whole.max_cqe),
                regions: count(whole.max_mr),
                rd_atomic: count(whole.max_qp_rd_atom.min(whole.max_qp_init_rd_atom)).min(255),
                message_bytes: link.max_msg_sz,
                atomics: whole.atomic_cap != ibv_atomic_cap::IBV_ATOMIC_NONE,
                srq_depth: count(whole.max_srq_wr),
                ..Limits::default()
            },
            ..Nic::default()
        };
        nic.read_sysfs(root);
        Ok(nic)
    };
    (1..=whole.phys_port_cnt).map(describe).collect()
}

const LINK_LAYER_ETHERNET: u8 = 2;
const GRH_REQUIRED: u8 = 1;
const GID_TYPE_ROCE_V2: u32 = 2;

/// `ibv_gid_entry`, which headers before rdma-core 32 lack.
#[derive(Default)]
#[repr(C, align(8))]
struct GidEntry {
    gid: [u8; 16],
    gid_index: u32,
    port: u32,
    gid_type: u32,
    interface_index: u32,
}

fn gid(device: &Device, root: &Root, port: u8, index: u8) -> Option<Gid> {
    type QueryGid = unsafe extern "C" fn(*mut ibv_context, u32, u32, *mut GidEntry, u32, usize) -> libc::c_int;
    let context = device.context.as_ptr();
    let mut entry = GidEntry::default();
    // SAFETY: the symbol, which came with rdma-core 32, has this signature wherever it exists, and a null
    // pointer becomes `None`. Both queries write only into `entry`, and every bit pattern is a GID.
    let (typed, raw) = unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"_ibv_query_gid_ex".as_ptr());
        let query = std::mem::transmute::<*mut libc::c_void, Option<QueryGid>>(symbol);
        let size = size_of::<GidEntry>();
        let typed = query.is_some_and(|query| query(context, port.into(), index.into(), &mut entry, 0, size) == 0);
        if !typed && ibv_query_gid(context, port, index.into(), (&raw mut entry.gid).cast()) != 0 {
            return None;
        }
        (typed, entry.gid)
    };
    let from_sysfs = || root.rdma_device(&device.name).text(&format!("ports/{port}/gid_attrs/types/{index}"));
    let roce_v2 =
        if typed { Some(entry.gid_type == GID_TYPE_ROCE_V2) } else { from_sysfs().map(|kind| kind == "RoCE v2") };
    Gid::new(index, Ipv6Addr::from(raw), roce_v2)
}

fn partition_key(device: &Device, port: u8, index: u16) -> Option<PartitionKey> {
    let mut value = 0;
    // SAFETY: the context is open, and the call writes one key.
    succeeded(unsafe { ibv_query_pkey(device.context.as_ptr(), port, index.into(), &mut value) }).ok()?;
    PartitionKey::new(index, u16::from_be(value))
}
