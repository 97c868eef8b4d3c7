//! The flag of every command that reads tables.

use std::path::Path;

use crate::base::Result;
use crate::results::dataset::Dataset;
use crate::results::table::renames::Renames;

#[derive(clap::Args)]
pub struct ColumnArgs {
    /// Reads a table's column, given by its header or number, as connections, mops, size, gbps, series or another
    #[arg(long = "column", value_name = "NAME=HEADER")]
    pub columns: Vec<String>,
}

impl ColumnArgs {
    /// The inputs, which must hold some rows.
    pub fn load(&self, inputs: &[impl AsRef<Path>]) -> Result<Dataset> {
        let renames = Renames::parse(&self.columns).map_err(|error| error.at("--column"))?;
        let dataset = Dataset::load_under(Path::new(""), inputs, &renames)?;
        dataset.require_rows()?;
        Ok(dataset)
    }
}
