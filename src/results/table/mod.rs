//! Turns a table into samples, whoever wrote it and however it was saved. Nothing is guessed beyond this folder.

mod grouping;
pub mod renames;
mod sheet;
mod spaced;
mod units;

use std::collections::{BTreeSet, HashMap};

use csv::StringRecord;
use unicode_normalization::UnicodeNormalization;

use self::grouping::Grouping;
use self::renames::Renames;
use self::sheet::{Place, Sheet, cell, column_name};
use super::dataset::{Metric, all_columns};
use super::field::Field;
use super::sample::{COLUMN, COLUMNS, Sample, SampleStatus, Source};
use crate::base::Result;
use crate::base::text::one_line;
use crate::base::units::parse_amount;
use crate::workload::key::amount;
use crate::workload::point::BYTE_KEYS;
use crate::workload::{Column, Point, Summing, counter};

/// A table needs one of these pairs of columns.
const ENOUGH: [[&str; 2]; 5] = [
    ["connections", "mops"],
    ["size", "gbps"],
    ["connections", "p99_us"],
    ["connections", "p50_us"],
    ["connections", "mean_us"],
];
const FAILED: [&str; 3] = ["failed", "fail", "error"];
/// What a spreadsheet's last rows are called.
const TOTALS: [&str; 6] = ["total", "totals", "grand_total", "sum", "average", "mean"];

/// Shows `visit` the sample of each row, and returns what the user should be told about the table.
pub fn read(text: &str, renames: &Renames, mut visit: impl FnMut(&Sample)) -> Result<Vec<String>> {
    let sheet = Sheet::open(text, &ENOUGH, &renames.headers)?;
    let unmatched = renames.headers.iter().filter(|(name, _)| !sheet.header.contains(name));
    let mut remarks =
        Vec::from_iter(unmatched.map(|(name, own)| format!("there is no column `{own}` to read as `{name}`")));
    let mut reader = RowReader::new(&sheet, &renames.plotted)?;
    if reader.connections.is_none() {
        remarks.push("no column is named `connections`, so its rows join no cliff; name one with --column".into());
    }
    if !reader.has_rates() {
        remarks.push("no column is named `mops`, so only its latency is read; name one with --column".into());
    }
    sheet.each_row(|row, place| {
        if !reader.is_no_sample(row, place) {
            visit(&reader.sample(row)?);
        }
        Ok(())
    })?;
    remarks.extend(reader.fields.iter().filter_map(FieldColumn::lookalikes));
    Ok([reader.grouping.remarks, remarks, reader.passed_over].concat())
}

struct FieldColumn {
    field: Field,
    at: usize,
    /// The value for each spelling met so far.
    seen: HashMap<String, String>,
}

impl FieldColumn {
    /// A remark on two values that differ only in their Unicode form or a closing point, and yet part the series.
    fn lookalikes(&self) -> Option<String> {
        let mut by_look = HashMap::new();
        let (first, second) = BTreeSet::from_iter(self.seen.values()).into_iter().find_map(|value| {
            let look: String = value.trim_end_matches('.').nfkc().collect();
            by_look.insert(look, value).map(|first| (first, value))
        })?;
        Some(format!("`{}` is spelled both `{first}` and `{second}`, which makes two series", self.field))
    }
}

