//! What one topic adds to a report.

use crate::report::doubts::Remark;
use crate::report::figure::Figure;
use crate::report::table::Table;

#[derive(Default)]
pub struct Topic {
    /// The report's title, if this topic gives the answer.
    pub title: String,
    /// The first topic that has an answer gives the report's. A later one's stands above its first table.
    pub answer: Vec<String>,
    /// Whether its answer joins the report's even so.
    pub joins_answer: bool,
    /// Why its cause is believed, and what to do about it.
    pub argument: Vec<String>,
    pub advice: Vec<String>,
    /// If it gives the answer, the first figure and the first section bear that out. The others are details.
    pub figures: Vec<Figure>,
    pub sections: Vec<Section>,
    /// How to read its tables.
    pub guide: Vec<&'static str>,
    /// What the terminal shows of it, besides the answer and that answer's table.
    pub brief: String,
    pub doubts: Vec<Remark>,
}

/// A table, with what it shows.
pub struct Section {
    pub sentences: Vec<String>,
    pub table: Table,
}

impl From<Table> for Section {
    fn from(table: Table) -> Self {
        Self { sentences: Vec::new(), table }
    }
}

impl Section {
    pub fn terminal(&self) -> String {
        self.first_rows(60)
    }

    pub fn first_rows(&self, most: usize) -> String {
        let mut table = self.table.clone();
        table.shorten(most);
        let table = if table.rows.is_empty() { String::new() } else { table.terminal() };
        let sentences: String = self.sentences.iter().flat_map(|sentence| [sentence, "\n"]).collect();
        [table, sentences].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
