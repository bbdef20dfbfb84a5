//! The kernel's settings.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Finding, setting};
use crate::figures::grouped;

const ENOUGH_OPEN_FILES: u64 = 65_536;
const ENOUGH_BACKLOG: u64 = 4096;
const TIME_WAIT_SECONDS: u64 = 60;
const ENOUGH_PORTS: u64 = 50_000;

/// `root` holds `proc` and `sys`. Apus raises its own limit on open files to the hard one, `open_files`.
pub fn examine(root: &Path, open_files: Option<u64>) -> Vec<Finding> {
    let check = |name, path: &str, judge: &dyn Fn(&'static str, &[u64]) -> Option<Finding>| {
        let text = setting(root.join("proc/sys").join(path)).unwrap_or_default();
        let numbers: Vec<_> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        judge(name, &numbers)
            .unwrap_or_else(|| Finding::unknown(name, format!("can't read /proc/sys/{path}")))
    };
    let sockets = setting(root.join("proc/net/sockstat")).unwrap_or_default();
    let waiting =
        sockets.split_whitespace().skip_while(|word| *word != "tw").nth(1).unwrap_or("an unknown number");
    vec![
        governor(root),
        check("ASLR", "kernel/randomize_va_space", &aslr),
        open_file_limit(open_files),
        check("listen backlog", "net/core/somaxconn", &|name, numbers| {
            backlog(name, numbers, "net.core.somaxconn")
        }),
        check("SYN backlog", "net/ipv4/tcp_max_syn_backlog", &|name, numbers| {
            backlog(name, numbers, "net.ipv4.tcp_max_syn_backlog")
        }),
        check("TIME_WAIT", "net/ipv4/tcp_tw_reuse", &|name, numbers| time_wait(name, numbers, waiting)),
        check("port range", "net/ipv4/ip_local_port_range", &port_range),
    ]
}

fn governor(root: &Path) -> Finding {
    const CHECK: &str = "CPU governor";
    let policies =
        std::fs::read_dir(root.join("sys/devices/system/cpu/cpufreq")).into_iter().flatten().flatten();
    let governors: BTreeSet<_> =
        policies.filter_map(|it| setting(it.path().join("scaling_governor"))).collect();
    if governors.is_empty() {
        return Finding::unknown(CHECK, "none here; on a virtual machine the host sets the clock speed");
    }
    Finding::ok(CHECK, Vec::from_iter(governors.iter().cloned()).join(", ")).warn_if(
        governors.iter().any(|governor| governor != "performance"),
        "A core that has slowed down answers late, and makes runs differ.\ncpupower frequency-set -g performance",
    )
}

fn aslr(name: &'static str, numbers: &[u64]) -> Option<Finding> {
    let is_on = *numbers.first()? != 0;
    Some(Finding::ok(name, if is_on { "on" } else { "off" }).noise_if(
        true,
        if is_on {
            "Memory is laid out anew at each start. Keep that in production; for benchmark runs only:\n\
         setarch -R apus serve ..."
        } else {
            "That steadies benchmarks, but weakens a production node. Afterwards:\n\
         sysctl -w kernel.randomize_va_space=2"
        },
    ))
}

fn open_file_limit(limit: Option<u64>) -> Finding {
    Finding::ok(
        "open files",
        limit.map_or("no limit".into(), |limit| format!("hard limit {}", grouped(limit))),
    )
    .warn_if(
        limit.is_some_and(|limit| limit < ENOUGH_OPEN_FILES),
        "Each connection and each open volume takes one.\n\
             LimitNOFILE=1048576 in the systemd unit, or as root: ulimit -Hn 1048576",
    )
}

fn backlog(name: &'static str, numbers: &[u64], key: &str) -> Option<Finding> {
    let length = *numbers.first()?;
    Some(Finding::ok(name, format!("{} connections", grouped(length))).warn_if(
        length < ENOUGH_BACKLOG,
        format!("A larger burst of new connections may wait a second or more.\nsysctl -w {key}=65535"),
    ))
}

fn time_wait(name: &'static str, numbers: &[u64], waiting: &str) -> Option<Finding> {
    let reuse = *numbers.first()?;
    let reused = match reuse {
        0 => "never reused",
        1 => "reused",
        _ => "reused on loopback only",
    };
    Some(Finding::ok(name, format!("{waiting} sockets; their ports are {reused}")).noise_if(
        reuse != 1,
        "A load machine that opens a connection for each request runs out of ports.\n\
         sysctl -w net.ipv4.tcp_tw_reuse=1",
    ))
}

fn port_range(name: &'static str, numbers: &[u64]) -> Option<Finding> {
    let [first, last] = *numbers else { return None };
    let ports = last.saturating_sub(first) + 1;
    let rate = grouped(ports / TIME_WAIT_SECONDS);
    let found = format!("{first} to {last}: without reuse, {rate} connections a second to one server");
    Some(Finding::ok(name, found).noise_if(
        ports < ENOUGH_PORTS,
        "On a load machine, if no service listens in the wider range:\n\
         sysctl -w net.ipv4.ip_local_port_range=\"10240 65535\"",
    ))
}

#[cfg(test)]
mod tests {
    use super::examine;
    use crate::doctor::Verdict::{self, Noise, Ok, Unknown, Warning};

    fn verdicts(values: [&str; 6], open_files: u64) -> Vec<Verdict> {
        let root = tempfile::tempdir().unwrap();
        let paths = [
            "sys/devices/system/cpu/cpufreq/policy0/scaling_governor",
            "proc/sys/kernel/randomize_va_space",
            "proc/sys/net/core/somaxconn",
            "proc/sys/net/ipv4/tcp_max_syn_backlog",
            "proc/sys/net/ipv4/tcp_tw_reuse",
            "proc/sys/net/ipv4/ip_local_port_range",
        ];
        for (path, value) in paths.into_iter().zip(values).filter(|(_, value)| !value.is_empty()) {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), format!("{value}\n")).unwrap();
        }
        let findings = examine(root.path(), Some(open_files));
        assert!(findings.iter().all(|it| it.remedy.is_some() == matches!(it.verdict, Noise | Warning)));
        findings.iter().map(|finding| finding.verdict).collect()
    }

    #[test]
    fn poor_settings_get_a_remedy_and_unreadable_ones_no_verdict() {
        let poor = verdicts(["powersave", "2", "128", "256", "0", "32768\t60999"], 4096);
        assert_eq!(poor, [Warning, Noise, Warning, Warning, Warning, Noise, Noise]);
        let tuned = verdicts(["performance", "2", "65535", "8192", "1", "1024\t65535"], 1 << 20);
        assert_eq!(tuned, [Ok, Noise, Ok, Ok, Ok, Ok, Ok]);
        assert_eq!(verdicts([""; 6], 1 << 20), [Unknown, Unknown, Ok, Unknown, Unknown, Unknown, Unknown]);
    }
}
