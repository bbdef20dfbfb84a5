//! What the process takes of its machine, under the names that Prometheus's own libraries use.

use std::fs;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};

use super::exposition::Exposition;

/// Positions in `/proc/self/stat`, counted from the field after the program's name.
const USER_TICKS: usize = 11;
const SYSTEM_TICKS: usize = 12;
const RESIDENT_PAGES: usize = 21;

/// What `/proc` doesn't tell is left out.
pub(super) async fn describe(page: &mut Exposition) {
    let read = || (fs::read_to_string("/proc/self/stat"), fs::read_dir("/proc/self/fd").map(Iterator::count));
    let Ok((stat, open_files)) = tokio::task::spawn_blocking(read).await else { return };
    let field = |position: usize| -> Option<u64> {
        stat.as_ref().ok()?.rsplit_once(')')?.1.split_whitespace().nth(position)?.parse().ok()
    };
    if let Some(pages) = field(RESIDENT_PAGES) {
        page.gauge("process_resident_memory_bytes", "The memory that the process holds.")
            .value(pages * page_size() as u64);
    }
    if let Some((user, system)) = field(USER_TICKS).zip(field(SYSTEM_TICKS)) {
        page.counter("process_cpu_seconds_total", "The processor time that it has used.")
            .value((user + system) as f64 / clock_ticks_per_second() as f64);
    }
    if let Ok(count) = open_files {
        page.gauge("process_open_fds", "Its open files and connections.").value(count);
    }
    if let Some(limit) = getrlimit(Resource::Nofile).current {
        page.gauge("process_max_fds", "The most that it may have open.").value(limit);
    }
}
