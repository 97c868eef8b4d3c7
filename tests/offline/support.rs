//! Starting qpcliff, and samples that are made up for it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// The exit code, standard output and standard error.
pub fn qpcliff(folder: &Path, args: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_qpcliff")).current_dir(folder).args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn folder_with(samples: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("samples.csv"), samples).unwrap();
    folder
}

pub fn cliffs(samples: impl AsRef<[u8]>) -> Value {
    let (code, out, err) = qpcliff(folder_with(samples).path(), &["cliff", ".", "--json"]);
    assert_eq!(code, 0, "{err}");
    serde_json::from_str(&out).unwrap()
}

/// 64 B falls after 16 connections and 4K stays level. Rows from 64 connections on carry `warning`.
pub fn sweep(warning: &str) -> String {
    let mut text = String::from("source,nic,path,hosts,verb,size,connections,repeat,status,mops,warnings,error\n");
    for (size, count, repeat) in [64, 4096].into_iter().flat_map(|s| (0..15).map(move |n| (s, 1 << (n / 3 * 2), n % 3)))
    {
        let level = match (size, count) {
            (4096, _) => 3.0,
            (_, ..=16) => 40.0,
            _ => 10.0,
        };
        let mops = level * (0.99 + 0.01 * f64::from(repeat));
        let warning = if count >= 64 { warning } else { "" };
        writeln!(text, "hardware,ConnectX-6,wire,a;b,read,{size},{count},{repeat},ok,{mops},{warning},").unwrap();
    }
    text
}

pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

/// Runs a line of words that hold no spaces, and returns the standard output.
#[track_caller]
pub fn run(folder: &Path, line: &str, code: i32) -> String {
    let (ended, out, err) = qpcliff(folder, &line.split(' ').collect::<Vec<_>>());
    assert_eq!(ended, code, "{line}\n{out}\n{err}");
    if code == 2 { err } else { out }
}

#[track_caller]
pub fn json(folder: &Path, line: &str) -> Value {
    serde_json::from_str(&run(folder, line, 0)).unwrap()
}

#[track_caller]
pub fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn files_under(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
