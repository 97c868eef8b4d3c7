//! `compare`, `import` and the published figures.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn the_published_curves_have_their_known_readings_and_their_credit() {
    let folder = tempfile::tempdir().unwrap();
    let found = json(folder.path(), "cliff published --json");
    for (series, shape, knee) in [
        ("fasst16-cx3-11hosts", "cliff", Some(88)),
        ("storm19-cx3pro", "cliff", Some(160)),
        ("storm19-cx5", "slope", Some(320)),
        ("erpc19-cx5", "slope", Some(112)),
        ("herd14-cx3-ud-outbound", "flat", None),
    ] {
        let one = found.as_array().unwrap().iter().find(|one| one["series"] == series).unwrap();
        assert_eq!(json!([one["shape"], one["knee"], one["source"]]), json!([shape, knee, "published"]));
    }
    let said = run(folder.path(), "compare published", 0);
    assert!(said.contains("cliff (load-varies)") && said.contains("SYSTOR 2019"), "{said}");
    for stem in ["throughput-connections", "relative-connections"] {
        let svg = read(folder.path(), &format!("comparison/{stem}.svg"));
        assert!(
            ["ConnectX-3", "Connect-IB", "ConnectX-5", "ConnectX-6", "OSDI"].iter().all(|word| svg.contains(word)),
            "{stem}"
        );
    }
}

#[test]
fn two_runs_show_their_changes_and_what_else_differs() {
    let folder = tempfile::tempdir().unwrap();
    let faster =
        sweep("").replace(",ok,9.9,", ",ok,19.9,").replace(",ok,10,", ",ok,20,").replace(",ok,10.1,", ",ok,20.1,");
    for (name, samples, firmware) in [("old", sweep(""), "20.1"), ("new", faster, "20.2")] {
        let record = json!({"format": 1, "hosts": [{"name": "a", "cpu": "same", "nic": {"firmware": firmware}}]});
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("samples.csv"), samples).unwrap();
        fs::write(folder.path().join(name).join("run.json"), record.to_string()).unwrap();
    }
    run(folder.path(), "compare old new --out c", 0);
    assert_eq!(read(folder.path(), "c/differences.csv"), "what,value,in\nfirmware,20.1,old\nfirmware,20.2,new\n");
    let changes = read(folder.path(), "c/changes.csv");
    assert_eq!([changes.matches("+100.0%,yes").count(), changes.matches("+0.0%,no").count()], [2, 8], "{changes}");
}

#[test]
fn many_logs_make_one_sweep_and_a_failed_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    for (qps, mpps) in [(1, "8.000000"), (64, "8.100000"), (128, "2.000000")] {
        let header = "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]";
        fs::write(
            here.join(format!("{qps}.log")),
            format!("RDMA_Read BW Test\nNumber of qps : {qps}\n{header}\n8 9 0 0.5 {mpps}\n"),
        )
        .unwrap();
    }
    fs::write(here.join("bad.log"), "Failed to create QP.\n Couldn't create IB resources\n").unwrap();
    fs::write(here.join("lat.log"), "#bytes #iterations t_avg[usec]\n2 1000 1.5\n").unwrap();
    assert!(run(here, "import bad.log --out none", 2).contains("run failed") && !here.join("none").exists());
    run(here, "import 1.log 64.log 128.log bad.log lat.log --out r --set nic=ConnectX-5", 1);
    let found = json(here, "cliff r --json");
    assert_eq!(
        json!([found[0]["knee"], found[0]["source"], found[0]["warnings"], found[1]]),
        json!([64, "imported", ["load-varies"], null])
    );
    assert!(read(here, "r/points.csv").contains("perftest latency,,,,2,,,1.5"));
    assert!(run(here, "import 1.log --out r", 2).contains("already holds a run"));
}
