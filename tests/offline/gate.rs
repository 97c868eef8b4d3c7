//! `compare --check` must neither pass what is worse nor pass for want of figures.

use std::fs;

use crate::support::*;

const RUN: &str =
    "run connections --set verb=read --set size=16 --set batch=1 --set workers=32 --set window=24 --no-plots";

#[test]
fn simulated_regressions_fail_and_equal_runs_pass() {
    let options = ["gate", "--rounds", "1", "--seed", "7", "--binary", env!("CARGO_BIN_EXE_qpcliff")];
    let output = std::process::Command::new(root().join("scripts/benchmark")).args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn slow_firmware_fails_and_the_report_leads_with_it() {
    let folder = folder_with_testbed("");
    let here = folder.path();
    fs::write(here.join("slow.toml"), read(here, "p.toml").replace("setup_us = 1500", "setup_us = 15000")).unwrap();
    run(here, &format!("{RUN} --device sim:p.toml --out old"), 0);
    run(here, &format!("{RUN} --device sim:slow.toml --out new"), 0);
    assert!(run(here, "compare old new --check --out c", 1).contains("a QP takes 10× as long to set up"));
    let report = read(here, "c/report.html");
    assert!(report.contains("<h1>The check fails") && !report.contains("<p>old and new cannot be told apart. "));
    run(here, "compare new old --check", 0);

    let samples = read(here, "old/samples.csv");
    fs::write(here.join("old/samples.csv"), samples.split_inclusive('\n').take(9).collect::<String>()).unwrap();
    assert!(run(here, "compare old new --check", 2).contains("the baseline old is incomplete"));
    assert!(run(here, "compare new old --check", 1).contains("In old"));
}

#[test]
fn what_is_absent_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let file = |name: &str, rows: &str| {
        fs::write(here.join(name), format!("label,connections,mops,warnings\n{rows}")).unwrap()
    };
    file("both.csv", "x,1,10,\nx,1,,\ny,1,10,\n");
    file("copy.csv", "x,1,10,\nx,1,,\ny,1,10,\n");
    file("one.csv", "x,1,10,\n");
    file("empty.csv", "");
    file("lossy.csv", "x,1,5,lossy\ny,1,10,\n");
    run(here, "compare both.csv copy.csv --check", 0);
    assert!(run(here, "compare both.csv one.csv --check", 1).contains("for y, figures are missing"));
    assert!(run(here, "compare both.csv empty.csv copy.csv --check", 2).contains("empty.csv has no rows"));
    assert!(run(here, "compare both.csv copy.csv one.csv --check --where label=y", 2).contains("one.csv"));
    assert!(run(here, "compare both.csv lossy.csv --check", 1).contains("Rows of lossy are now marked lossy"));
}

#[test]
fn the_members_of_suites_meet_their_namesakes() {
    let folder = folder_with_testbed("");
    let here = folder.path();
    for (suite, verbs) in [("old", ["read", "write"]), ("same", ["read", "write"]), ("swapped", ["write", "read"])] {
        for (member, verb) in ["a", "b"].into_iter().zip(verbs) {
            run(here, &format!("{RUN} --set verb={verb} --device sim:p.toml --out {suite}/{member}"), 0);
        }
        let members = r#"[{"name": "a", "gain": []}, {"name": "b", "gain": []}]"#;
        fs::write(
            here.join(suite).join("suite.json"),
            format!(r#"{{"format": 1, "name": "s", "members": {members}}}"#),
        )
        .unwrap();
    }
    run(here, "compare old same --check", 0);
    assert!(run(here, "compare old swapped --check", 1).contains("In swapped"));
    fs::remove_dir_all(here.join("old/b")).unwrap();
    assert!(run(here, "compare old same --check", 2).contains("the baseline old is incomplete"));
}
