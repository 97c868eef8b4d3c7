//! `qpcliff model fit`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Map, Value, json};

use super::column_args::ColumnArgs;
use super::output::print;
use crate::analysis::design::{Design, Rivals};
use crate::analysis::finding::{Finding, findings, listed};
use crate::base::text::{self, WRITE_HELP, slug};
use crate::base::units::{bytes, grouped, significant};
use crate::base::{Context, Error, Result, note};
use crate::model::cluster::{Cluster, Row};
use crate::model::fit::Fit;
use crate::report::cells::rounded;
use crate::report::table::Table;
use crate::results::field::Field;
use crate::workload::key::amount;

/// Fits a QP cache to each curve, predicts from it, and writes it as a profile for --device
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qpcliff model fit published:erpc19-cx5 --predict 10000 --hosts 200 --threads 16")]
pub struct Args {
    /// A run folder, a CSV file, `published` or `published:SERIES`
    input: PathBuf,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Connection counts to predict
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    predict: Vec<String>,
    /// Predicts all-to-all traffic among so many hosts, for each design of QPs
    #[arg(long, value_name = "N", requires = "threads", value_parser = clap::value_parser!(u32).range(2..=65_536))]
    hosts: Option<u32>,
    /// The threads of each
    #[arg(long, value_name = "N", requires = "hosts", value_parser = clap::value_parser!(u32).range(1..=1024))]
    threads: Option<u32>,
    /// A folder for the profiles, or FILE.toml for a lone one [default: profiles, in the run folder if there is one]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Prints an array with an object for each series
    #[arg(long)]
    json: bool,
}

