//! The few words that stand for a loop or a transaction in a hint, a lens and the overview.

use parlens_analysis::proposed::{LoopFinding, TransactionFinding};
use parlens_analysis::speed_up;
use parlens_profile::{Fate, TransactionCounts};

/// A loop with a smaller share of the run is cold.
pub(super) const HOT: f64 = 0.01;

pub(super) fn percent(share: f64) -> String {
    if share > 0.0 && share < HOT { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

/// A count with its noun, such as "1 run" or "12,000 runs".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

pub(super) fn threads() -> u32 {
    static THREADS: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    *THREADS.get_or_init(|| std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32))
}

/// By how much a loop's pragma should speed up the whole run on this machine, if it is worth trying.
pub(super) fn expected(found: &LoopFinding) -> Option<f64> {
    found.prospect.as_ref()?.saving(threads()).filter(|&saving| saving >= HOT).map(speed_up)
}

pub(super) fn times(factor: f64) -> String {
    format!("{factor:.*}×", if factor >= 1.2 { 1 } else { 2 })
}

pub(crate) fn loop_label(found: &LoopFinding) -> String {
    let verdict = found.standing();
    let share = found.measured.as_ref().map(|record| match record.executions {
        0 => "not run".into(),
        _ => format!("{} of run", percent(record.share())),
    });
    let gain = match &found.timing {
        Some(timing) if timing.fate == Fate::WithinNoise => Some("no gain measured".into()),
        Some(timing) => {
            Some(timing.speed_up.map_or("failed when tried".into(), |gain| format!("{} measured", times(gain.factor))))
        }
        None => expected(found).filter(|_| found.recommended).map(|factor| format!("{} expected", times(factor))),
    };
    [Some(verdict.into()), share, gain].into_iter().flatten().collect::<Vec<String>>().join(" · ")
}

/// A transaction's sets, its size against its target, and its abort rate, as profiled; or else what its source shows.
pub(crate) fn transaction_label(found: &TransactionFinding, counts: Option<&TransactionCounts>) -> String {
    if let Some(sizing) = found.sizing.as_ref().filter(|sizing| sizing.record.commits > 0) {
        let (inputs, whole) = (sizing.record.inputs, |value: f64| indicatif::HumanCount(value.round() as u64));
        let target =
            sizing.target.as_ref().map(|target| format!(", target {}", whole(target.size))).unwrap_or_default();
        let (reads, writes) = (counted(whole(inputs.read_set).0, "read"), counted(whole(inputs.write_set).0, "write"));
        return format!(
            "{reads}, {writes} · size {}{target} · {} abort",
            whole(inputs.size),
            percent(inputs.abort_rate)
        );
    }
    let Some(counts) = counts.filter(|counts| counts.commits > 0) else {
        return format!(
            "{}, {}",
            counted(found.reads.len() as u64, "read"),
            counted(found.writes.len() as u64, "write")
        );
    };
    let each = |total: u64, noun| counted((total as f64 / counts.commits as f64).round() as u64, noun);
    let aborts = percent(counts.aborts as f64 / (counts.aborts + counts.commits) as f64);
    format!("{}, {} · {aborts} abort", each(counts.read_set, "read"), each(counts.write_set, "write"))
}
