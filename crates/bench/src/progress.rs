//! The progress line, on standard error. A terminal's is redrawn; a log gets a new one now and then.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering};

const ERASE_LINE: &str = "\r\x1b[K";
const SECONDS_BETWEEN_LOG_LINES: u64 = 5;

static SILENT: AtomicBool = AtomicBool::new(false);

/// Turns progress off, but not announcements.
pub fn silence() {
    SILENT.store(true, Ordering::Relaxed);
}

/// A line that stays.
pub fn announce(text: &str) {
    let erase = if stderr().is_terminal() { ERASE_LINE } else { "" };
    // A closed standard error is no reason to lose a run.
    let _ = writeln!(stderr(), "{erase}{}", text.replace(char::is_control, " "));
}

pub fn update(second: u64, text: &str) {
    if SILENT.load(Ordering::Relaxed) {
        return;
    }
    if stderr().is_terminal() {
        // With wrapping off, a narrow terminal cuts the line rather than scrolling.
        let _ = write!(stderr(), "{ERASE_LINE}\x1b[?7l{}\x1b[?7h", text.replace(char::is_control, " "));
    } else if second % SECONDS_BETWEEN_LOG_LINES == 1 {
        announce(text);
    }
}

/// A line of progress that stays.
pub fn note(text: &str) {
    if !SILENT.load(Ordering::Relaxed) {
        announce(text);
    }
}
