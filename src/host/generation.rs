//! Mellanox part numbers, by name.

pub const MELLANOX_VENDORS: [u32; 2] = [0x02c9, 0x15b3];
/// Each with its PCI vendor number, and how its devices' names begin.
const OTHER_VENDORS: [(&str, u32, &str); 7] = [
    ("Broadcom", 0x14e4, "bnxt_re"),
    ("Marvell", 0x1077, "qedr"),
    ("Intel", 0x8086, "irdma"),
    ("Chelsio", 0x1425, "cxgb"),
    ("Amazon", 0x1d0f, "efa"),
    ("Huawei", 0x19e5, "hns"),
    ("AMD", 0x1dd8, "ionic"),
];

/// Physical functions, then virtual ones. Part 4126 is the virtual function of every later generation.
const PARTS: [(u32, &str); 23] = [
    (4099, "ConnectX-3"),
    (4103, "ConnectX-3 Pro"),
    (4113, "Connect-IB"),
    (4115, "ConnectX-4"),
    (4117, "ConnectX-4 Lx"),
    (4119, "ConnectX-5"),
    (4121, "ConnectX-5 Ex"),
    (4123, "ConnectX-6"),
    (4125, "ConnectX-6 Dx"),
    (4127, "ConnectX-6 Lx"),
    (4129, "ConnectX-7"),
    (4131, "ConnectX-8"),
    (41682, "BlueField"),
    (41686, "BlueField-2"),
    (41692, "BlueField-3"),
    (4100, "ConnectX-3 VF"),
    (4114, "Connect-IB VF"),
    (4116, "ConnectX-4 VF"),
    (4118, "ConnectX-4 Lx VF"),
    (4120, "ConnectX-5 VF"),
    (4122, "ConnectX-5 Ex VF"),
    (4124, "ConnectX-6 VF"),
    (4126, "mlx5 VF"),
];

pub fn is_virtual(name: &str) -> bool {
    name.ends_with(" VF")
}

/// Who makes a NIC that is known not to be a Mellanox.
pub fn other_vendor(vendor: u32, device: &str) -> Option<&'static str> {
    OTHER_VENDORS
        .into_iter()
        .find(|(_, known, prefix)| *known == vendor || device.starts_with(prefix))
        .map(|(name, ..)| name)
}

/// A ConnectX that another firm sells has that firm's vendor number, and Mellanox's part number.
pub fn name(vendor: u32, part: u32) -> Option<&'static str> {
    PARTS.into_iter().find(|(known, _)| *known == part && other_vendor(vendor, "").is_none()).map(|(_, name)| name)
}

/// The part that a name such as `ConnectX-6 Dx` stands for.
pub fn part(name: &str) -> Option<u32> {
    PARTS.into_iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(part, _)| part)
}

/// The part in a type such as `MT4129`.
pub fn part_of_type(hca_type: &str) -> Option<u32> {
    hca_type.to_uppercase().strip_prefix("MT")?.parse().ok()
}

/// The generation of a NIC's name, without its variant: `ConnectX-6` for `ConnectX-6 Dx`.
pub fn family(name: &str) -> &str {
    name.split(' ').next().unwrap_or(name)
}

/// Orders generations from the oldest on, with other names last.
pub fn age_rank(name: &str) -> usize {
    PARTS.iter().position(|(_, known)| known.eq_ignore_ascii_case(family(name))).unwrap_or(PARTS.len())
}
