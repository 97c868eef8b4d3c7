//! The flag of every command that reads tables.

use std::path::Path;

use crate::base::{Error, Result};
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

    /// The rows of those inputs that pass each `--where`.
    pub fn load_where(&self, inputs: &[impl AsRef<Path>], filters: &[String]) -> Result<Dataset> {
        let mut dataset = self.load(inputs)?;
        for filter in filters {
            let narrowed = match filter.split_once('=') {
                Some((key, values)) => dataset.narrow(key, values),
                None => Err(Error::input("there is no `=`").help("write --where KEY=VALUE")),
            };
            narrowed.map_err(|error| error.at(format_args!("--where {filter}")))?;
        }
        Ok(dataset)
    }
}
