//! Runs over TCP, which need no RDMA device.

use crate::support::*;

#[test]
fn every_verb_and_topology_runs_on_three_hosts() {
    let bench = Bench::new();
    let grid =
        "--set verb=read,write,send --set topology=outbound,inbound,all-to-all --set size=3,300K --set peers=1,2";
    let hosts =
        "--hosts localhost,localhost,localhost --set connections=5 --set window=4 --set batch=2 --set duration=150ms";
    bench.run(&format!("qpcliff run x.toml {BRIEF} --set transport=tcp {grid} {hosts} --out r")).expect(0, "");
    for row in bench.ok_rows("r", 36) {
        assert_eq!([&row["source"], &row["path"], &row["verified"]], ["tcp", "loopback", "true"]);
        assert_eq!(row["p50_us"].is_empty(), row["verb"] == "send", "{row:?}");
    }
}

#[test]
fn it_holds_8192_connections_from_a_low_file_limit() {
    let bench = Bench::new();
    bench
        .run(&format!(
            "prlimit --nofile=256: qpcliff run x.toml {BRIEF} --set transport=tcp --set connections=8192 --out r"
        ))
        .expect(0, "");
    bench.ok_rows("r", 1);
}

#[test]
fn thirty_two_agents_share_a_memcached_and_leave_nothing_in_it() {
    let bench = Bench::new();
    let (_server, address) = bench.memcached();
    ask_memcached(&address, "set theirs 0 0 1\r\nx\r\n");
    let stat = |name: &str| -> u64 {
        let stats = ask_memcached(&address, "stats\r\n");
        stats.lines().find_map(|line| line.strip_prefix(&format!("STAT {name} "))).unwrap().trim().parse().unwrap()
    };
    let hosts = ["localhost"; 32].join(",");
    let sets = [31, 31 * 16].map(|connections| {
        let before = stat("cmd_set");
        let point = format!("--set transport=tcp --set topology=all-to-all --set connections={connections}");
        bench.run(&format!("qpcliff run x.toml {BRIEF} --set duration=500ms {point} --hosts {hosts} --registry {address} --out r{connections}")).expect(0, "");
        bench.ok_rows(&format!("r{connections}"), 1);
        stat("cmd_set") - before
    });
    // Only heartbeats differ. One write a connection would add 14,880.
    assert!(sets[1] < sets[0] + 2000, "{sets:?}");
    assert_eq!(stat("curr_items"), 1);
}

#[cfg(not(feature = "verbs"))]
#[test]
fn a_build_without_verbs_says_so() {
    Bench::new().run("qpcliff run quick").expect(2, "built without RDMA support");
}
