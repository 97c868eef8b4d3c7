//! `run guidelines`, and comparing runs on devices with planted caches.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_suite_is_resumed_and_ends_in_one_table() {
    let bench = Bench::new();
    let keys =
        "--set warmup=10ms --set duration=40ms --set repeats=2 --set refine=false --set workers=1 --set memory=2M";
    let line = format!(
        "STANDIN_CACHE=200 STANDIN_HIT_NS=20000 STANDIN_MISS_NS=400000 with-standin qpcliff run guidelines {keys} --no-plots --out s"
    );
    let first_part = bench.start(&line);
    bench.wait_for_rows("s/small-requests", 2);
    signal(first_part.pid(), libc::SIGINT);
    let said = first_part.finish(30).expect(1, "The run small-requests is incomplete").out;
    assert!(
        said.contains("This suite is incomplete: it has no run of unsignalled,") && said.contains("not measured"),
        "{said}"
    );
    let finished = bench.read("s/doorbell-batching/samples.csv");

    bench.run(&line).expect(2, "already holds a run");
    bench.run(&format!("{line} --resume --dry-run")).expect(0, "left: 0 of");
    let device = line.split("qpcliff").next().unwrap();
    let said = bench.run(&format!("{device} qpcliff resume s --no-plots")).expect(0, "Of these 10 changes").out;
    bench.run(&format!("{line} --resume")).expect(0, "Of these 10 changes");
    assert!(!said.contains("incomplete") && bench.read("s/doorbell-batching/samples.csv") == finished, "{said}");
    let gains = bench.table("s/gains.csv");
    assert_eq!(gains.len(), 10);
    // A busy machine may disturb one of two repeats, which leaves no interval.
    let (judged, others): (Vec<_>, Vec<_>) = gains.iter().partition(|row| !row["gain_low"].is_empty());
    assert!(!judged.is_empty() && others.iter().all(|row| row["verdict"] == "no repeats to judge by"), "{others:?}");
    for row in judged {
        let [low, gain, high] = ["gain_low", "gain", "gain_high"].map(|column| number(row, column));
        assert!(low <= gain && gain <= high, "{row:?}");
        assert_eq!(row["verdict"] == "within the noise", low < 1.0 && 1.0 < high, "{row:?}");
    }
    assert!(number(&gains[8], "gain") > 2.0 && number(&gains[8], "paper_gain") == 1.87, "{:?}", gains[8]);

    let within_noise = gains.iter().filter(|row| row["verdict"] == "within the noise").count();
    bench.run("qpcliff plot s").expect(0, "report: s/report.html");
    assert_eq!(bench.read("s/report.html").matches(">within the noise").count(), within_noise);
    assert_eq!(bench.read("s/gains.md").matches("within the noise").count(), within_noise);
    bench.run("qpcliff run guidelines --dry-run --set keys=1K").expect(2, "`keys` has no meaning");
}

#[test]
fn planted_caches_are_ranked_and_a_smaller_one_fails_the_check() {
    let bench = Bench::new();
    let sweep = "--set verb=write --set 'connections=16..1024 x4' --set window=256 --set warmup=120ms --set duration=100ms --set repeats=2 --set budget=0 --set verify=false";
    for cache in [100, 400] {
        let device = format!("STANDIN_CACHE={cache} STANDIN_HIT_NS=40000 STANDIN_MISS_NS=200000");
        bench
            .run(&format!(
                "{device} with-standin qpcliff run x.toml {sweep} --no-plots --set label=of{cache} --out {cache}"
            ))
            .expect(0, "");
    }
    let found = bench.json("qpcliff compare 100 400 --json");
    let best = &found["rankings"][0]["entries"][0];
    assert!(best["label"] == "of400" && (3.2..5.0).contains(&best["knee_ratio"].as_f64().unwrap()), "{found:#}");
    // The second run lacks the counts that the first added beside its knee, and owes none of them.
    let metrics: Value =
        found["regressions"].as_array().unwrap().iter().filter(|one| one["metric"] == "missing").cloned().collect();
    assert_eq!(metrics, json!([]));
    bench.run("qpcliff compare 400 100 --check").expect(1, "the knee has come down");
}
