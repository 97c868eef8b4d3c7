//! The project's own files: its stored runs, its layers, and the links of its manual.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn every_stored_run_opens_whole() {
    let (index, mut opened) = (read(root(), "results/README.md"), 0);
    for name in index
        .split("](")
        .filter_map(|link| link.split_once("/)"))
        .map(|(name, _)| name)
        .filter(|&name| name != "published")
    {
        let (run_folder, out) = (root().join("results").join(name), tempfile::tempdir().unwrap());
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
fn imports_point_the_way_that_the_architecture_page_says() {
    let page = read(root(), "docs/architecture.md");
    let layers: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    for path in files_under(&root().join("src")).iter().filter(|path| !path.ends_with("src/main.rs")) {
        let own = path.strip_prefix(root().join("src")).unwrap().iter().next().unwrap();
        let (text, place) = (fs::read_to_string(path).unwrap(), layers.iter().position(|layer| own == *layer).unwrap());
        for later in &layers[place + 1..] {
            assert!(!text.contains(&format!("crate::{later}::")), "{} imports {later}", path.display());
        }
        assert!(own == "verbs" || !text.contains("rdma_sys"), "{}", path.display());
    }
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
