//! Gathers the rows of a sheet into the points of a dataset.

use std::collections::{BTreeSet, HashMap};

use csv::StringRecord;
use unicode_normalization::UnicodeNormalization;

use super::dataset::{Dataset, Figures, Input, Measured, Metric, ORIGIN, Setting, Sum, Word, all_columns, fields};
use super::parting::Parting;
use super::renames::Renames;
use super::sample::{COLUMN, Source};
use super::sheet::{Place, Sheet, cell, column_name};
use crate::base::Result;
use crate::base::text::one_line;
use crate::base::units::parse_amount;
use crate::workload::key::amount;
use crate::workload::point::{BYTE_KEYS, LOAD_KEYS};
use crate::workload::{Column, Limit, Point, QueueTuning, Summing, Warning, warning};

const FAILED: [&str; 3] = ["failed", "fail", "error"];
/// What a spreadsheet's last rows are called.
const TOTALS: [&str; 6] = ["total", "totals", "grand_total", "sum", "average", "mean"];

/// Adds a text's rows, and returns what the user should be told about them.
pub fn read(dataset: &mut Dataset, input: &mut Input, text: &str, renames: &Renames) -> Result<Vec<String>> {
    let metrics: Vec<&str> = Metric::ALL.iter().map(|metric| metric.word()).collect();
    let sheet = Sheet::open(text, &[["connections", "mops"], ["size", "gbps"]], &metrics, &renames.0)?;
    let unmatched = renames.0.iter().filter(|(name, _)| !sheet.header.contains(name));
    let mut remarks =
        Vec::from_iter(unmatched.map(|(name, own)| format!("there is no column `{own}` to read as `{name}`")));
    let connections = sheet.column("connections")?;
    if connections.is_none() {
        remarks.push("no column is named `connections`, so its rows join no cliff; name one with --column".into());
    }
    let axis = connections.or(sheet.column("size")?);
    // In a table that qpcliff did not write, a column such as `lost` or `rate` may mean anything.
    let is_own = sheet.column("app")?.is_some();
    let field = |name| {
        let column = if is_own || name != "rate" { sheet.column(name)? } else { None };
        Ok(Field { name, column, seen: HashMap::new() })
    };
    let is_summed = |column: &&Column| {
        is_own && matches!(column.summing, Summing::Mean | Summing::Total) && !metrics.contains(&column.name)
    };
    let parting = if is_own { Parting::default() } else { Parting::of(&sheet, axis)? };
    let mut gatherer = Gatherer {
        input: &input.name,
        sheet: &sheet,
        fields: fields().map(field).collect::<Result<_>>()?,
        metrics: metrics.iter().map(|name| sheet.column(name)).collect::<Result<_>>()?,
        connections,
        axis,
        size: sheet.column("size")?,
        parting: &parting,
        source: sheet.column(COLUMN.source.name)?,
        app: sheet.column("app")?,
        transport: sheet.column("transport")?,
        distinct: all_columns()
            .filter(|column| column.summing == Summing::Distinct)
            .map(|column| Ok((column.name, sheet.column(column.name)?, BTreeSet::new())))
            .collect::<Result<_>>()?,
        summed: all_columns()
            .filter(is_summed)
            .filter_map(|column| Some((column, sheet.column(column.name).ok()??)))
            .collect(),
        hosts: sheet.column(COLUMN.hosts.name)?,
        repeat: sheet.column(COLUMN.repeat.name)?,
        status: sheet.column(COLUMN.status.name)?,
        warnings: sheet.column(COLUMN.warnings.name)?,
        limit: sheet.column(COLUMN.limit.name)?,
        chosen: sheet.column(COLUMN.chosen.name)?,
        is_before_tuning: sheet.column("queues")?.is_none() && sheet.column(COLUMN.resident_qps.name)?.is_some(),
        error: sheet.column(COLUMN.error.name)?,
        settings: HashMap::new(),
        points: HashMap::new(),
        mixed: BTreeSet::new(),
        passed_over: Vec::new(),
        dataset,
    };
    sheet.each_row(|row, place| gatherer.add(row, place))?;
    remarks.extend(gatherer.fields.iter().filter_map(|field| field.lookalikes(gatherer.dataset)));
    input.distinct =
        gatherer.distinct.into_iter().map(|(name, _, values)| (name, values)).filter(|(_, v)| !v.is_empty()).collect();
    let mixed = |key| format!("rows of one `series` differ in `{key}`; without `series` they would be told apart");
    remarks.extend(gatherer.mixed.into_iter().map(mixed).chain(gatherer.passed_over));
    Ok([parting.remarks, remarks].concat())
}

