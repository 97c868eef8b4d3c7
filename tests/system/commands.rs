//! The small commands, and input that is refused.

use crate::support::*;

#[test]
fn bad_input_exits_2_and_leaves_no_folder() {
    let bench = Bench::new();
    bench.write("typo.toml", "[workload]\nconections = 4");
    for (line, cause) in [
        ("qpcliff run typo.toml", "typo.toml:2:1: unknown key"),
        ("qpcliff run quik", "did you mean `quick`?"),
        ("qpcliff run quick --set transport=ud", "UD cannot carry read"),
        ("qpcliff run quick --hosts -oProxyCommand=x,b", "begins with `-`"),
        ("qpcliff run quick --hosts 'a;touch x,b'", "holds `;`"),
        ("qpcliff run quick --registry 127.0.0.1:1", "cannot use memcached at 127.0.0.1:1"),
        ("PATH=/nowhere $QPCLIFF run quick", "memcached is not installed"),
        ("with-standin qpcliff run quick --device mlx5_9", "standin0 port 1 is usable"),
        ("with-standin qpcliff run quick --set connections=200000", "the largest count that fits is 131,072"),
        ("with-standin qpcliff run quick --set memory=1024G", "of memory"),
        ("with-standin qpcliff run quick --set mtu=4096", "of MTU"),
        ("with-standin qpcliff run quick --set gid_index=7", "has no GID 7"),
    ] {
        let ended = bench.run(line).expect(2, cause);
        assert!(ended.err.contains("help: ") && ended.out.is_empty() && !bench.path("results").exists(), "{line}");
    }
}

#[test]
fn a_folder_that_holds_a_run_is_only_ever_resumed() {
    let bench = Bench::new();
    let run = format!("qpcliff run x.toml {BRIEF} --set transport=tcp --out r");
    bench.run(&format!("{run} --resume")).expect(0, "");
    let first = bench.read("r/samples.csv");
    bench.run(&run).expect(2, "already holds a run");
    bench.run(&format!("{run} --resume --set size=8")).expect(2, "no longer has");
    bench.run(&format!("{run} --resume --hosts localhost,localhost,localhost")).expect(2, "had 2 hosts");
    assert_eq!(bench.read("r/samples.csv"), first);
    bench.write("r/samples.csv", &format!("{first}tcp,,loopb"));
    bench.run(&format!("{run} --resume --set size=64,8 --set repeats=2")).expect(0, "torn");
    assert!(bench.read("r/samples.csv").starts_with(&first));
    bench.ok_rows("r", 4);
}

#[test]
fn quickstart_finds_the_cliff_that_it_plants() {
    let bench = Bench::new();
    // A host with a NIC of its own would measure that.
    let without_nics = "unshare -rm sh -c 'mount -t tmpfs none /sys/class && exec \"$@\"' sh";
    let line =
        format!("{without_nics} quickstart --set verb=write --set size=64 --set window=512 --set repeats=1 --out r");
    let ended = bench.run(&line).expect(0, "the plot of the cliff: r/throughput-connections.png");
    assert!(
        ended.err.contains("planted in it: a cache of 200 QPs") && bench.path("r/throughput-connections.png").exists()
    );
    assert!(bench.read("r/report.html").contains("An emulated ConnectX, not a real NIC."));
    let cliff = &bench.json("qpcliff cliff r --json")[0];
    assert!((160..=240).contains(&cliff["knee"].as_u64().unwrap()) && cliff["source"] == "software", "{cliff}");
}
