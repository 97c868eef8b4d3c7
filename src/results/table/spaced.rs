//! Tables whose columns are parted by spaces, as gnuplot reads them.

use crate::base::pattern;

/// The column that says which block a row is in.
pub const BLOCK: &str = "block";

/// The words of a line. Quotation marks hold words together, and a `#` before them is dropped.
pub fn words(line: &str) -> Vec<&str> {
    let words = pattern!(r#""[^"]*"|\S+( \([^)]*\))?"#).find_iter(line.trim_start_matches([' ', '\t', '#']));
    words.map(|word| word.as_str().trim_matches('"')).collect()
}

/// The same rows with tabs, each in its line, and with the name of its block as one more cell.
///
/// Blank lines part the blocks, which gnuplot draws as separate lines. A title above a block names it.
pub fn with_tabs(body: &str, header: &[&str], first_title: Option<&str>) -> String {
    let mut title = first_title.map(String::from);
    let mut block = String::new();
    let mut blocks = 0;
    let mut is_between = true;
    let mut tabbed = String::new();
    for line in body.lines().map(str::trim) {
        let mut cells = words(line.split(" #").next().unwrap_or(line));
        if line.is_empty() {
            is_between = true;
        } else if line.starts_with('#') || line.starts_with('"') && cells.len() == 1 {
            let is_title = is_between && cells != header;
            title = is_title.then(|| cells.join(" ")).or(title);
        } else {
            if std::mem::take(&mut is_between) {
                blocks += 1;
                block = title.take().unwrap_or_else(|| blocks.to_string());
            }
            cells.resize(cells.len().max(header.len()), "");
            cells.push(&block);
            tabbed += &cells.join("\t");
        }
        tabbed.push('\n');
    }
    tabbed
}
