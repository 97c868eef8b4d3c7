//! The project's own files: its stored runs and its manual.

use std::fs;

use crate::support::*;

#[test]
fn every_stored_run_opens_whole() {
    let index = read(root(), "results/README.md");
    let mut opened = 0;
    for name in index
        .split("](")
        .filter_map(|link| link.split_once("/)"))
        .map(|(name, _)| name)
        .filter(|&name| name != "published")
    {
        let run_folder = root().join("results").join(name);
        let out = tempfile::tempdir().unwrap();
        let (code, _, said) = qpcliff(
            out.path(),
            &["plot", run_folder.to_str().unwrap()].into_iter().chain(["--out", "."]).collect::<Vec<_>>(),
        );
        assert_eq!((code, said.as_str()), (0, ""), "{name}");
        let repeats = |row: csv::Result<std::collections::HashMap<String, String>>| {
            row.unwrap()["repeats"].parse::<usize>().unwrap()
        };
        let counted: usize =
            csv::Reader::from_reader(read(out.path(), "summary.csv").as_bytes()).deserialize().map(repeats).sum();
        assert_eq!(counted, read(&run_folder, "samples.csv").lines().count() - 1, "{name}");
        opened += 1;
    }
    assert!(opened >= 3);
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let pages = ["README.md", "paper-notes.md", "results/README.md"].map(|name| root().join(name));
    for page in files_under(&root().join("docs")).into_iter().chain(pages) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(page.parent().unwrap().join(link).exists(), "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_manual_explains_every_warning() {
    let page = read(root(), "docs/warnings.md");
    let source = read(root(), "src/workload/warning.rs");
    let words: Vec<&str> = source.lines().filter_map(|line| line.split_once(" = \"")?.1.strip_suffix("\",")).collect();
    assert!(words.len() >= 16);
    for word in words {
        assert!(page.contains(&format!("\n| `{word}` |")), "{word}");
    }
}
