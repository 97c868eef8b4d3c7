//! A table of text, for the terminal, Markdown, CSV, HTML and LaTeX.

use comfy_table::{CellAlignment, presets};
use maud::{Markup, html};

use crate::base::text::cell;

#[derive(Clone)]
pub struct Table {
    /// The name of its files.
    pub stem: String,
    pub title: &'static str,
    header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The header and rows of its CSV file, where people read the figures in another form than programs do.
    exact: Option<(Vec<&'static str>, Vec<Vec<String>>)>,
}

impl Table {
    pub fn new<S: ToString>(
        stem: &str,
        title: &'static str,
        header: &[S],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let header = header.iter().map(S::to_string).collect();
        Self { stem: stem.into(), title, header, rows: rows.into_iter().collect(), exact: None }
    }

    pub fn with_csv(self, header: &[&'static str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self { exact: Some((header.into(), rows.into_iter().collect())), ..self }
    }

    /// Leaves out the columns that say nothing.
    pub fn without_empty_columns(mut self) -> Self {
        for at in (0..self.header.len()).rev() {
            if self.rows.iter().all(|row| ["", "-"].contains(&row[at].as_str())) {
                self.header.remove(at);
                self.rows.iter_mut().for_each(|row| _ = row.remove(at));
            }
        }
        self
    }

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
        let head = [self.header.iter().map(|name| markdown_text(name).replace("\\_", "_")).collect(), rule.collect()];
        let rows = self.rows.iter().map(|row| row.iter().map(|text| markdown_text(text)).collect());
        head.into_iter().chain(rows).map(line).collect()
    }

    pub fn markdown_with(&self, notes: &[String]) -> String {
        notes.iter().fold(self.markdown(), |text, note| format!("{text}\n{}\n", markdown_text(note)))
    }

    pub fn csv(&self) -> Vec<u8> {
        match &self.exact {
            Some((header, rows)) => csv(header, rows),
            None => csv(&self.header.iter().map(String::as_str).collect::<Vec<_>>(), &self.rows),
        }
    }

    /// A `tabular` for booktabs, with a row for each note under it.
    pub fn latex(&self, notes: &[String]) -> String {
        let columns: String = (0..self.header.len()).map(|at| if self.is_numeric(at) { 'r' } else { 'l' }).collect();
        // The empty group keeps a cell that starts with `[` or `*` from being read as a part of the line break before it.
        let line = |cells: &Vec<String>| {
            let text = cells.iter().map(|cell| latex_text(cell)).collect::<Vec<_>>().join(" & ");
            format!("{}{text} \\\\\n", if text.starts_with(['[', '*', '(']) { "{}" } else { "" })
        };
        let note = |text: &String| {
            format!("\\addlinespace\n\\multicolumn{{{}}}{{@{{}}l@{{}}}}{{{}}} \\\\\n", columns.len(), latex_text(text))
        };
        format!(
            "\\begin{{tabular}}{{@{{}}{columns}@{{}}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n{}\\end{{tabular}}\n",
            line(&self.header),
            self.rows.iter().map(line).collect::<String>(),
            notes.iter().map(note).collect::<String>()
        )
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

fn latex_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        '×' => "$\\times$".into(),
        '≥' => "$\\geq$".into(),
        'µ' => "$\\mu$".into(),
        _ => c.into(),
    };
    text.chars().map(escaped).collect()
}
