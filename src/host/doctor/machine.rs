//! The checks that concern the host, whatever its NIC.

use super::{Check, Status, Survey};
use crate::base::units::{GIB, MIB, bytes};

pub fn checks(survey: &Survey) -> Vec<Check> {
    [memlock(survey), huge_pages(survey), governor(survey)]
        .into_iter()
        .chain(survey.has_memcached.map(memcached))
        .collect()
}

fn memlock(survey: &Survey) -> Check {
    let remedy = "echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/rdma.conf   # then log in again";
    match survey.memlock_bytes {
        None => {
            Check::unknown("memlock", "the locked-memory limit", "ulimit -Hl   # on that host; it should say unlimited")
        }
        Some(u64::MAX) => Check::pass("memlock", "locked memory is unlimited"),
        Some(limit) => {
            let status = if limit < 64 * MIB { Status::Fail } else { Status::Warn }.unless(limit >= 2 * GIB);
            Check::new(
                "memlock",
                status,
                format!("{} may be locked; 32,768 connections need about 512 MiB", bytes(limit)),
                remedy,
            )
        }
    }
}

fn huge_pages(survey: &Survey) -> Check {
    let id = "huge-pages";
    let remedy = "sudo sysctl vm.nr_hugepages=1024";
    match (survey.free_huge_pages, survey.transparent_huge_pages.as_deref()) {
        (Some(free @ 32..), _) => Check::pass(id, format!("{free} reserved 2M pages are free")),
        (_, Some(mode @ ("always" | "madvise"))) => Check::pass(id, format!("transparent huge pages are on ({mode})")),
        (Some(free), Some(_)) => Check::new(
            id,
            Status::Warn,
            format!("{free} 2M pages are free and transparent ones are off; 4K pages bring a second cliff"),
            remedy,
        ),
        _ => Check::unknown(id, "the state of huge pages", remedy),
    }
}

fn governor(survey: &Survey) -> Check {
    let id = "cpu-governor";
    let remedy = "sudo cpupower frequency-set --governor performance";
    let governors: Vec<&str> = survey.governors.iter().map(String::as_str).collect();
    match governors[..] {
        [] => Check::unknown(id, "the CPU governor", "cpupower frequency-info   # a virtual machine has none"),
        _ => Check::new(
            id,
            Status::Warn.unless(governors == ["performance"]),
            format!("the governor is {}", governors.join(" and ")),
            remedy,
        ),
    }
}

fn memcached(is_installed: Option<bool>) -> Check {
    let id = "memcached";
    let remedy = "sudo apt install memcached   # or dnf; only the host that starts runs needs it";
    match is_installed {
        Some(true) => Check::pass(id, "memcached is installed"),
        Some(false) => Check::new(id, Status::Warn, "memcached is not installed, so runs need --registry", remedy),
        None => Check::unknown(id, "whether memcached is installed", remedy),
    }
}
