//! The stand-in itself: it must be no kinder than a ConnectX, and other programs must run on it.

use crate::support::*;

#[test]
fn each_broken_rule_is_caught() {
    let bench = Bench::new();
    bench.run("cc -o breaches $PROJECT/tests/system/breaches.c -libverbs").expect(0, "");
    for (breach, status, logged) in [
        ("none", "success", "violations=0"),
        ("state", "refused", "QP state is out of order"),
        ("gid", "refused", "source GID is not"),
        ("mtu", "refused", "path MTU is above"),
        ("peer", "retry counter exceeded", "connected to another"),
        ("lkey", "local protection error", "local key does not grant"),
        ("bounds", "remote access error", "remote key does not grant"),
        ("access", "remote access error", "does not allow this access"),
        ("receive", "RNR retry counter exceeded", "violations=0"),
        ("overflow", "refused", "send queue overflow"),
        ("overrun", "success", "completion queue overrun"),
        ("order", "success", "CQ destroyed before its QPs"),
        ("leak", "success", "MR leaked"),
    ] {
        bench.write("standin.log", "");
        bench.start(&format!("with-standin ./breaches {breach}")).finish(20).expect(0, status);
        assert!(bench.read("standin.log").contains(logged), "{breach}: {}", bench.read("standin.log"));
    }
}

#[test]
fn perftest_sees_the_planted_rate() {
    let bench = Bench::new();
    // perftest's server listens on every address, so both ends get a network namespace to themselves.
    let pair = "ip link set lo up; with-standin \"$@\" >server.log &
        until ss -ltn | grep -q 18515; do sleep 0.05; done; with-standin \"$@\" 127.0.0.1 && wait $!";
    bench.write("pair", pair);
    for test in [
        "ib_write_bw",
        "ib_read_bw -q 4",
        "ib_atomic_bw",
        "ib_send_bw --use-srq",
        "ib_write_bw -c UC --use_old_post_send",
        "ib_write_bw -c XRC",
        "ib_read_bw -c DC",
    ] {
        let line =
            format!("STANDIN_CACHE=100 STANDIN_HIT_NS=100000 unshare -rn sh pair {test} -x 3 -F -s 8 -n 2000 -Q 1");
        let printed = bench.start(&line).finish(60).expect(0, "standin0").out;
        let result = printed.lines().find(|line| line.trim_start().starts_with("8 ")).expect(&printed);
        let mops: f64 = result.split_whitespace().last().unwrap().parse().unwrap();
        let planted = if test.ends_with("DC") { 0.0078 } else { 0.01 };
        assert!((0.8..1.01).contains(&(mops / planted)), "{test}: {result}");
    }
}
