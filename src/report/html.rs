//! report.html: one file that needs no network, with the answer first.

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::prose::Prose;
use super::table::Table;
use crate::base::VERSION;
use crate::base::text::{one_line, shell_line};
use crate::results::dataset::{Dataset, Input};

/// A host's facts that bear on its figures: a name, and a JSON pointer into its record.
const HOST_FACTS: [(&str, &str); 16] = [
    ("device", "/nic/device"),
    ("generation", "/nic/generation"),
    ("firmware", "/nic/firmware"),
    ("link layer", "/nic/link_layer"),
    ("link, Gb/s", "/nic/link_gbps"),
    ("PCIe, GT/s", "/nic/pcie/gt_per_second"),
    ("PCIe lanes", "/nic/pcie/lanes"),
    ("active MTU", "/nic/active_mtu"),
    ("NUMA node", "/nic/numa_node"),
    ("GID", "/gid"),
    ("GID chosen as", "/gid_reason"),
    ("CPU", "/cpu"),
    ("cores", "/cores"),
    ("kernel", "/kernel"),
    ("transparent huge pages", "/transparent_huge_pages"),
    ("MLX5 settings", "/mlx5_settings"),
];

pub struct Page<'a> {
    pub dataset: &'a Dataset,
    /// What the answer says besides the cliffs: gains, causes and differences.
    pub more: &'a [&'a str],
    pub prose: &'a Prose,
    /// Each plot's file stem and SVG.
    pub plots: &'a [(&'a str, String)],
    pub left_out: usize,
    pub tables: &'a [Table],
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let record = match &self.dataset.inputs[..] {
            [Input { record: Some(record), .. }] => record,
            _ => &Value::Null,
        };
        let title = record["experiment"]["name"].as_str().map_or("qpcliff".into(), |name| format!("qpcliff: {name}"));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    h1 { (title) }
                    p.quiet { (plain(&record["experiment"]["description"])) }
                    (self.answer())
                    (self.plots())
                    @for table in self.tables { h2 { (table.title) } (table.html()) }
                    @if !self.prose.warnings.is_empty() { h2 { "Warnings" } (pairs(&self.prose.warnings)) }
                    @if !self.prose.credits.is_empty() { h2 { "Credit" } (pairs(&self.prose.credits)) }
                    @for input in self.dataset.inputs.iter().filter(|input| input.file != Path::new("")) { (set_up(input)) }
                    p.quiet { "Drawn by qpcliff " (VERSION) "." }
                }
            }
        };
        page.into_string()
    }

    fn answer(&self) -> Markup {
        let has_curves = self.dataset.curves().any(|curve| curve.len() > 1);
        let more = html! { @for sentence in self.more { p { (sentence) } } };
        html! {
            section.answer {
                @if !has_curves { (more) }
                (pairs(&self.prose.answers))
                @if has_curves { (more) }
                @for remark in &self.prose.remarks { p { (remark) } }
            }
        }
    }

    fn plots(&self) -> Markup {
        html! {
            @if !self.plots.is_empty() { h2 { "Plots" } }
            @for (stem, svg) in self.plots {
                figure { (PreEscaped(svg)) figcaption.quiet { (stem) ".svg, .png, .pdf and .csv" } }
            }
            @if self.left_out > 0 { p { "Plots left out: " (self.left_out) ". summary.csv holds every point." } }
        }
    }
}

fn pairs(lines: &[(String, String)]) -> Markup {
    html! { ul { @for (subject, text) in lines { li { b { (subject) } ": " (text) } } } }
}

fn set_up(input: &Input) -> Markup {
    let Some(record) = &input.record else {
        return html! { h2 { "Set-up" } p { "Read from " code { (input.given) } ", which does not record its hosts." } };
    };
    let hosts = record["hosts"].as_array().map_or(&[][..], Vec::as_slice);
    let fact = |host: &Value, pointer| host.pointer(pointer).map(plain).unwrap_or_default();
    let command = record["command"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if input.is_imported() {
        return html! {
            h2 { "Set-up of " (input.name) }
            p { "Imported from other tools, which do not record their hosts, with:" }
            pre { (shell_line(command)) }
        };
    }
    html! {
        h2 { "Set-up of " (input.name) }
        p { "Started at " (plain(&record["started_at"])) " with qpcliff " (plain(&record["version"])) "." }
        @if let Some(parameters) = record["model"]["parameters"].as_object() {
            p { "No hosts: the figures come from a model of " (plain(&record["model"]["nic"])) ", with these parameters." }
            table { @for (name, one) in parameters { tr { td { (name) } td.number { (plain(&one["value"])) } td { (plain(&one["from"])) } } } }
        }
        div.scroll hidden[hosts.is_empty()] { table {
            tr { th { "host" } @for host in hosts { th { (plain(&host["name"])) } } }
            @for (name, pointer) in HOST_FACTS {
                @if hosts.iter().any(|host| !fact(host, pointer).is_empty()) {
                    tr { td { (name) } @for host in hosts { td { (fact(host, pointer)) } } }
                }
            }
        } }
        ul { @for check in record["checks"].as_array().into_iter().flatten().filter(|check| check["status"] != "pass") {
            li { b { (plain(&check["host"])) " " (plain(&check["id"])) " (" (plain(&check["status"])) ")" } ": " (plain(&check["detail"])) }
        } }
        ul { @for part in ["workload", "measure", "cluster"] {
            li { b { (part) } ": " (plain(&record["experiment"][part])) }
        }
            @if !plain(&record["chosen"]).is_empty() { li { b { "chosen by the run" } ": " (plain(&record["chosen"])) } }
        }
        h3 { "To repeat it" }
        pre { (shell_line(repeatable(command))) }
    }
}

/// A command without the flags that tie it to its first folder.
fn repeatable<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if word == "--out" {
            words.next();
        } else if word != "--resume" && !word.starts_with("--out=") {
            kept.push(word);
        }
    }
    kept
}

/// JSON without its punctuation.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => one_line(text),
        Value::Array(items) => items
            .iter()
            .map(plain)
            .collect::<Vec<_>>()
            .join(if items.iter().any(Value::is_object) { " | " } else { ", " }),
        Value::Object(fields) => {
            let known = fields.iter().map(|(key, value)| (key, plain(value))).filter(|(_, text)| !text.is_empty());
            known.map(|(key, text)| format!("{key} = {text}")).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}
