//! A run that is stopped and resumed ends as one that was not. These run on the simulated testbed.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const RUN: &str = "run x.toml --device sim:p.toml --no-plots";

/// A testbed whose best load is not the default, and an experiment that leaves the load to the run.
fn testbed() -> tempfile::TempDir {
    let folder = folder_with_testbed("round_trip_ns = 2000");
    let experiment = "[workload]\nverb = 'read'\nconnections = '64..4096 x4'\n[cluster]\nlabel = 'Zürich ≥ 4'";
    fs::write(folder.path().join("x.toml"), experiment).unwrap();
    folder
}

fn edit_record(run: &Path, edit: impl FnOnce(&mut Value)) {
    let mut record: Value = serde_json::from_str(&read(run, "run.json")).unwrap();
    edit(&mut record);
    fs::write(run.join("run.json"), record.to_string()).unwrap();
}

/// Keeps the header and so many rows of a file.
fn keep_rows(run: &Path, name: &str, count: usize) {
    let kept: String = read(run, name).split_inclusive('\n').take(count + 1).collect();
    fs::write(run.join(name), kept).unwrap();
}

/// What was measured, in no particular order.
fn points(run: &Path, name: &str) -> Vec<String> {
    let columns = ["control", "label", "verb", "connections", "workers", "window", "burst", "order", "repeat"];
    let kept = rows(run, name).into_iter().filter(|row| row.get("control").is_none_or(|name| name != "saturation"));
    let mut points = Vec::from_iter(kept.map(|row| format!("{:?}", columns.map(|column| row.get(column)))));
    points.sort();
    points
}

#[test]
fn a_run_that_is_stopped_at_any_sample_ends_the_same() {
    let folder = testbed();
    let here = folder.path();
    run(here, &format!("{RUN} --explain --out whole"), 0);
    let whole = here.join("whole");
    let probes = rows(&whole, "controls.csv").iter().filter(|row| row["control"] == "saturation").count();
    let [samples, controls] = ["samples.csv", "controls.csv"].map(|name| rows(&whole, name).len());
    assert_ne!(rows(&whole, "samples.csv")[0]["window"], "32");

    let mut rng = fastrand::Rng::with_seed(22);
    for round in 0..30 {
        // The probes of the load come first, then the sweep, and then the controls.
        let done = rng.usize(0..samples + controls);
        let stopped = here.join(format!("stopped{round}"));
        copy_folder(&whole, &stopped);
        let samples_done = done.saturating_sub(probes).min(samples);
        keep_rows(&stopped, "samples.csv", samples_done);
        keep_rows(&stopped, "controls.csv", done - samples_done);
        edit_record(&stopped, |record| {
            record["finished"] = json!(false);
            if done < probes {
                record["chosen"] = json!({"relaxed_ordering": true});
            }
        });
        run(here, &format!("resume stopped{round} --explain --no-plots"), 0);
        for name in ["samples.csv", "controls.csv"] {
            assert_eq!(points(&stopped, name), points(&whole, name), "{name}, stopped after {done} rows");
        }
    }
}

#[test]
fn the_chosen_load_and_the_first_command_are_kept() {
    let folder = testbed();
    let here = folder.path();
    run(here, &format!("{RUN} --set repeats=1 --out r"), 0);
    let before = read(here, "r/samples.csv");
    run(here, "resume r --no-plots", 0);
    assert_eq!(read(here, "r/samples.csv"), before);
    run(here, "resume r --no-plots --set repeats=2", 0);
    assert_eq!(json(here, "cliff r --json").as_array().unwrap().len(), 1);
    let record: Value = serde_json::from_str(&read(here, "r/run.json")).unwrap();
    assert_eq!([&record["command"][1], &record["resumed"][1]["command"][1]], ["run", "resume"]);
}

#[test]
fn defaults_follow_a_grid_that_grows_and_the_controls_stay() {
    for grown in ["batch=1,4", "size=64,4M"] {
        let folder = testbed();
        let here = folder.path();
        run(here, &format!("{RUN} --explain --out r"), 0);
        let controls = read(here, "r/controls.csv");
        run(here, &format!("resume r --no-plots --set {grown}"), 0);
        let last = rows(here, "r/samples.csv").pop().unwrap();
        assert!(last["burst"] == last["batch"] && last["memory"].parse::<u64>().ok() >= last["size"].parse().ok());

        // The first series now has another name.
        run(here, "resume r --no-plots --explain", 0);
        let is_of_first_series = |row: &Row| row["control"] == "after" && row["batch"] == "1" && row["size"] == "64";
        let kept = rows(here, "r/controls.csv").into_iter().filter(is_of_first_series).count();
        assert_eq!(kept, controls.matches(",after,").count(), "{grown}");
        assert_eq!(json(here, "explain r --json --no-plots")[0]["cause"], "qp-cache");
    }
}

#[test]
fn a_row_that_is_torn_inside_a_character_garbles_no_label() {
    let folder = testbed();
    let here = folder.path();
    run(here, &format!("{RUN} --out r"), 0);
    let whole = read(here, "r/samples.csv");
    fs::write(here.join("r/samples.csv"), &whole.as_bytes()[..whole.rfind('ü').unwrap() + 1]).unwrap();
    run(here, "resume r --no-plots", 0);
    let rows = rows(here, "r/samples.csv");
    assert!(rows.len() == whole.lines().count() - 1 && rows.iter().all(|row| row["label"] == "Zürich ≥ 4"));
}

#[test]
fn other_hardware_is_refused() {
    for (pointer, value, named) in
        [("/nic/link_gbps", json!(25.0), "link rate was 25"), ("/cpu", json!("Z80"), "CPU was Z80")]
    {
        let folder = folder_with_testbed("link_gbps = 100");
        let here = folder.path();
        run(here, "run quick --device sim:p.toml --no-plots --out r", 0);
        edit_record(&here.join("r"), |record| *record["hosts"][0].pointer_mut(pointer).unwrap() = value);
        assert!(run(here, "resume r --set repeats=9", 2).contains(named));
    }
}

#[test]
fn what_is_wrong_with_a_suite_is_laid_to_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    copy_folder(&root().join("tests/released/suite"), &here.join("s"));
    assert!(run(here, "explain s", 2).contains("suite"));
    fs::write(here.join("s/suite.json"), r#"{"format": 1, "name": 3}"#).unwrap();
    assert!(run(here, "resume s", 2).contains("suite.json is not valid"));
}

#[test]
fn what_earlier_releases_stored_opens_and_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    copy_folder(&root().join("tests/released"), here);
    assert!(run(here, "plot suite", 0).contains("This suite is incomplete"));
    assert!(run(here, "resume suite --dry-run", 0).contains("left: 0 of"));
    assert!(run(here, "resume chosen-window --dry-run", 0).contains("left: 0 of"));

    let before = rows(here, "modelled/samples.csv");
    run(here, "resume modelled --no-plots --explain --set repeats=2", 0);
    let after = rows(here, "modelled/samples.csv");
    assert!(before.iter().zip(&after).all(|(old, new)| old.iter().all(|(column, cell)| new[column] == *cell)));
    assert!(after.len() == 2 * before.len() && json(here, "cliff modelled --json").as_array().unwrap().len() == 1);
}