struct Fitted<'a> {
    finding: &'a Finding<'a>,
    fit: Fit,
    profile: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let counts =
        args.predict.iter().map(|count| amount(1, u32::MAX.into())(count).map_err(|error| error.at("--predict")));
    let counts = counts.collect::<Result<Vec<u32>>>()?;
    let cluster = args.hosts.zip(args.threads).map(|(hosts, threads)| Cluster { hosts, threads });
    let dataset = args.columns.load(&[&args.input])?;
    let findings = findings(&dataset);
    let out = args.out.unwrap_or_else(|| {
        if dataset.inputs[0].record.is_some() { args.input.join("profiles") } else { "profiles".into() }
    });

    let mut all = Vec::new();
    let mut refusals = Vec::new();
    let mut stems = HashSet::new();
    let is_file = text::is_toml(&out);
    for finding in &findings {
        let stem = (1..)
            .map(|n| slug(&if n == 1 { finding.name.clone() } else { format!("{n} {}", finding.name) }))
            .find(|stem| !stem.is_empty() && stems.insert(stem.clone()));
        let profile = if is_file { out.clone() } else { out.join(stem.unwrap_or_default() + ".toml") };
        match Fit::of(finding) {
            Ok(fit) => all.push(Fitted { finding, fit, profile }),
            Err(error) => refusals.push(error.at(&finding.name)),
        }
    }
    if all.is_empty() {
        return Err(refusals.pop().unwrap_or_else(|| {
            Error::input("no row has both a count and a rate").help("give a sweep of `connections`")
        }));
    }
    if is_file && all.len() > 1 {
        return Err(
            Error::input(format!("{} series cannot share {}", all.len(), out.display())).help("give --out a folder")
        );
    }
    refusals.iter().for_each(|error| note!("warning: {}", error.message));
    for one in &all {
        let folder = one.profile.parent().unwrap_or(Path::new(""));
        std::fs::create_dir_all(folder)
            .cannot(format_args!("create {}", folder.display()))
            .map_err(|e| e.help(WRITE_HELP))?;
        text::write(&one.profile, one.fit.profile(one.finding).to_toml())?;
    }
    let all_rivals = Rivals::all(&findings);
    let mut blocks: Vec<String> = all.iter().map(|one| one.describe(&counts, cluster)).collect();
    blocks.extend(
        cluster.into_iter().flat_map(|cluster| all_rivals.iter().map(move |rivals| describe_designs(cluster, rivals))),
    );
    print(&match args.json {
        true => format!("{:#}\n", all.iter().map(|one| one.to_json(&counts, cluster, &all_rivals)).collect::<Value>()),
        false => blocks.join("\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn with_count_of(cluster: Option<Cluster>, counts: &[u32]) -> Vec<u32> {
    let further = cluster.map(Cluster::thread_to_host_qps).filter(|count| !counts.contains(count));
    counts.iter().copied().chain(further).collect()
}

fn describe_designs(cluster: Cluster, rivals: &Rivals) -> String {
    let cells = |row: Row| {
        let reading = match row.past_the_data {
            Some(true) => "past the data",
            Some(false) => "within the data",
            None => "not measured",
        };
        vec![
            row.design,
            grouped(row.qps),
            bytes(row.memory_bytes),
            rounded(row.setup_seconds),
            rounded(row.mops),
            reading.into(),
        ]
    };
    let header = ["design", "QPs", "memory", "set-up s", "Mops", "read from"];
    let table = Table::new("", "", &header, cluster.rows(rivals).into_iter().map(cells));
    let Cluster { hosts, threads } = cluster;
    let first = rivals.curves[0].1;
    let origin = first.series.origin();
    format!(
        "Each NIC among {hosts} hosts of {threads} threads, by the curves beside {} ({origin}):\n{}",
        first.name,
        table.terminal()
    )
}

impl Fitted<'_> {
    /// The cluster, if this curve says what its RC connections would do.
    fn of_plain_rc(&self, cluster: Option<Cluster>) -> Option<Cluster> {
        cluster.filter(|_| Design::of(&self.finding.series).is_none_or(|design| design == Design::RC))
    }

    fn to_json(&self, counts: &[u32], cluster: Option<Cluster>, all_rivals: &[Rivals]) -> Value {
        let fit = &self.fit;
        let series = &self.finding.series;
        let counts = with_count_of(cluster, counts);
        let range = |count: u32| {
            let one = fit.predict(count);
            json!({"mops": one.mops, "low": one.low, "high": one.high, "past_the_data": one.is_past_the_data})
        };
        let by_count = |value: &dyn Fn(u32) -> Value| {
            counts.iter().map(|&count| (count.to_string(), value(count))).collect::<Map<_, _>>()
        };
        let mut object = json!({
            "series": self.finding.name, "source": "model", "fitted_to": series.get(Field::SOURCE), "mean_error": fit.mean_error,
            "cache_connections": fit.cache().map(|cache| cache.round() as u64), "cache_is_upper_bound": fit.is_upper_bound(),
            "hit_ns": fit.best.hit_ns, "miss_ns": fit.best.miss_ns, "exponent": fit.best.exponent, "points_left_out": fit.left_out,
            "warnings": self.finding.suspects(), "credit": series.published().map(|source| source.credit),
            "profile": self.profile.to_string_lossy(),
        });
        if !counts.is_empty() {
            object["predictions"] = by_count(&|count| fit.predict(count).mops.into()).into();
            object["prediction_ranges"] = by_count(&range).into();
        }
        if let Some(cluster) = cluster {
            let connections = cluster.thread_to_host_qps();
            let has_this_curve =
                |rivals: &&Rivals| rivals.curves.iter().any(|(_, curve)| curve.name == self.finding.name);
            object["cluster"] = json!({
                "hosts": cluster.hosts, "threads": cluster.threads, "connections": connections, "per_nic": range(connections),
                "designs": all_rivals.iter().find(has_this_curve).map(|rivals| cluster.rows(rivals)),
            });
        }
        object
    }

    fn describe(&self, counts: &[u32], cluster: Option<Cluster>) -> String {
        let fit = &self.fit;
        let series = &self.finding.series;
        let suspects = self.finding.suspects();
        let cache = match fit.cache().map(|cache| grouped(cache.round() as u64)) {
            Some(cache) if fit.is_upper_bound() => format!("a cache of at most {cache} connections"),
            Some(cache) => format!("a cache of about {cache} connections"),
            None => format!("no cache up to {} connections", grouped(fit.span.1 as u64)),
        };
        let mut lines = vec![format!(
            "{} ({}): {cache}; the model's mean error is {:.1}%.",
            self.finding.name,
            series.origin(),
            100.0 * fit.mean_error
        )];
        lines.extend(series.published().map(|source| format!("Figures from {}.", source.credit)));
        lines.extend(
            (fit.left_out > 0).then(|| format!("Counts left out, where the curve still rises: {}.", fit.left_out)),
        );
        lines.extend(
            (!suspects.is_empty())
                .then(|| format!("The fall may not be a cache's: its rows are marked {}.", listed(&suspects))),
        );
        for count in with_count_of(self.of_plain_rc(cluster), counts) {
            let one = fit.predict(count);
            let [mops, low, high] = [one.mops, one.low, one.high].map(|mops| significant(mops, 3));
            let past = if one.is_past_the_data { ", past the data" } else { "" };
            lines.push(format!(
                "Modelled at {} connections: {mops} Mops ({low} to {high}){past}.",
                grouped(count.into())
            ));
        }
        if let Some(cluster @ Cluster { hosts, threads }) = self.of_plain_rc(cluster) {
            let connections = cluster.thread_to_host_qps();
            let total = significant(f64::from(hosts) * fit.predict(connections).mops, 3);
            let count = grouped(connections.into());
            lines.push(format!("All-to-all RC among {hosts} hosts of {threads} threads gives each NIC {count} connections, and {total} Mops in all."));
            lines.extend(
                (series.get(Field::TOPOLOGY) != "all-to-all")
                    .then(|| "This curve is not all-to-all, where a NIC also responds, so expect less.".into()),
            );
        }
        lines.push(format!("profile: {}\n", self.profile.display()));
        lines.join("\n  ")
    }
}
