use super::*;
use crate::host::lossless::LosslessProfile;
use crate::host::sysfs::tree;

const D: &str = "sys/class/infiniband/mlx5_0";

const CONNECTX6: [(&str, &str); 22] = [
    ("D/fw_ver", "20.39.1002"),
    ("D/device/vendor", "0x15b3"),
    ("D/device/device", "0x101b"),
    ("D/device/numa_node", "1"),
    ("D/device/local_cpulist", "8-15"),
    ("D/device/net/eth2/mtu", ""),
    ("D/device/current_link_speed", "16.0 GT/s PCIe"),
    ("D/device/max_link_speed", "16.0 GT/s PCIe"),
    ("D/device/current_link_width", "16"),
    ("D/device/max_link_width", "16"),
    ("D/ports/1/state", "4: ACTIVE"),
    ("D/ports/1/rate", "200 Gb/sec (4X HDR)"),
    ("D/ports/1/link_layer", "Ethernet"),
    ("D/ports/1/gids/0", "fe80:0000:0000:0000:0200:00ff:fe00:0001"),
    ("D/ports/1/gids/3", "0000:0000:0000:0000:0000:ffff:c000:0201"),
    ("D/ports/1/gids/4", "0000:0000:0000:0000:0000:0000:0000:0000"),
    ("D/ports/1/gid_attrs/types/3", "RoCE v2"),
    ("D/ports/1/hw_counters/packet_seq_err", "0"),
    ("D/ports/1/hw_counters/lifespan", "12"),
    ("sys/class/net/eth2/mtu", "9000"),
    ("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never"),
    ("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "performance"),
];
const OFED: [(&str, &str); 4] = [
    ("D/tc/1/traffic_class", "Global tclass=106"),
    ("sys/class/net/eth2/ecn/roce_np/enable/3", "1"),
    ("sys/class/net/eth2/ecn/roce_rp/enable/3", "1"),
    ("sys/class/net/eth2/ecn/roce_np/cnp_dscp", "48"),
];
const MLNX_QOS: &str = "Priority trust state: dscp\n prio:3 dscp:27,26,\n prio:6 dscp:50,49,\n prio:6 dscp:48,\n\
                        enabled 0 0 0 1 0 0 0 0\nbuffer 0 0 0 1 0 0 0 0\ntx_prio3_pause: 4";
const DCB: &str =
    r#"{"pfc_cap":8,"prio_pfc":[false,false,false,true,false,false,false,false]} {"dscp_prio":[[26,3],[48,6]]}"#;

fn survey(layers: &[&[(&str, &str)]], saved: &[&str]) -> Survey {
    let files: Vec<_> =
        layers.concat().into_iter().map(|(path, text)| (path.replacen("D/", &format!("{D}/"), 1), text)).collect();
    let (_folder, root) = tree(&files.iter().map(|(path, text)| (path.as_str(), *text)).collect::<Vec<_>>());
    let mut survey = Survey::of(&root, None);
    saved.iter().for_each(|text| survey.add_saved(text, &Wanted::default()).unwrap());
    survey
}

/// The checks that did not pass, but for the two that a copy can never show.
fn doubts(survey: &Survey, wanted: Wanted) -> String {
    let checks = examine(&[("a", survey, wanted)]);
    assert!(
        checks
            .iter()
            .all(|check| check.remedy.as_ref().is_some_and(|text| !text.is_empty()) == (check.status != Status::Pass))
    );
    let doubtful =
        checks.iter().filter(|check| check.status != Status::Pass && !["memlock", "switch"].contains(&check.id));
    doubtful.map(|check| format!("{}:{}", check.id, check.status)).collect::<Vec<_>>().join(" ")
}

fn with(changes: &[(&str, &str)]) -> String {
    doubts(&survey(&[&CONNECTX6, &OFED, changes], &[MLNX_QOS]), Wanted::default())
}

#[test]
fn a_healthy_connectx6_passes_with_each_driver() {
    assert_eq!(with(&[]), "");
    let checks = examine(&[("a", &survey(&[&CONNECTX6, &OFED], &[MLNX_QOS]), Wanted::default())]);
    let detail = |id| &checks.iter().find(|check| check.id == id).unwrap().detail;
    assert_eq!(
        [detail("nic"), detail("traffic-class")],
        ["ConnectX-6, with MLNX_OFED", "class 106, which the driver forces, is DSCP 26 and priority 3"]
    );
    assert!(detail("gid").starts_with("index 3 (192.0.2.1") && detail("switch").contains("cannot see"));
    for dcb in [DCB, "prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off\ndscp-prio AF31:3 CS6:6"] {
        assert_eq!(
            doubts(&survey(&[&CONNECTX6], &[dcb]), Wanted::default()),
            "ecn:unknown cnp:unknown pause-counters:unknown"
        );
    }
}

#[test]
fn each_fault_shows_in_its_own_check() {
    assert_eq!(with(&[("D/device/device", "0x101e")]), "nic:warn");
    assert_eq!(with(&[("D/ports/1/state", "1: DOWN")]), "port:fail link-rate:unknown pcie-bandwidth:unknown");
    assert_eq!(with(&[("D/device/current_link_width", "8")]), "pcie-link:warn pcie-bandwidth:fail");
    assert_eq!(
        with(&[("sys/class/net/eth2/mtu", "1500"), ("D/ports/1/hw_counters/packet_seq_err", "7")]),
        "mtu:warn loss-counters:warn"
    );
    assert_eq!(
        with(&[("sys/class/net/eth2/ecn/roce_np/cnp_dscp", "27"), ("sys/class/net/eth2/ecn/roce_rp/enable/3", "0")]),
        "ecn:warn cnp:warn"
    );
    let wrong = MLNX_QOS.replace("enabled 0 0 0 1 0", "enabled 0 0 0 0 1");
    assert_eq!(doubts(&survey(&[&CONNECTX6, &OFED], &[&wrong]), Wanted::default()), "pfc:fail");
}

#[test]
fn infiniband_has_no_roce_checks_and_no_device_fails() {
    let infiniband = survey(&[&CONNECTX6, &[("D/ports/1/link_layer", "InfiniBand"), ("D/ports/1/lid", "0x11")]], &[]);
    assert_eq!(doubts(&infiniband, Wanted::default()), "mtu:unknown");
    assert!(
        examine(&[("a", &infiniband, Wanted::default())]).iter().all(|check| !["pfc", "switch"].contains(&check.id))
    );
    assert_eq!(doubts(&survey(&[&CONNECTX6[19..]], &[]), Wanted::default()), "device:fail");
}

#[test]
fn what_was_not_read_never_passes() {
    let checks = examine(&[(
        "a",
        &survey(&[], &["prio-pfc 0:off 1:off 2:off 3:off 4:off 5:off 6:off 7:off"]),
        Wanted::default(),
    )]);
    let known: Vec<_> =
        checks.iter().filter(|check| check.status != Status::Unknown).map(|check| (check.id, check.status)).collect();
    assert_eq!(known, [("pfc", Status::Fail)]);
}

#[test]
fn a_host_is_held_against_a_profile_and_against_other_hosts() {
    let [own, other] =
        ["9000", "1500"].map(|mtu| survey(&[&CONNECTX6, &OFED, &[("sys/class/net/eth2/mtu", mtu)]], &[MLNX_QOS]));
    let against =
        |index: usize| doubts(&own, Wanted { profile: Some(LosslessProfile::NAMED[index].1), ..Wanted::default() });
    assert_eq!([against(0), against(1)], ["", "class-override:warn profile:fail"]);
    let checks = examine(&[("a", &own, Wanted::default()), ("b", &other, Wanted::default())]);
    assert_eq!(
        checks.iter().find(|check| check.id == "hosts-agree").unwrap().detail,
        "the MTU is 4096 on a but 1024 on b"
    );
}

#[test]
fn no_saved_text_makes_it_panic() {
    let mut rng = fastrand::Rng::with_seed(8);
    let whole = [MLNX_QOS, DCB, "hca_id: d\nvendor_part_id: 4123\nport: 1\nstate: X (4)\nd 1 3 ::ffff:1.2.3.4 v2 e\nroce_np/enable/3 = 1\nglobal tclass=255"].join("\n");
    let pieces: Vec<&str> =
        whole.split_inclusive([' ', ':', ',', '\n', '/']).chain(["99", "255", "af77", "İ"]).collect();
    for _ in 0..1000 {
        let text: String = pieces
            .iter()
            .map(|piece| if rng.u8(..12) == 0 { pieces[rng.usize(..pieces.len())] } else { piece })
            .collect();
        let mut survey = Survey::default();
        let _ = survey.add_saved(&text, &Wanted::default());
        let checks =
            examine(&[("a", &survey, Wanted { profile: Some(LosslessProfile::NAMED[0].1), ..Wanted::default() })]);
        assert!(prometheus::render(&[("a", &survey)], &checks).contains("check_status"));
    }
}
