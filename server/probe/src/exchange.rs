//! The files through which the runner and the probe talk: a plan in, one part per process out.
//!
//! Both are lines of a word and numbers. `runner/src/exchange.rs` is the other side.

use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use crate::nest::NARROWED;
use crate::precedents::Role;
use crate::ranges::Sides;

/// What to find out about one loop.
#[derive(Clone, Default)]
pub struct LoopPlan {
    /// Its verdict needs every execution to be checked.
    pub decides: bool,
    /// A mask of the kinds of dependence that settle it.
    pub settled_by: u64,
    /// Record which sites touch the same address, even within one iteration.
    pub meetings: bool,
    /// If not empty, an execution is safe when each pair of its addresses is apart.
    pub pairs: Vec<(usize, usize)>,
    /// If it has pairs, an execution is also safe when their ranges are apart.
    pub sides: Sides,
    /// An execution that repeats an earlier one need not be watched.
    pub is_steady: bool,
    /// Each execution must be watched, even within one that repeats.
    pub needs_values: bool,
}

impl LoopPlan {
    /// Whether any dependence between its iterations settles it, and nothing else is asked of its accesses.
    pub fn is_strict(&self) -> bool {
        self.settled_by == 0b111 && !self.meetings
    }
}

#[derive(Default)]
pub struct Plan {
    pub loops: Vec<LoopPlan>,
    pub sites: usize,
    pub roles: Vec<Role>,
    pub watch_all: bool,
    pub memory_cap: usize,
    /// Some directive or lock has no hooks, so races cannot be told.
    pub lacks_order: bool,
}

impl Plan {
    /// `None` if there is no plan, as for a tool that runs during the build.
    pub fn read(folder: &Path) -> Option<Plan> {
        let mut plan = Plan::default();
        for line in fs::read_to_string(folder.join("plan")).ok()?.lines() {
            let (word, rest) = line.split_once(' ')?;
            let numbers: Vec<usize> = rest.split(' ').filter_map(|number| number.parse().ok()).collect();
            match (word, &numbers[..]) {
                ("run", &[loops, sites, watch_all, memory_cap, lacks_order]) => {
                    plan = Plan {
                        loops: vec![LoopPlan::default(); loops],
                        sites,
                        roles: vec![Role::Data; sites],
                        watch_all: watch_all != 0,
                        memory_cap,
                        lacks_order: lacks_order != 0,
                    };
                }
                ("loop", &[id, settled_by, meetings, ref pairs @ ..]) => {
                    let pairs = pairs.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect();
                    *plan.loops.get_mut(id)? = LoopPlan {
                        decides: true,
                        settled_by: settled_by as u64,
                        meetings: meetings != 0,
                        pairs,
                        ..LoopPlan::default()
                    };
                }
                ("side", &[id, ref sites @ ..]) if sites.iter().all(|&site| site < plan.sites) => {
                    plan.loops.get_mut(id)?.sides.groups.push(sites.iter().map(|&site| site as u32).collect())
                }
                ("exact", &[id, ref sites @ ..]) if sites.iter().all(|&site| site < plan.sites) => {
                    let has_numbers = plan.loops.len() <= NARROWED as usize;
                    let sides = &mut plan.loops.get_mut(id)?.sides;
                    sides.exact.extend(sites.iter().map(|&site| site as u32));
                    sides.exact.sort_unstable();
                    // With so many loops, it is watched whole.
                    sides.pairs.retain(|_| has_numbers);
                }
                ("apart", &[id, first, second]) => {
                    let sides = &mut plan.loops.get_mut(id)?.sides;
                    (first.max(second) < sides.groups.len()).then(|| sides.pairs.push((first, second)))?;
                }
                ("role", &[role, ref sites @ ..]) => {
                    for &site in sites {
                        *plan.roles.get_mut(site)? = [Role::Steers, Role::Stores, Role::Strays, Role::MayOmit]
                            .into_iter()
                            .find(|&own| own as usize == role)?;
                    }
                }
                ("steady", &[id]) => plan.loops.get_mut(id)?.is_steady = true,
                ("values", &[id]) => plan.loops.get_mut(id)?.needs_values = true,
                _ => return None,
            }
        }
        Some(plan)
    }
}

/// This process's part of the result. Until it is complete, its file lists the loops whose checks
/// would be lost if the process died.
pub struct Part {
    path: PathBuf,
    text: String,
}

impl Part {
    pub fn new(folder: &Path) -> Part {
        // Processes on different hosts may share an id.
        let time = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        Part { path: folder.join(format!("{}-{time}.open", std::process::id())), text: String::new() }
    }

    pub fn announce(&self, id: u32) {
        if let Ok(mut file) = fs::File::options().create(true).append(true).open(&self.path) {
            let _ = file.write_all(format!("lost {id}\n").as_bytes());
        }
    }

    pub fn line(&mut self, word: &str, numbers: &[u64]) {
        self.text.push_str(word);
        for number in numbers {
            let _ = write!(self.text, " {number}");
        }
        self.text.push('\n');
    }

    pub fn complete(&mut self) {
        let draft = self.path.with_extension("draft");
        match fs::write(&draft, &self.text).and_then(|()| fs::rename(&draft, self.path.with_extension("part"))) {
            Ok(()) => drop(fs::remove_file(&self.path)),
            Err(error) => drop(writeln!(std::io::stderr(), "parlens: cannot write {}: {error}", draft.display())),
        }
    }
}
