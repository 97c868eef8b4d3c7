//! A paper's tables and figures say what the terminal says.

use std::fs;
use std::path::Path;

use crate::support::*;

fn make(folder: &Path, figure_file: &str) {
    fs::write(folder.join("f.toml"), figure_file).unwrap();
    run(folder, "plot f.toml --out paper", 0);
}

#[test]
fn the_cause_and_the_remedies_make_tables_and_figures() {
    let folder = folder_with_testbed("");
    let at = folder.path();
    run(
        at,
        "run quick --device sim:p.toml --set size=16 --set connections=64..16384x4 --explain --no-plots --out cause",
        0,
    );
    run(at, "run remedies --device sim:p.toml --no-plots --out ways", 0);
    let both = |name: &str, input: &str| {
        ["table", "figure"]
            .map(|kind| format!("[[{kind}]]\nname = '{name}-{kind}'\ninputs = '{input}'\nof = '{name}'\n"))
    };
    make(at, &[both("evidence", "cause"), both("designs", "ways")].concat().concat());
    for (name, words) in [("evidence", "longer bursts"), ("designs", "XRC")] {
        for file in [format!("paper/{name}-table.tex"), format!("paper/{name}-figure.svg")] {
            assert!(read(at, &file).contains(words) && read(at, &file).contains("not a real NIC"), "{file}");
        }
    }

    make(at, "[[table]]\nname = 'two'\ninputs = 'ways'\ncolumns = ['shape', 'knee']");
    assert!(read(at, "paper/two.tex").contains("\nshape & knee \\\\\n"));
    run(at, "plot ways --y waiting", 0);
}

#[test]
fn a_label_renames_no_figure_and_a_table_keeps_every_doubt() {
    let folder = three_nics();
    let at = folder.path();
    make(at, "[[table]]\nname = 't'\ninputs = 'a.csv'\nlabels = { 64 = '≤ 64 B', read = 'READ ≈ 2 μs' }");
    let latex = read(at, "paper/t.tex");
    assert!(latex.is_ascii() && latex.contains("64 B & 40 & 64 & 64 to 128"), "{latex}");

    fs::write(at.join("bound.csv"), sweep("link-bound")).unwrap();
    make(at, "[[table]]\nname = 'bound'\ninputs = 'bound.csv'");
    assert!(read(at, "paper/bound.md").contains("link-bound"));

    make(at, "[[table]]\nname = 'ranks'\ninputs = 'published'\nof = 'ranking'");
    assert_eq!(read(at, "paper/ranks.md").matches("published by").count(), 1);
}

#[test]
fn a_figure_that_would_show_nothing_is_an_error() {
    let folder = three_nics();
    let at = folder.path();
    fs::write(at.join("empty.csv"), "connections,mops\n").unwrap();
    let good = "[[figure]]\nname = 'good'\ninputs = 'a.csv'\ny_scale = 'Log'\n[[figure]]\n";
    for (file, cause) in [
        (format!("{good}name = 'x'\ninputs = 'a.csv'\nwhere = {{ size = [64, 65] }}"), "65"),
        (format!("{good}name = 'x'\ninputs = ['a.csv', 'empty.csv']"), "empty.csv"),
        (format!("{good}name = 'x'\ninputs = 'a.csv'\ny_limits = [500, 600]"), "y_limits"),
        (format!("{good}name = 'b'\ninputs = 'b.csv'"), "b.csv"),
    ] {
        fs::write(at.join("f.toml"), file).unwrap();
        let said = run(at, "plot f.toml", 2);
        assert!(said.contains(cause) && !at.join("good.svg").exists(), "{said}");
    }
    fs::write(at.join("f.toml"), "[figure]\nname = 'x'\ninputs = 'a.csv'").unwrap();
    assert!(run(at, "plot f.toml", 2).contains("needs double brackets"));
}
