use super::*;

const HEADER: &str = " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n";
const LATENCY: &str = "Send Latency Test\n#bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] \
                       t_stdev[usec] 99% percentile[usec] 99.9% percentile[usec]\n2 9 1.1 9.0 1.5 1.6 0.1 2.5 8.0\n";
const OLD_JSON: &str = "{\ntest_info: {\ntest: RDMA_Read_BW_Test,\nNumber_of_qps: 3,\n},\nresults: {\nMsgSize: 1000,\n\
                        n_iterations: 9,\nBW_peak: 0.00,\nBW_average: 16.00,\nMsgRate: 2.000000,\n},\n}\n";
const OSU: &str = "# OSU MPI Multiple Bandwidth / Message Rate Test v7.0\n# [ pairs: 4 ] [ window size: 8 ]\n\
                   # Size MB/s Messages/s\n100 250.00 2500000.00\n";
const IPERF: &str = r#"{"start": {"cookie": "c", "test_start": {"protocol": "TCP", "num_streams": 2, "blksize": 1000}},
    "end": {"sum_sent": {"bits_per_second": 9e9}, "sum_received": {"bits_per_second": 8e9}}}"#;
const SWARM: &str = "#define SIZE 32\n#define NUM_WORKERS 8\n#define VM_PER_MACHINE 3\n\
                     Machine 0 average: 2.00 M/s\nMachine 1 average: 3.00 M/s\n";

fn banner(qps: u32, psn: &str) -> String {
    format!(
        "  RDMA_Write BW Test\n Number of qps : {qps}\tTransport type : IB\n Connection type : UC\n local address: LID 0 QPN 0x1 PSN {psn}\n"
    )
}

fn import(sets: &[&str], files: &[&str], columns: &str) -> Vec<String> {
    let mut import = Import::new(&sets.iter().map(|set| set.to_string()).collect::<Vec<_>>()).unwrap();
    files.iter().for_each(|text| drop(import.add("file", text).unwrap()));
    let cells = |row: &Sample| columns.split(' ').map(|column| row.cell(column)).collect::<Vec<_>>().join(" ");
    import.finish().iter().map(cells).collect()
}

#[test]
fn each_tool_reads_in_our_units() {
    let columns = "connections size mops gbps";
    let bandwidth =
        format!("{}{HEADER}Conflicting CPU frequency: 1.0 != 2.0\n 1024 9 0.00 1000.00 1.024000\n", banner(4, "0xa"));
    assert_eq!(import(&[], &[&bandwidth], "verb transport peak_gbps"), ["write uc "]);
    assert_eq!(
        import(&[], &[&bandwidth, OLD_JSON, OSU, IPERF, SWARM], columns),
        ["4 1024 1.024 8.388608", "3 1000 2 16", "4 100 2.5 2", "2 1000 1 8", "24 32 2.5 0.64"]
    );
    assert_eq!(
        import(&[], &[LATENCY], "p50_us mean_us p99_us p999_us mops latency_of"),
        ["1.5 1.6 2.5 8  half-round-trip"]
    );
    let sender = "Total tput = 1500000.00 ops\nTotal active QPs = 64.\n\x1b[31mmain: Total tput 2.50 M/s\x1b[0m\n";
    assert_eq!(
        import(&[], &[sender, "Process 1: tput = 3.25 reqs/s"], "connections mops"),
        ["64 1.5", "64 2.5", " 3.25"]
    );
}

#[test]
fn a_paste_reads_like_the_clean_table() {
    for text in [
        "bytes\titerations\tBW PEAK[MiB/sec]\tBW AVERAGE[MiB/sec]\n4096\t9\t0.00\t1000.00",
        &format!("node1: {HEADER}node1: 4 KiB;1,000;0,00;1000,00;0,256000\n8192 9 0.00 1000.00 0.12"),
    ] {
        assert_eq!(import(&[], &[text], "size mops gbps verb connections"), ["4096 0.256 8.388608  "], "{text}");
    }
}