/// Where a table has the columns that are read.
struct RowReader<'a> {
    sheet: &'a Sheet<'a>,
    fields: Vec<FieldColumn>,
    metrics: Vec<Option<usize>>,
    /// What turns each metric's bare numbers into its unit.
    factors: Vec<f64>,
    /// The other columns, whose cells are taken only if they are written as qpcliff writes them.
    others: Vec<(&'static Column, usize)>,
    /// The counters' columns, and those that are to be plotted.
    further: Vec<(&'static Column, usize)>,
    connections: Option<usize>,
    /// The column of the counts, or else of the sizes.
    axis: Option<usize>,
    grouping: Grouping,
    source: Option<usize>,
    repeat: Option<usize>,
    status: Option<usize>,
    error: Option<usize>,
    /// Whether qpcliff wrote the file before it had the key `queues`.
    is_before_tuning: bool,
    passed_over: Vec<String>,
}

impl<'a> RowReader<'a> {
    fn new(sheet: &'a Sheet<'a>, plotted: &[&'static Column]) -> Result<Self> {
        let connections = sheet.column(Field::CONNECTIONS.name())?;
        let axis = connections.or(sheet.column(Field::SIZE.name())?);
        // In a table that qpcliff did not write, a column such as `lost` or `rate` may mean anything.
        let is_own = sheet.column(Field::APP.name())?.is_some();
        let mut fields = Vec::new();
        for field in Field::of_curve().filter(|&field| is_own || field != Field::RATE) {
            fields.extend(sheet.column(field.name())?.map(|at| FieldColumn { field, at, seen: HashMap::new() }));
        }
        let always = [&COLUMN.hosts, &COLUMN.repeat, &COLUMN.warnings, &COLUMN.limit, &COLUMN.chosen];
        let is_read = |column: &&Column| match column.summing {
            Summing::Mean | Summing::Total => is_own && Metric::ALL.iter().all(|metric| metric.column() != *column),
            Summing::Distinct => true,
            Summing::None => always.contains(column),
        };
        let mut others = Vec::new();
        for column in all_columns().filter(is_read) {
            others.extend(sheet.column(column.name)?.map(|at| (column, at)));
        }
        let of_counters = sheet.header.iter().filter(|name| counter::of_column(name).is_some());
        let mut further = Vec::new();
        for column in of_counters.map(|name| Column::of_user(name)).chain(plotted.iter().copied()) {
            further.extend(sheet.column(column.name)?.map(|at| (column, at)));
        }
        let metrics = Metric::ALL.iter().map(|metric| sheet.column(metric.word())).collect::<Result<Vec<_>>>()?;
        let factor = |(&metric, at): (&Metric, &Option<usize>)| at.map_or(Ok(1.0), |at| sheet.factor(metric, at));
        Ok(Self {
            factors: Metric::ALL.iter().zip(&metrics).map(factor).collect::<Result<_>>()?,
            further,
            sheet,
            fields,
            metrics,
            others,
            connections,
            axis,
            grouping: if is_own { Grouping::default() } else { Grouping::of(sheet, axis)? },
            source: sheet.column(COLUMN.source.name)?,
            repeat: sheet.column(COLUMN.repeat.name)?,
            status: sheet.column(COLUMN.status.name)?,
            error: sheet.column(COLUMN.error.name)?,
            is_before_tuning: sheet.column(Field::QUEUES.name())?.is_none()
                && sheet.column(COLUMN.resident_qps.name)?.is_some(),
            passed_over: Vec::new(),
        })
    }

    fn sample(&mut self, row: &StringRecord) -> Result<Sample> {
        let mut sample = Sample::default();
        let count = cell(row, self.connections);
        if !count.is_empty() || !self.is_foreign(row) {
            let count = amount::<u32>(1, u32::MAX.into())(self.sheet.ungrouped(count).as_deref().unwrap_or(count));
            sample
                .keys
                .insert(Field::CONNECTIONS.name(), count.map_err(|error| error.at("`connections`"))?.to_string());
        }
        self.read_fields(row, &mut sample)?;
        for &(column, at) in &self.others {
            let text = cell(row, Some(at));
            match COLUMNS.iter().any(|(_, own)| std::ptr::eq(*own, column)) {
                true => sample.read_cell(column.name, text),
                false => sample.app_figures.extend(
                    text.parse().ok().filter(|figure: &f64| figure.is_finite()).map(|figure| (column.name, figure)),
                ),
            }
        }
        let has_failed = FAILED.iter().any(|word| word.eq_ignore_ascii_case(cell(row, self.status)));
        if !has_failed && self.read_metrics(row, &mut sample)? {
            sample.status = Some(SampleStatus::Ok);
        } else {
            sample.status = Some(SampleStatus::Failed);
            sample.error = one_line(
                Some(cell(row, self.error)).filter(|error| !error.is_empty()).unwrap_or("the row has no `mops`"),
            );
        }
        Ok(sample)
    }

    fn read_fields(&mut self, row: &StringRecord, sample: &mut Sample) -> Result<()> {
        for FieldColumn { field, at, seen } in &mut self.fields {
            let text = cell(row, Some(*at));
            if text.is_empty() {
                continue;
            }
            let value = match seen.get(text) {
                Some(value) => value.clone(),
                None => {
                    let is_bare_amount =
                        BYTE_KEYS.contains(&field.name()) && text.ends_with(|c: char| c.is_ascii_digit());
                    let unit = self.sheet.bracketed(*at).filter(|unit| {
                        is_bare_amount && parse_amount(&format!("1{unit}")).is_ok_and(|bytes| bytes > 1)
                    });
                    let value = spelled(*field, &format!("{text}{}", unit.unwrap_or_default()), self.sheet)?;
                    seen.entry(text.into()).or_insert(value).clone()
                }
            };
            match *field {
                Field::SOURCE if value.parse::<Source>().is_err() => sample.other_source = value,
                field if field.is_origin() => sample.read_cell(field.name(), &value),
                key => _ = sample.keys.insert(key.name(), value),
            }
        }
        if sample.other_source.is_empty() {
            sample.source.get_or_insert(Source::Imported);
        }
        if let Some(series) = self.grouping.series(self.sheet, row) {
            sample.series = one_line(&series);
        }
        if self.is_before_tuning {
            sample.set_key(Field::QUEUES.name(), sample.source.and_then(Source::untold_queues));
        }
        Ok(())
    }

    /// Says whether the row has a figure that makes it a sample.
    fn read_metrics(&self, row: &StringRecord, sample: &mut Sample) -> Result<bool> {
        for ((&at, &factor), &metric) in self.metrics.iter().zip(&self.factors).zip(Metric::ALL) {
            let (number, unit) = units::split(cell(row, at));
            let factor = unit.map_or(Ok(factor), |unit| units::factor(metric, unit));
            let figure = factor.and_then(|factor| Ok(self.sheet.figure(number)?.map(|number| number * factor)));
            *metric.of_mut(sample) = figure.map_err(|error| error.at(format_args!("`{metric}`")))?;
        }
        for &(column, at) in &self.further {
            // Some of our own figures, such as a handicap's loss, can be negative.
            let text = cell(row, Some(at));
            let figure = self.sheet.figure(text.strip_prefix('-').unwrap_or(text));
            let figure = figure.map_err(|error| error.at(format_args!("`{}`", column.name)))?;
            sample
                .app_figures
                .extend(figure.map(|figure| (column.name, if text.starts_with('-') { -figure } else { figure })));
        }
        if self.metrics[Metric::Mops as usize].is_none() {
            let size = sample.key(Field::SIZE).parse::<f64>().ok().filter(|&size| size > 0.0);
            sample.mops = sample.gbps.zip(size).map(|(gbps, size)| gbps * 1e3 / 8.0 / size);
        }
        let has_other_figure = Metric::ALL.iter().any(|metric| sample.figure(metric.column()).is_some());
        Ok(sample.mops.is_some() || has_other_figure && (self.is_foreign(row) || !self.has_rates()))
    }

    fn has_rates(&self) -> bool {
        let has = |metric: Metric| self.metrics[metric as usize].is_some();
        has(Metric::Mops) || has(Metric::Gbps) && self.fields.iter().any(|column| column.field == Field::SIZE)
    }

    /// Other people's figures need not state a count, or a rate.
    fn is_foreign(&self, row: &StringRecord) -> bool {
        self.connections.is_none() || ["imported", "published"].contains(&cell(row, self.source))
    }

    /// Comments, repeated headers, units, totals, notes, and the row that a crash cut short.
    fn is_no_sample(&mut self, row: &StringRecord, place: &Place) -> bool {
        let count = cell(row, self.axis);
        let mops = cell(row, self.metrics[Metric::Mops as usize].or(self.metrics[Metric::Gbps as usize]));
        let may_lack_both = self.connections.is_some() && self.is_foreign(row);
        let counted = count.starts_with(|c: char| c.is_ascii_digit());
        let comment = cell(row, Some(0)).starts_with('#') && (!counted || self.axis == Some(0));
        if comment || !counted && column_name(count) == "connections" && self.is_header(row) {
            return true;
        }
        let is_journal = self.status.is_some() && self.repeat.is_some() && self.error.is_some();
        let what = if is_journal && place.unfinished && row.len() < self.sheet.header.len() {
            "is torn"
        } else if !counted && !mops.starts_with(|c: char| c.is_ascii_digit()) && !may_lack_both || self.is_total(row) {
            "holds no sample"
        } else {
            return false;
        };
        self.passed_over.push(format!("line {} {what}, and is passed over", place.line));
        true
    }

    /// A curve may be called `mean` too, but then it has several rows.
    fn is_total(&self, row: &StringRecord) -> bool {
        let name = cell(row, Some(0));
        let names_a_curve = || {
            let mut rows = self.sheet.rows().filter(|other| cell(other, Some(0)) == name);
            ["series", "label"].contains(&self.sheet.header[0].as_str()) && rows.nth(1).is_some()
        };
        TOTALS.contains(&column_name(name).as_str()) && !names_a_curve()
    }

    fn is_header(&self, row: &StringRecord) -> bool {
        row.iter().zip(&self.sheet.header).all(|(cell, name)| column_name(cell) == *name)
    }
}

/// A field's value as qpcliff writes it, so that `4k` and `4096` are one series. Other tools' words stay as they are.
fn spelled(field: Field, text: &str, sheet: &Sheet) -> Result<String> {
    if field.is_origin() {
        let is_word = [Field::SOURCE, Field::PATH].contains(&field);
        return Ok(if is_word { one_line(text).to_lowercase() } else { one_line(text) });
    }
    let ungrouped = sheet.ungrouped(text);
    let text = ungrouped.as_deref().unwrap_or(text);
    Ok(match Point::spelled(field.name(), text).ok() {
        Some(value) => value,
        None if BYTE_KEYS.contains(&field.name()) && text.starts_with(|c: char| c.is_ascii_digit()) => {
            parse_amount(text).map_err(|error| error.at(format_args!("`{field}`")))?.to_string()
        }
        None => one_line(text).to_lowercase(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::dataset::{Dataset, Input, Measured};

    fn load(text: &str) -> Result<Dataset> {
        let mut dataset = Dataset::empty();
        dataset.add_csv("test", text).map(|_| dataset)
    }

    fn points(text: &str) -> Vec<(usize, u32, Vec<f64>)> {
        let dataset = load(text).unwrap();
        dataset.points.iter().map(|point| (point.setting, point.connections, point.values(Metric::Mops))).collect()
    }

    #[test]
    fn a_table_reads_alike_however_it_was_saved() {
        for text in [
            "connections,mops,size\n1,12.5,4096\n1024,1.125,4096\n",
            "My NIC, May\n\nConnections;Mops;Size\n1;12,5;4k\n;;\n1.024;1,125;4 KiB\n",
            "# connections\tMOPS/s\tnote\n\n1.024e3\t1.125\tx\n1\t12.5\n# the end",
            "connections, mops,\n1, 1.25e1,\nconnections,mops\n\"1,024\",1.125,\nTotal,13.625\nMeasured in May\n",
        ] {
            assert_eq!(points(text), [(0, 1, vec![12.5]), (0, 1024, vec![1.125])], "{text}");
        }
    }

    #[test]
    fn doubtful_cells_are_refused_with_their_line() {
        for (text, message) in [
            ("title\nconnections;mops\n\n1;1,024\n", "line 4: `mops`: `1,024` may mean 1.024 or 1024"),
            ("connections,mops\n1,2\n1,024,3\n", "line 3: `1,024,3` has 3 cells, and the header has 2"),
            ("connections,mops\n1,-2\n", "line 2: `mops`: `-2` is not a figure"),
            ("connections,mops\n1.024,2\n", "line 2: `connections`: `1.024` is not a whole number"),
            ("connections,mops,x\n1,2,\"a\n2,3,b\n", "line 2: a quotation mark is never closed"),
            ("connections,gbps\n1,2\n", "the table has `gbps` but no `size`, so its rate in Mops is not known"),
        ] {
            assert_eq!(load(text).err().unwrap().message, message);
        }
    }

    #[test]
    fn failed_and_torn_rows_are_no_zeros() {
        let text = "connections,repeat,status,mops,error\n1,0,failed,,a\n2,0,failed,,b\n1,0,ok,5,\n4,0,ok,1";
        assert_eq!(points(text), [(0, 1, vec![5.0]), (0, 2, vec![])]);
        assert_eq!(load(text).unwrap().points.iter().map(|point| point.failures.len()).collect::<Vec<_>>(), [0, 1]);
    }

    fn named(text: &str, columns: &[&str]) -> Vec<(String, u32, Vec<f64>)> {
        let renames = Renames::parse(&Vec::from_iter(columns.iter().map(|text| text.to_string()))).unwrap();
        let mut dataset = Dataset::empty();
        dataset.add_table(Input::default(), text, &renames).unwrap();
        let name = |point: &Measured| dataset.text(dataset.settings[point.setting][0]).to_string();
        dataset.points.iter().map(|point| (name(point), point.connections, point.values(Metric::Mops))).collect()
    }

    #[test]
    fn other_programs_tables_are_read_by_name_or_number() {
        for (text, columns) in [
            ("QPs,Rate,mops\n1,2,7\n16,30,7\n", &["connections=qps", "mops=Rate"][..]),
            ("# my rig\n# connections  mops\n1   2\n 16\t30 # the top\n", &[]),
            ("A title\n1 x 2\n16 x 30\n", &["connections=1", "mops=3"]),
            ("n;bytes;Gbit\n1;125;2\n16;125;30\n", &["connections=n", "size=bytes", "gbps=gbit"]),
        ] {
            assert_eq!(named(text, columns), [("".into(), 1, vec![2.0]), ("".into(), 16, vec![30.0])], "{text}");
        }
        assert_eq!(named("size,gbps\n1000,8\n", &[]), [("".into(), 0, vec![1.0])]);
    }

    #[test]
    fn a_column_that_parts_the_repeats_parts_the_series() {
        let series = |text: &str| BTreeSet::from_iter(named(text, &[]).into_iter().map(|(name, ..)| name));
        let table = |name: &str, [a, b, c, d]: [&str; 4]| {
            series(&format!("{name},connections,mops\n{a},1,1\n{b},2,1\n{c},1,5\n{d},2,5\n"))
        };
        assert_eq!(table("curve", ["a", "a", "b", "b"]), ["a".into(), "b".into()].into());
        assert_eq!(table("msg_size", ["8", "8", "64", "64"]), ["msg_size 8".into(), "msg_size 64".into()].into());
        assert_eq!(table("trial", ["1", "1", "2", "2"]).len(), 1);
        assert_eq!(table("watts", ["81", "85", "80", "86"]).len(), 1);
        assert_eq!(
            series("# connections mops\n# a\n1 1\n2 1\n\n\n\"b c\"\n1 5\n2 5\n"),
            ["a".into(), "b c".into()].into()
        );
    }

    #[test]
    fn values_that_look_alike_get_a_remark() {
        for other in ["é.", "e\u{301}"] {
            let remarks =
                Dataset::empty().add_csv("test", &format!("label,connections,mops\né,1,1\n{other},2,1\n")).unwrap();
            assert!(matches!(&remarks[..], [one] if one.contains("makes two series")), "{remarks:?}");
        }
    }

    #[test]
    fn origins_never_merge() {
        let text = "series,source,connections,mops\na,model,1,1\na,hardware,1,2\na,Model,1,3\n";
        assert_eq!(points(text), [(0, 1, vec![1.0, 3.0]), (1, 1, vec![2.0])]);
    }

    #[test]
    fn no_text_makes_the_reader_panic() {
        let mut rng = fastrand::Rng::with_seed(2);
        let pieces = [",", ",", ";", "\n", "\n", "\"", "1", "024", ".", "k", "é", " ", "#", "-", "e9", "inf"];
        for _ in 0..2000 {
            let body: String = (0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let _ = load(&format!("connections,mops,size\n{body}"));
        }
    }
}
