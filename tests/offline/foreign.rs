//! Tables that other programs and people wrote.

use crate::support::*;

/// The exit code, the output and the remarks of `qpcliff cliff` on a table.
fn cliff(table: &str, options: &[&str]) -> (i32, String, String) {
    qpcliff(folder_with(table).path(), &[&["cliff", "samples.csv"], options].concat())
}

fn json_of(table: &str, columns: &[&str]) -> serde_json::Value {
    let options = Vec::from_iter(columns.iter().flat_map(|column| ["--column", column]).chain(["--json"]));
    let (code, out, err) = cliff(table, &options);
    assert_eq!(code, 0, "{table}\n{err}");
    serde_json::from_str(&out).unwrap()
}

/// A header, and rows for 30 Mops up to 200 connections and 10 from 400 on.
fn falling(header: &str, row: impl Fn(u32, f64) -> String) -> String {
    let rows = [(50, 30.0), (100, 30.0), (200, 30.0), (400, 10.0), (800, 10.0)].map(|(count, mops)| row(count, mops));
    format!("{header}\n{}\n", rows.join("\n"))
}

#[test]
fn a_unit_in_a_header_or_in_a_cell_is_converted() {
    let scaled = |header: &str, factor: f64| falling(header, |count, mops| format!("{count},{},500", mops * factor));
    let rate = ["connections=1", "mops=2"];
    let bandwidth = ["connections=1", "gbps=2", "size=3"];
    let markdown = |edge: &str| {
        let header = format!("It drops:\n\n{edge}QPs | Rate | p99{edge}\n{edge}--- | ---: | ---{edge}");
        falling(&header, |count, mops| format!("{edge}**{count}** | **{} Kops** | 4 us{edge}", mops * 1e3))
    };
    for (table, columns) in [
        (scaled("qps,rate (ops/s),bytes", 1e6), &rate[..]),
        (scaled("qps,rate [Kops],bytes", 1e3), &rate),
        (scaled("qps,rate_kpps,bytes", 1e3), &rate),
        (scaled("qps,bw (GB/s),bytes", 0.5), &bandwidth),
        (scaled("qps,bw [Mb/s],bytes", 4e3), &bandwidth),
        (markdown("|"), &["connections=QPs", "mops=Rate"]),
        (markdown(""), &["connections=QPs", "mops=Rate"]),
    ] {
        let found = &json_of(&table, columns)[0];
        assert!((found["peak_mops"].as_f64().unwrap() - 30.0).abs() < 1e-6 && found["knee"] == 200, "{table}{found}");
    }
}

#[test]
fn a_table_without_a_header_loses_no_row() {
    let table = ["own", "8-way"].map(|name| falling("", |count, mops| format!("{name},{count},{mops}"))).concat();
    let found = json_of(&table.replace("\n\n", "\n"), &["series=1", "connections=2", "mops=3"]);
    let mut names = Vec::from_iter(found.as_array().unwrap().iter().map(|one| one["series"].as_str().unwrap()));
    names.sort();
    assert_eq!(names, ["8-way", "own"]);
    assert!(found[0]["knee"] == 200 && found[1]["knee"] == 200, "{found}");
}

#[test]
fn what_is_ambiguous_is_refused_with_its_cause() {
    let table = |header: &str| falling(header, |count, mops| format!("{count},{mops},{mops}"));
    for (header, columns, cause) in [
        ("connections,gbps,other", &[][..], "size"),
        ("connections,read,write", &["mops=read", "mops=write"], "more than once"),
        ("connections,bw (GB/s),other", &["mops=2"], "`GB/s` is no unit of `mops`"),
        ("qps,rate,other", &["connections=qps", "mops=rte"], "`rte`"),
    ] {
        let options = Vec::from_iter(columns.iter().flat_map(|column| ["--column", column]));
        let (code, _, err) = cliff(&table(header), &options);
        assert!(code == 2 && err.contains(cause) && err.contains("help:"), "{err}");
    }
}

#[test]
fn a_total_is_no_series_and_a_foreign_rate_parts_them() {
    let table = falling("system,connections,mops", |count, mops| format!("ours,{count},{mops}")) + "Total,1550,110\n";
    assert_eq!(json_of(&table, &["series=system"]).as_array().unwrap().len(), 1);

    let table = falling("connections,rate,mops", |count, mops| format!("{count},low,5\n{count},high,{mops}"));
    assert_eq!(json_of(&table, &[]).as_array().unwrap().len(), 2);
}

#[test]
fn latency_alone_has_a_step_and_a_capacity() {
    let table = falling("connections,p99_us", |count, mops| format!("{count},{}", 120.0 / mops));
    let (code, out, _) = cliff(&table, &[]);
    assert!(code == 0 && out.contains("between 200 and 400"), "{out}");
    for limit in ["5us", "5μs"] {
        let (_, out, err) = cliff(&table, &["--p99", limit, "--json"]);
        assert!(out.contains(r#""max_connections": 200"#), "{out}{err}");
    }
}

#[test]
fn capacity_ends_before_a_count_that_failed() {
    let table = "connections,status,mops,p99_us\n10,ok,5,2\n20,ok,5,2\n40,failed,,\n80,ok,5,2\n";
    assert!(cliff(table, &["--p99", "5us", "--json"]).1.contains(r#""max_connections": 20"#));
}

#[test]
fn a_load_that_grows_with_the_connections_is_doubted() {
    let said = |levels: &[f64]| {
        let folder = tempfile::tempdir().unwrap();
        write_levels(folder.path(), "a.csv", levels);
        run(folder.path(), "cliff a.csv", 0)
    };
    let doubt = "seems to grow with";
    assert!(said(&[2.0, 4.0, 7.9, 15.5, 24.0, 24.2, 12.0, 10.0]).contains(doubt));
    assert!(!said(&[24.0, 24.1, 24.2, 12.0, 10.0]).contains(doubt));

    // A small early step does not hide the large one.
    let verdict = said(&[30.0, 30.0, 26.0, 26.0, 26.0, 25.9, 9.0, 8.8]);
    assert!(verdict.contains("between 512 and 1,024"), "{verdict}");
}