#[test]
fn a_run_reported_twice_counts_once_and_a_repeat_does_not() {
    let row = "64 9 0.00 61.04 1.000000\n";
    let [first, second] = ["0xa", "0xb"].map(|psn| format!("{}{HEADER}{row}", banner(1, psn)));
    let mixed = format!("{HEADER}{HEADER}{row}{row}");
    let forever = format!("{HEADER}{row}{row}");
    let counts = [&[&first, &first][..], &[&first, &second], &[&mixed], &[&forever]]
        .map(|files| import(&[], &files.iter().map(|text| text.as_str()).collect::<Vec<_>>(), "repeat").join(""));
    assert_eq!(counts, ["0", "01", "0", "01"]);
    assert_eq!(import(&[], &[IPERF, IPERF], "repeat"), ["0"]);
}

#[test]
fn set_fills_only_what_a_file_leaves_unsaid() {
    let files = [2, 8].map(|qps| format!("{}{HEADER}64 9 0.00 1.00 0.{qps}00000\n", banner(qps, &qps.to_string())));
    let rows =
        import(&["connections=1k", "workers=1", "nic=CX"], &[&files[0], &files[1]], "connections workers nic warnings");
    assert_eq!(rows, ["2 1 CX load-varies", "8 1 CX load-varies"]);
}

#[test]
fn a_failed_run_says_so() {
    for text in
        ["* Waiting for client to connect... *\nFailed to create QP.\n", r#"{"intervals": [], "error": "unable"}"#]
    {
        assert!(Import::default().add("file", text).unwrap_err().message.contains("run failed"), "{text}");
    }
}

#[test]
fn no_damage_makes_a_parser_panic() {
    let mut rng = fastrand::Rng::with_seed(5);
    let whole = format!("{}{HEADER}64 9 0.00 61.04 1.000000\n", banner(1, "0xa"));
    let inserts =
        ["", "\n", "0", "9999999999999999999999", "İ", "é", ":", "[", "]", ",", "\x1b[", " ", "-", "nan", "{", "\""];
    let mut accepted = 0;
    for _ in 0..6000 {
        let mut letters: Vec<char> = [&whole, LATENCY, OLD_JSON, OSU, IPERF, SWARM][rng.usize(..6)].chars().collect();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..=letters.len());
            letters.splice(at..letters.len().min(at + rng.usize(..6)), inserts[rng.usize(..inserts.len())].chars());
        }
        let mut import = Import::default();
        accepted += usize::from(import.add("file", &String::from_iter(letters)).is_ok());
        for row in import.finish() {
            assert!(row.mops.is_none_or(|mops| mops.is_finite() && mops >= 0.0), "{row:?}");
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn tools_may_share_a_log_and_json_may_be_sorted() {
    let perftest = format!("{}{HEADER}64 9 0.00 61.04 1.000000\n", banner(1, "0xa"));
    assert_eq!(import(&[], &[&format!("{OSU}{perftest}{OSU}")], "tool mops"), ["osu 2.5", "osu 2.5", "perftest 1"]);
    let json = r#"{"results": {"BW_average": 61.04, "MsgRate": 1.0, "MsgSize": 64, "n_iterations": 9},
        "test_info": {"Number_of_qps": 1, "test": "RDMA_Write_BW_Test"}}"#;
    assert_eq!(import(&[], &[json, &perftest], "verb connections transport mops"), ["write 1 uc 1"]);
}

#[test]
fn runs_with_other_settings_are_no_repeats() {
    let run = |(setting, psn)| format!("{} {setting}\n{HEADER}64 9 0.00 1.00 1.000000\n", banner(1, psn));
    let runs = [("CQ Moderation : 1", "a"), ("CQ Moderation : 100", "b"), ("Using SRQ : ON", "c")].map(run);
    assert_eq!(
        import(&[], &runs.each_ref().map(String::as_str), "label srq repeat"),
        ["perftest -Q 1  0", "perftest -Q 100  0", "perftest true 0"]
    );
}
