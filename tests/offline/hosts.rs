//! Accepting a cluster, with each simulated host under test in turn.

use std::fs;

use serde_json::json;

use crate::support::*;

const RUN: &str =
    "run connections --set verb=read --set size=16 --set batch=1 --set under_test=each --device sim:p.toml --out r";

#[test]
fn a_host_with_a_sixth_of_the_cache_is_named_wherever_it_stands() {
    for bad in [&[][..], &["n01"], &["n07"], &["n16"], &["n03", "n05"], &["n09", "n10"]] {
        let tables: String = bad.iter().map(|host| format!("[host.{host}]\nqp_cache = 167\n")).collect();
        let folder = folder_with_testbed(&format!("noise = 0.02\n{tables}"));
        let here = folder.path();
        run(here, &format!("{RUN} --hosts n[01-16] --no-plots"), 0);
        assert_eq!(json(here, "compare r --json")["outliers"], json!(bad));
        run(here, "compare r --check", i32::from(!bad.is_empty()));
    }
}

#[test]
fn it_ends_in_one_page_and_resumes() {
    let folder = folder_with_testbed("[host.b]\nqp_cache = 167");
    let here = folder.path();
    assert!(run(here, &format!("{RUN} --hosts a,b,c --dry-run"), 0).contains("Each of 3 hosts"));
    let said = run(here, &format!("{RUN} --hosts a,b,c"), 0);
    assert!(
        said.starts_with("Of 3 hosts, one is worse than the rest: b.") && here.join("r/pairs.png").exists(),
        "{said}"
    );

    let whole = read(here, "r/samples.csv");
    let count = whole.lines().count();
    fs::write(here.join("r/samples.csv"), whole.split_inclusive('\n').take(count / 2).collect::<String>()).unwrap();
    assert!(run(here, "compare r --check", 1).contains("hosts"));
    assert!(run(here, "resume r --hosts a,c,d", 2).contains("take turns"));
    assert!(run(here, "resume r --no-plots", 0).starts_with("Of 3 hosts, one is worse than the rest: b."));
    assert_eq!(read(here, "r/samples.csv").lines().count(), count);
}

#[test]
fn a_host_that_cannot_be_started_is_named_and_the_others_are_measured() {
    let folder = folder_with_testbed("");
    let here = folder.path();
    let site = "[cluster]\nhosts = 'n[1-4]'\ndevice = 'sim:p.toml'\n[cluster.host.n2]\ndevice = 'sim:absent.toml'";
    fs::write(here.join("site.toml"), site).unwrap();
    let said = run(here, &format!("{} --cluster site.toml --no-plots", RUN.replace(" --device sim:p.toml", "")), 1);
    assert!(said.contains("None of the 3 hosts") && said.contains("n2 could not be reached"), "{said}");
    assert!(rows(here, "r/samples.csv").iter().any(|row| row["hosts"] == "n1;n3"));
    assert_eq!(json(here, "compare r --json")["unreachable"], json!(["n2"]));
}
