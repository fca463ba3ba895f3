//! Names of earlier releases, as a thin layer over today's.

#![allow(deprecated)]

use std::path::Path;

use anyhow::Result;
use parlens_analysis::Outline;
use parlens_profile::{TransactionRecord, UnsharedBarriers};

use crate::build::{Build, Isolation, Recipe};
use crate::census::{Executions, measure};
use crate::measure::{Bench, Protocol};
use crate::order::{Listener, Order, Runtimes, Step, Target};

#[deprecated = "use `Order`, whose listener is told each `Step` as data"]
pub struct Setting<'a> {
    pub target: &'a Target,
    pub root: &'a Path,
    /// Where the commands run, and what relative paths start from.
    pub folder: &'a Path,
    pub runtimes: Runtimes,
    /// Told what is being done.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

impl Listener for Setting<'_> {
    fn hear(&self, step: Step) {
        (self.progress)(&format!("{}{}", if step.is_warning() { "warning: " } else { "" }, step.sentence()));
    }
}

impl Setting<'_> {
    fn order(&self) -> Order<'_> {
        Order::new(self.target, self.root, self.folder, self.runtimes, self)
    }
}

impl<'a> Build<'a> {
    #[deprecated = "use `Build::of`"]
    pub fn new(setting: &'a Setting<'a>, instrumented: bool) -> Result<Build<'a>> {
        Build::of(setting.order(), instrumented)
    }

    #[deprecated = "use `Build::in_copy`"]
    pub fn isolated(setting: &'a Setting<'a>, isolation: Isolation<'a>, recipe: Recipe) -> Result<Build<'a>> {
        Build::in_copy(setting.order(), isolation, recipe)
    }
}

impl<'a> Bench<'a> {
    #[deprecated = "use `Bench::of`"]
    pub fn new(setting: &'a Setting<'a>, protocol: &'a Protocol<'a>) -> Result<Bench<'a>> {
        Bench::of(setting.order(), protocol)
    }
}

#[deprecated = "use `census::measure`"]
pub fn take(
    setting: &Setting,
    isolation: Isolation,
    outline: &Outline,
    loops: &Executions,
    owners: bool,
) -> Result<(Vec<TransactionRecord>, Vec<UnsharedBarriers>)> {
    measure(setting.order(), isolation, outline, loops, owners)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn a_setting_is_told_the_steps_as_sentences() {
        let (told, root) = (Mutex::new(Vec::new()), Path::new("/"));
        let setting = Setting {
            target: &Target::Files { files: vec!["a.c".into()], flags: Vec::new(), arguments: Vec::new() },
            root,
            folder: root,
            runtimes: Runtimes { library: &[], headers: &[] },
            progress: &|step| told.lock().unwrap().push(step.to_string()),
        };
        setting.order().listener.hear(Step::Compiling("a.c".into()));
        setting.order().listener.hear(Step::ReachedMemoryCap { mebibytes: 4 });
        let told = told.lock().unwrap();
        assert_eq!(told[0], "compiling a.c");
        assert!(told[1].starts_with("warning: the profiler reached its memory cap of 4 MiB (or a quarter"));
    }
}
