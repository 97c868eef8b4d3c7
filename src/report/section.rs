//! A table of a report, with what it shows.

use super::figure::Figure;
use super::table::Table;

pub struct Section {
    pub sentences: Vec<String>,
    pub table: Table,
    pub figure: Option<Figure>,
}

impl Section {
    pub fn of_table(table: Table) -> Self {
        Self { sentences: Vec::new(), table, figure: None }
    }

    pub fn terminal(&self) -> String {
        const MOST_ROWS: usize = 60;
        let mut table = self.table.clone();
        table.shorten(MOST_ROWS);
        let table = if table.rows.is_empty() { String::new() } else { table.terminal() };
        let sentences: String = self.sentences.iter().flat_map(|sentence| [sentence, "\n"]).collect();
        [table, sentences].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