struct Field {
    name: &'static str,
    column: Option<usize>,
    /// The word for each spelling met so far.
    seen: HashMap<String, Word>,
}

impl Field {
    /// A remark on two values that differ only in their Unicode form or a closing point, and yet part the series.
    fn lookalikes(&self, dataset: &Dataset) -> Option<String> {
        let values = BTreeSet::from_iter(self.seen.values().map(|&word| dataset.text(word)));
        let mut by_look = HashMap::new();
        let (first, second) = values.into_iter().find_map(|value| {
            let look: String = value.trim_end_matches('.').nfkc().collect();
            by_look.insert(look, value).map(|first| (first, value))
        })?;
        Some(format!("`{}` is spelled both `{first}` and `{second}`, which makes two series", self.name))
    }
}

struct Gatherer<'a> {
    dataset: &'a mut Dataset,
    input: &'a str,
    sheet: &'a Sheet<'a>,
    fields: Vec<Field>,
    metrics: Vec<Option<usize>>,
    connections: Option<usize>,
    /// The column of the counts, or else of the sizes.
    axis: Option<usize>,
    size: Option<usize>,
    parting: &'a Parting,
    source: Option<usize>,
    app: Option<usize>,
    transport: Option<usize>,
    distinct: Vec<(&'static str, Option<usize>, BTreeSet<String>)>,
    summed: Vec<(&'static Column, usize)>,
    hosts: Option<usize>,
    repeat: Option<usize>,
    status: Option<usize>,
    warnings: Option<usize>,
    limit: Option<usize>,
    chosen: Option<usize>,
    /// Whether qpcliff wrote the file before it had the key `queues`.
    is_before_tuning: bool,
    error: Option<usize>,
    settings: HashMap<Setting, usize>,
    points: HashMap<(usize, u32), usize>,
    /// Keys that vary within a named series.
    mixed: BTreeSet<&'static str>,
    passed_over: Vec<String>,
}

impl Gatherer<'_> {
    fn add(&mut self, row: &StringRecord, place: &Place) -> Result<()> {
        if self.is_no_sample(row, place) {
            return Ok(());
        }
        let count = cell(row, self.connections);
        let connections = match count {
            "" if self.is_foreign(row) => 0,
            _ => amount(1, u32::MAX.into())(self.sheet.ungrouped(count).as_deref().unwrap_or(count))
                .map_err(|error| error.at("`connections`"))?,
        };
        let failed = FAILED.iter().any(|word| word.eq_ignore_ascii_case(cell(row, self.status)));
        let sample = if failed { None } else { self.sample(row)? };
        let error = match (sample, cell(row, self.error)) {
            (Some(_), _) => Word::default(),
            (None, "") => self.dataset.intern("the row has no `mops`"),
            (None, error) => self.dataset.intern(&one_line(error)),
        };
        let setting = self.setting(row, connections > 0)?;
        let index = *self.points.entry((setting, connections)).or_insert_with(|| {
            let samples = Vec::with_capacity(1);
            self.dataset.points.push(Measured { setting, connections, samples, ..Measured::default() });
            self.dataset.points.len() - 1
        });
        let point = &mut self.dataset.points[index];
        let repeat = cell(row, self.repeat).parse().ok();
        if repeat.is_some() {
            point.failures.retain(|(earlier, _)| *earlier != repeat);
        }
        let Some(sample) = sample else {
            point.failures.push((repeat, error));
            return Ok(());
        };
        let warnings = warning::split(cell(row, self.warnings));
        point.disturbed.extend(warnings.contains(&Warning::Disturbed).then_some(point.samples.len()));
        point.samples.push(sample);
        let limit = cell(row, self.limit);
        point.limits.extend(Limit::ALL.iter().find(|known| known.word().eq_ignore_ascii_case(limit)));
        for (_, column, values) in &mut self.distinct {
            let value = cell(row, *column);
            if !value.is_empty() && !values.contains(value) {
                values.insert(one_line(value));
            }
        }
        for &(column, at) in &self.summed {
            let Some(value) = cell(row, Some(at)).parse().ok().filter(|value: &f64| value.is_finite()) else {
                continue;
            };
            match point.sums.iter_mut().find(|sum| sum.column == column) {
                Some(sum) => *sum = Sum { column, total: sum.total + value, repeats: sum.repeats + 1 },
                None => point.sums.push(Sum { column, total: value, repeats: 1 }),
            }
        }
        point.hosts = cell(row, self.hosts).split_terminator(';').count();
        point.chosen_load = LOAD_KEYS.map(|key| cell(row, self.chosen).contains(key));
        point.marks.extend(&warnings);
        point.warnings.extend(warnings);
        point.warnings.sort();
        point.warnings.dedup();
        Ok(())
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

    fn is_total(&self, row: &StringRecord) -> bool {
        let names_a_curve = ["series", "label"].contains(&self.sheet.header[0].as_str());
        !names_a_curve && TOTALS.contains(&column_name(cell(row, Some(0))).as_str())
    }

    fn is_header(&self, row: &StringRecord) -> bool {
        row.iter().zip(&self.sheet.header).all(|(cell, name)| column_name(cell) == *name)
    }

    fn sample(&self, row: &StringRecord) -> Result<Option<Figures>> {
        let mut sample = Figures::default();
        for ((figure, &column), metric) in sample.iter_mut().zip(&self.metrics).zip(Metric::ALL) {
            let read = self.sheet.figure(cell(row, column)).map_err(|error| error.at(format_args!("`{metric}`")));
            *figure = read?.unwrap_or(f64::NAN);
        }
        if self.metrics[Metric::Mops as usize].is_none() {
            let size = cell(row, self.size);
            let size =
                parse_amount(self.sheet.ungrouped(size).as_deref().unwrap_or(size)).ok().filter(|&size| size > 0);
            sample[Metric::Mops as usize] =
                size.map_or(f64::NAN, |size| sample[Metric::Gbps as usize] * 1e3 / 8.0 / size as f64);
        }
        let needed = if self.is_foreign(row) { &sample[..] } else { &sample[..=Metric::Mops as usize] };
        Ok(needed.iter().any(|figure| !figure.is_nan()).then_some(sample))
    }

    fn setting(&mut self, row: &StringRecord, counted: bool) -> Result<usize> {
        let mut words = Vec::with_capacity(self.fields.len());
        // Rows from before a key existed have the value that qpcliff then always used.
        let untold_queues = cell(row, self.source).parse().ok().and_then(Source::untold_queues);
        let is_raw_rc = untold_queues.is_some() && [cell(row, self.app), cell(row, self.transport)] == ["raw", "rc"];
        let series = self.parting.series(self.sheet, row);
        for field in &mut self.fields {
            let text = match (field.name, cell(row, field.column)) {
                ("queues", _) if self.is_before_tuning => untold_queues.map_or("", QueueTuning::word),
                ("series", own) => series.as_deref().unwrap_or(own),
                ("multiplex", "") if is_raw_rc => "1",
                (_, text) => text,
            };
            words.push(match field.seen.get(text) {
                Some(&word) => word,
                None => {
                    let word = self.dataset.intern(&spelled(field.name, text, self.input, self.sheet)?);
                    *field.seen.entry(text.into()).or_insert(word)
                }
            });
        }
        // A `series` cell names the curve by itself, and the curve keeps the keys that all its rows share.
        let named = counted && words[0] != Word::default();
        let identity = if named { &words[..ORIGIN.len()] } else { &words[..] };
        let Some(&index) = self.settings.get(identity) else {
            self.settings.insert(identity.into(), self.dataset.settings.len());
            self.dataset.settings.push(words.into());
            return Ok(self.dataset.settings.len() - 1);
        };
        for ((kept, word), field) in self.dataset.settings[index].iter_mut().zip(words).zip(&self.fields) {
            if *kept != word {
                *kept = Word::default();
                self.mixed.insert(field.name);
            }
        }
        Ok(index)
    }
}

/// A field's value as qpcliff writes it, so that `4k` and `4096` are one series. Other tools' words stay as they are.
fn spelled(field: &str, text: &str, input: &str, sheet: &Sheet) -> Result<String> {
    Ok(match (field, text) {
        ("input", "") => input.into(),
        ("input", _) => format!("{input}/{}", one_line(text)),
        ("source", "") => "imported".into(),
        ("source" | "path", _) => one_line(text).to_lowercase(),
        _ if text.is_empty() || ORIGIN.contains(&field) => one_line(text),
        _ => {
            let ungrouped = sheet.ungrouped(text);
            let text = ungrouped.as_deref().unwrap_or(text);
            match Point::spelled(field, text).ok() {
                Some(value) => value,
                None if BYTE_KEYS.contains(&field) && text.starts_with(|c: char| c.is_ascii_digit()) => {
                    parse_amount(text).map_err(|error| error.at(format_args!("`{field}`")))?.to_string()
                }
                None => one_line(text).to_lowercase(),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
            ("connections,gbps\n1,2\n", "no column is named `mops`"),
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
        read(&mut dataset, &mut Input::default(), text, &renames).unwrap();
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
