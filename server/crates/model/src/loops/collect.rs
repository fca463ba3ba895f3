//! Turns a profiled OpenMP program into labelled rows.
//!
//! The labels come from the program as it is written, and the features from the program without its
//! directives, so that no feature can give a label away.

use std::collections::HashMap;
use std::hash::Hasher;
use std::path::Path;

use parlens_analysis::identity::Naming;
use parlens_analysis::proposed::{Findings, LoopFinding};
use parlens_analysis::{Program, shares_work};
use parlens_syntax::ir::LoopKind;

use super::Row;

/// A row for each `for` loop that ran. `findings` are those of `annotated` without its directives.
pub fn collect<F>(annotated: &Program, root: &Path, findings: &Findings<F>, [name, family]: [&str; 2]) -> Vec<Row> {
    let (naming, mut labels) = (Naming::new(annotated, root), HashMap::new());
    for function in annotated.functions() {
        let unit = annotated.unit(function.unit);
        for (of, key) in naming.loops(function).into_iter().zip(naming.keys(function)) {
            let (mut hasher, mut last) = (fnv::FnvHasher::default(), None);
            // The text before macros are expanded, since copies of a loop differ in their constants.
            for token in unit.slice(of.found.tokens) {
                if last.replace(token.expansion) != Some(token.expansion) {
                    unit.source(token.expansion).split(u8::is_ascii_whitespace).for_each(|word| hasher.write(word));
                }
            }
            if of.found.kind == LoopKind::For {
                labels.insert(key, (shares_work(unit, of.found.tokens.start), hasher.finish()));
            }
        }
    }
    let row = |found: &LoopFinding<F>| {
        let &(has_pragma, hash) = labels.get(&found.measured.as_ref()?.key)?;
        Some(Row {
            program: name.into(),
            family: family.into(),
            file: naming.relative(&found.location.file.path).display().to_string(),
            function: found.function.clone(),
            line: found.location.start().line,
            text_hash: format!("h{:010x}", hash >> 24),
            has_pragma,
            features: found.features.clone()?,
        })
    };
    findings.loops.iter().filter_map(row).collect()
}
