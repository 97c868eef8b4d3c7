//! A table of text, for the terminal, Markdown, CSV and HTML.

use comfy_table::{CellAlignment, presets};
use maud::{Markup, html};

use crate::base::text::cell;

#[derive(Clone)]
pub struct Table {
    /// The name of its files.
    pub stem: &'static str,
    pub title: &'static str,
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn terminal(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (at, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if self.is_numeric(at) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = (0..self.header.len()).map(|at| if self.is_numeric(at) { "--:" } else { "---" }.to_string());
        let head = [self.header.iter().map(|name| name.to_string()).collect(), rule.collect()];
        let rows = self.rows.iter().map(|row| row.iter().map(|text| markdown_text(text)).collect());
        head.into_iter().chain(rows).map(line).collect()
    }

    pub fn csv(&self) -> Vec<u8> {
        csv(&self.header, &self.rows)
    }

    pub fn html(&self) -> Markup {
        let numeric: Vec<bool> = (0..self.header.len()).map(|at| self.is_numeric(at)).collect();
        html! {
            div.scroll { table {
                tr { @for (name, &numeric) in self.header.iter().zip(&numeric) { th.number[numeric] { (name) } } }
                @for row in &self.rows {
                    tr { @for (text, &numeric) in row.iter().zip(&numeric) { td.number[numeric] { (text) } } }
                }
            } }
        }
    }

    /// Keeps the first rows, and says where the others are.
    pub fn shorten(&mut self, most: usize) {
        if self.rows.len() > most {
            let rest = format!("{} more in {}.csv", self.rows.len() - most, self.stem);
            self.rows.truncate(most);
            self.rows.push(vec![rest]);
        }
    }

    fn is_numeric(&self, column: usize) -> bool {
        let numeric = |text: &String| text.chars().all(|c| c.is_ascii_digit() || ",.%+-×".contains(c));
        self.rows.iter().filter_map(|row| row.get(column)).all(numeric)
    }
}

/// CSV in which no cell is a formula.
pub fn csv<Row: AsRef<[String]>>(header: &[&str], rows: impl IntoIterator<Item = Row>) -> Vec<u8> {
    const INFALLIBLE: &str = "writing to memory cannot fail";
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    writer.write_record(header.iter().map(|name| cell(name))).expect(INFALLIBLE);
    for row in rows {
        writer.write_record(row.as_ref().iter().map(|text| cell(text))).expect(INFALLIBLE);
    }
    writer.into_inner().expect(INFALLIBLE)
}

fn markdown_text(text: &str) -> String {
    text.chars().flat_map(|c| r"\`*_[]<>|&~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
