//! `explain` names what is planted in the stand-in.

use crate::support::*;

/// A slow device and a deep window keep the stand-in busy even while this machine is.
const SLOW: &str = "STANDIN_HIT_NS=40000 STANDIN_MISS_NS=200000";
const SHORT: &str =
    "--set verb=write --set warmup=120ms --set duration=100ms --set repeats=1 --set refine=false --set window=256";

fn cause(plant: &str, sweep: &str) -> (Bench, serde_json::Value) {
    let bench = Bench::new();
    bench
        .run(&format!("{SLOW} {plant} with-standin qpcliff run x.toml {SHORT} {sweep} --explain --out r"))
        .expect(0, "");
    // With the controls stored, this needs no device.
    let found = bench.json("qpcliff explain r --json")[0].clone();
    (bench, found)
}

#[test]
fn each_planted_cause_is_named() {
    for (plant, sweep, expected) in [
        ("STANDIN_PAGE_CACHE=64", "--set memory=128K,16M", "translation-cache"),
        ("STANDIN_QUEUE_CACHE=200", "--set window=128,512", "queue-depth"),
        ("STANDIN_CPU_NS=200000 STANDIN_CPU_FROM=50", "--set connections=16,1024", "cpu"),
        ("STANDIN_CACHE=5000", "--set connections=16,64,256", "unknown"),
    ] {
        let (_, found) = cause(plant, sweep);
        assert_eq!(found["cause"], expected, "{found:#}");
    }
}

#[test]
fn a_planted_cache_is_named_and_fitted() {
    let (bench, found) = cause("STANDIN_CACHE=100", "--set connections=16,32,64,90,128,180,256,512,1024");
    assert!(found["cause"] == "qp-cache" && found["gain"].as_f64() > Some(2.0), "{found:#}");
    assert!(
        bench.read("r/report.html").contains("Consistent with qp-cache") && bench.path("r/explanation.pdf").exists()
    );
    let fit = &bench.json("qpcliff model fit r --json")[0];
    assert!((85..=115).contains(&fit["cache_connections"].as_u64().unwrap()), "{fit:#}");
}
