//! `cliff` and `plot`, on samples made up here.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// The exit code, standard output and standard error.
fn qpcliff(folder: &Path, args: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_qpcliff")).current_dir(folder).args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn folder_with(samples: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("samples.csv"), samples).unwrap();
    folder
}

fn cliffs(samples: impl AsRef<[u8]>) -> Value {
    let (code, out, err) = qpcliff(folder_with(samples).path(), &["cliff", ".", "--json"]);
    assert_eq!(code, 0, "{err}");
    serde_json::from_str(&out).unwrap()
}

/// 64 B falls after 16 connections and 4K stays level. Rows from 64 connections on carry `warning`.
fn sweep(warning: &str) -> String {
    let mut text = String::from("source,nic,path,hosts,verb,size,connections,repeat,status,mops,warnings,error\n");
    for (size, count, repeat) in [64, 4096].into_iter().flat_map(|s| (0..15).map(move |n| (s, 1 << (n / 3 * 2), n % 3)))
    {
        let level = match (size, count) {
            (4096, _) => 3.0,
            (_, ..=16) => 40.0,
            _ => 10.0,
        };
        let (mops, warning) = (level * (0.99 + 0.01 * f64::from(repeat)), if count >= 64 { warning } else { "" });
        writeln!(text, "hardware,ConnectX-6,wire,a;b,read,{size},{count},{repeat},ok,{mops},{warning},").unwrap();
    }
    text
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn the_json_gives_each_series_its_cliff() {
    let found = cliffs(sweep(""));
    let keys = ["series", "workload", "peak_mops", "knee", "next", "knee_interval", "drop", "shape"];
    let expected = json!(["size=64", {"verb": "read", "size": 64}, 40.0, 16, 64, [16, 64], 0.75, "cliff"]);
    assert_eq!(keys.iter().map(|key| found[0][key].clone()).collect::<Value>(), expected);
    assert!(found[0]["verdict"].as_str().unwrap().contains("the pair's"));
    assert_eq!(json!([found[1]["shape"], found[1]["knee"], found[1]["inconclusive"]]), json!(["flat", null, false]));
}

#[test]
fn warnings_qualify_the_verdict() {
    assert!(cliffs(sweep("lossy"))[0]["verdict"].as_str().unwrap().contains("may not be the NIC's"));
    assert_eq!(cliffs(sweep("unsaturated"))[1]["inconclusive"], true);
    let software = cliffs(sweep("").replace("hardware,ConnectX-6", "software,rxe0"));
    assert!(software[0]["verdict"].as_str().unwrap().contains("not a real NIC's"));
}

#[test]
fn published_curves_read_as_their_authors_describe() {
    // Novakovic et al., "Storm", SYSTOR 2019, Fig. 1.
    let curves = [[9.6, 8.4, 3.5, 2.4, 2.0, 1.8, 1.7, 1.6], [34.9, 33.1, 31.3, 29.3, 27.3, 25.6, 24.7, 23.7]];
    let mut text = String::from("series,connections,mops\n");
    for (name, curve) in ["cx3pro", "cx5"].iter().zip(curves) {
        (1..).zip(curve).for_each(|(step, mops)| writeln!(text, "{name},{},{mops}", 160 * step).unwrap());
    }
    let found = cliffs(text);
    let reading = |at: usize| json!([found[at]["series"], found[at]["shape"], found[at]["knee"]]);
    assert_eq!([reading(0), reading(1)], [json!(["cx3pro", "cliff", 160]), json!(["cx5", "slope", 320])]);
}

#[test]
fn a_spreadsheets_copy_reads_like_the_original() {
    let saved = sweep("").replace("a;b", "\"a|b\"").replace(',', ";").replace('.', ",").replace('|', ";");
    let saved = format!("\u{feff}My run\n\n{saved}").replace('\n', "\r\n").replace(";4096;", ";4 KiB;");
    assert_eq!(cliffs(saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), cliffs(sweep("")));
}

#[test]
fn plot_writes_the_same_bytes_each_time() {
    let folder = folder_with(sweep("lossy"));
    let (code, out, err) = qpcliff(folder.path(), &["plot", "."]);
    assert_eq!((code, out.lines().last()), (0, Some("report: ./report.html")), "{err}");
    assert!(out.contains("cliff (lossy)") && out.contains("gone from 4 KiB"), "{out}");
    let first = files(folder.path());
    for stem in ["throughput-connections", "throughput-size", "heat-map"] {
        assert!(
            first[&format!("{stem}.png")].starts_with(b"\x89PNG") && first[&format!("{stem}.pdf")].starts_with(b"%PDF")
        );
        let svg = String::from_utf8_lossy(&first[&format!("{stem}.svg")]);
        assert!(svg.contains("ConnectX-6, hardware, wire") && svg.contains("lossy"), "{stem}");
    }
    assert!(String::from_utf8_lossy(&first["summary.csv"]).contains("read,64,1,3,0,40,39.00634,40.99366,39.6,40.4,"));
    qpcliff(folder.path(), &["plot", "."]);
    assert!(first == files(folder.path()));
}

#[test]
fn labels_stay_text() {
    let folder = folder_with("series,connections,mops\n=1+<script>x</script>,1,2\n");
    assert_eq!(qpcliff(folder.path(), &["plot", "."]).0, 0);
    let files = files(folder.path());
    let text = |name: &str| String::from_utf8_lossy(&files[name]).into_owned();
    for name in ["report.html", "throughput-connections.svg", "cliffs.md"] {
        assert!(!text(name).contains("<script>"), "{name}");
    }
    for name in ["summary.csv", "throughput-connections.csv", "cliffs.csv"] {
        assert!(text(name).contains("\n'=1+"), "{name}");
    }
}

#[test]
fn a_run_without_a_sample_reports_why() {
    let folder = folder_with("connections,status,mops,error\n1,failed,,no route\n");
    let (code, out, _) = qpcliff(folder.path(), &["plot", "."]);
    assert!(code == 1 && out.contains("failed (1 sample): no route"), "{out}");
}

#[test]
fn bad_input_is_refused_and_no_input_is_overwritten() {
    let folder = folder_with("connections,mops\n1,2\n");
    let refused = |args: &[&str], cause: &str| {
        let (code, _, err) = qpcliff(folder.path(), args);
        assert!(code == 2 && err.contains(cause) && err.contains("help:"), "{err}");
    };
    refused(&["cliff", "absent"], "cannot read absent");
    fs::write(folder.path().join("run.json"), r#"{"format": 2}"#).unwrap();
    refused(&["cliff", "."], "format 2");
    fs::rename(folder.path().join("samples.csv"), folder.path().join("summary.csv")).unwrap();
    refused(&["plot", "summary.csv", "--out", "."], "would be overwritten");
}
