//! What a run shows while it works, the ways to end it, and going on with it.

use crate::support::*;

#[test]
fn slow_firmware_is_shown_and_the_results_come_before_the_closing() {
    let bench = Bench::new();
    let keys = format!("{BRIEF} --set connections=8,1024 --set workers=1 --set repeats=1");
    let run = format!("qpcliff run x.toml {keys} --out r");
    bench.run(&format!("{run} --dry-run")).expect(0, "3s for set-up)\nset-up: 1,024 connections are made and closed");
    let said = bench.run(&format!("STANDIN_COMMAND_US=2000 with-standin bash -c '{run} 2>&1'")).expect(0, "").out;
    let place = |words: &str| said.find(words).unwrap_or_else(|| panic!("no `{words}` in {said}"));
    assert!(
        place("making 1,024 connections: ") < place("peak Mops")
            && place("peak Mops") < place("closing 1,024 connections")
    );
}

#[test]
fn a_hang_up_ends_a_run_and_resume_finishes_it() {
    let bench = Bench::new();
    let keys = format!("{BRIEF} --set connections=4,16 --set repeats=40 --set refine=false --set name=mine");
    // Tests that are started under nohup ignore SIGHUP, and so would the run.
    let run = bench.start(&format!("--default-signal=HUP with-standin qpcliff run x.toml {keys} --out r"));
    bench.wait_for_rows("r", 2);
    signal(run.pid(), libc::SIGHUP);
    run.finish(15).expect(1, "`qpcliff resume r` goes on");

    let before = bench.read("r/samples.csv");
    let left = 80 - bench.table("r/samples.csv").len();
    bench.run("qpcliff resume r --dry-run").expect(0, &format!("left: {left} of the 80 samples"));
    bench.run("qpcliff resume r --dry-run --set size=8").expect(2, "no longer has");
    bench.run("qpcliff resume r --dry-run --hosts localhost,localhost,localhost").expect(2, "had 2 hosts");
    assert_eq!(bench.read("r/samples.csv"), before);
    bench.run("with-standin qpcliff resume r --no-plots").expect(0, "");
    assert!(bench.read("r/samples.csv").starts_with(&before) && bench.table("r/samples.csv").len() == 80);
    assert!(bench.read("r/run.json").contains(r#""name": "mine""#));
    bench.run("qpcliff resume .").expect(2, "holds no run.json");
}

#[test]
fn a_run_outlasts_a_stall_of_memcached() {
    let bench = Bench::new();
    let run =
        bench.start(&format!("with-standin qpcliff run x.toml {BRIEF} --set connections=4 --set repeats=40 --out r"));
    bench.wait_for_rows("r", 2);
    let memcached = run.child("memcached");
    signal(memcached, libc::SIGSTOP);
    std::thread::sleep(std::time::Duration::from_secs(6));
    signal(memcached, libc::SIGCONT);
    run.finish(60).expect(0, "");
    assert_eq!(bench.table("r/samples.csv").len(), 40);
}

#[test]
fn a_memcached_without_passwords_serves_on_loopback() {
    let bench = Bench::new();
    std::fs::create_dir(bench.path("bin")).unwrap();
    bench.write("bin/memcached", "#!/bin/sh\ncase \" $* \" in *' -Y '*) exit 1 ;; ' -V ') exec echo memcached 1.5.6 ;; esac\nexec /usr/bin/memcached \"$@\"\n");
    bench.run("chmod -R a+rx .").expect(0, "");
    let old = |command: &str| bench.run(&format!("bash -c 'PATH=$PWD/bin:$PATH qpcliff {command}'"));
    old(&format!("run x.toml {BRIEF} --set transport=tcp --set connections=2 --out r")).expect(0, "takes no password");
    let checks = old("doctor").out;
    assert!(checks.contains("pass    memcached       memcached 1.5.6"), "{checks}");
}
