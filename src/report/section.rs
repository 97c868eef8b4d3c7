//! A part that only some reports have.

use super::figure::Figure;
use super::table::Table;

pub struct Section {
    /// What it shows. These join the report's answer.
    pub sentences: Vec<String>,
    pub table: Table,
    pub figure: Option<Figure>,
}

impl Section {
    pub fn terminal(&self) -> String {
        const MOST_ROWS: usize = 60;
        let mut table = self.table.clone();
        table.shorten(MOST_ROWS);
        let table = if table.rows.is_empty() { String::new() } else { table.terminal() + "\n" };
        self.sentences.iter().fold(table, |text, sentence| text + sentence + "\n")
    }
}
