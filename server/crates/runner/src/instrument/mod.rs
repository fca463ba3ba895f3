//! Rewrites a compiler's preprocessed output so that it reports its loops and accesses.
//!
//! Only function bodies change. An innermost loop, or a function without loops, is written twice:
//! with hooks, and without them for the time in which no loop is watched.

mod directive;
mod expression;
mod repeats;
mod statement;
mod traced;
mod writer;

use std::collections::{BTreeSet, HashMap};
use std::io::Write as _;

use parlens_analysis::{alarm, identity, shortcut_of};
use parlens_syntax::ir::{Function, Stmt, StmtKind};
use parlens_syntax::{Node, Unit};
use serde::{Deserialize, Serialize};

pub(crate) use directive::shared_locals;
use writer::{Hooks, Writer, is_site};

/// The file name under which a compiler reports an error in an instrumented function.
pub(crate) const FUNCTION_MARK: &str = "parlens-function-";

/// How the numbers of one function's sites and loops map back to its tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FunctionMap {
    pub name: String,
    pub shape: u64,
    pub first_site: u32,
    /// The distance of each site's token from the function's first.
    pub sites: Vec<u32>,
    pub first_loop: u32,
    /// For each of [`identity::loops_in`] and then each fork, whether it reports.
    pub loops: Vec<bool>,
    /// Pairs of a read's site and that of a later read that has no hook, since it only repeats the first.
    #[serde(default)]
    pub echoes: Vec<(u32, u32)>,
    /// How many of the last sites are those of statements with an OpenMP directive.
    #[serde(default)]
    pub constructs: u32,
}

impl FunctionMap {
    /// The maps of a unit's functions, numbered from 0.
    pub fn of(unit: &Unit) -> Vec<FunctionMap> {
        let (mut first_site, mut first_loop) = (0, 0);
        let map = |(index, function): (usize, &Function)| {
            let mut sites = Vec::new();
            Node::Stmt(&function.body).walk(&mut |node| match node {
                Node::Expr(expr) => match alarm::of_expression(expr) {
                    Some(both) => sites.extend(both),
                    None => sites.extend(is_site(unit, expr).then_some(expr.anchor)),
                },
                Node::Stmt(Stmt { kind: StmtKind::Declare(all), .. }) => sites
                    .extend(all.iter().filter_map(|one| alarm::of_variable(unit.variable(one.variable?))).flatten()),
                Node::Stmt(stmt) => sites.extend(shortcut_of(stmt)),
            });
            let constructs = directive::constructs(unit, function);
            sites.extend(&constructs);
            sites.iter_mut().for_each(|site| *site = site.saturating_sub(function.tokens.start));
            let (name, shape, loops) = (
                function.name.to_string(),
                identity::shape(unit, function),
                vec![false; identity::loops_in(function).len() + unit.forks(index).count()],
            );
            let map = FunctionMap {
                name,
                shape,
                first_site,
                sites,
                first_loop,
                loops,
                echoes: Vec::new(),
                constructs: constructs.len() as u32,
            };
            (first_site, first_loop) = (first_site + map.sites.len() as u32, first_loop + map.loops.len() as u32);
            map
        };
        unit.functions.iter().enumerate().map(map).collect()
    }
}

/// The instrumented text of a unit. The functions in `skipped` stay as they are. Without `has_teams`, OpenMP is left out.
pub(crate) fn instrument(
    unit: &Unit,
    maps: &mut [FunctionMap],
    skipped: &BTreeSet<usize>,
    folder: &[u8],
    has_teams: bool,
) -> Vec<u8> {
    let mut per_thread = parlens_analysis::openmp::thread_private(unit);
    per_thread.extend(unit.variable_ids().filter(|&id| unit.variable(id).thread_local));
    let source = &unit.files[0].text;
    let (mut out, mut copied) = (parlens_probe::HEADER.as_bytes().to_vec(), 0);
    for (index, (function, map)) in unit.functions.iter().zip(maps).enumerate() {
        map.loops.fill(false);
        map.echoes.clear();
        if skipped.contains(&index) || function.flaw.is_some() {
            continue;
        }
        let span = unit.span(function.tokens);
        out.extend(&source[copied..span.start as usize]);
        let _ = write!(out, "\n# 1 \"{FUNCTION_MARK}{index}.c\"\n");
        copied = span.end as usize;
        let mut numbered =
            map.sites.iter().zip(map.first_site..).map(|(offset, number)| (function.tokens.start + offset, number));
        let mut sites: HashMap<u32, u32> = numbered.by_ref().take(map.sites.len() - map.constructs as usize).collect();
        let constructs = numbered.collect();
        let private = repeats::private_structs(unit, function);
        Node::Stmt(&function.body).each_expr(&mut |expr| {
            if expr.container().is_some_and(|id| private.contains(&id)) {
                sites.remove(&expr.anchor);
            }
        });
        let loops: HashMap<u32, u32> = identity::loops_in(function)
            .iter()
            .zip(map.first_loop..)
            .map(|((_, found), number)| (found.tokens.start, number))
            .collect();
        let counter = "__parlens_own.operations".into();
        let mut writer = Writer {
            unit,
            function,
            sites,
            forks: unit.forks(index).map(|fork| fork.1).zip(map.first_loop + loops.len() as u32..).collect(),
            loops,
            reporting: BTreeSet::new(),
            hooks: Hooks::Guarded,
            private,
            reads: Vec::new(),
            in_simple: false,
            echoes: Vec::new(),
            columns: Vec::new(),
            counter,
            out: &mut out,
            has_teams,
            constructs,
            team_depth: 0,
            has_fixed_team: false,
            is_in_comparison: false,
            per_thread: &per_thread,
            discarded: 0,
        };
        writer.function();
        map.echoes = writer.echoes;
        writer.reporting.iter().for_each(|number| map.loops[(number - map.first_loop) as usize] = true);
        out.extend(b"\n# 1 \"parlens.c\"\n");
    }
    out.extend(&source[copied..]);
    let folder: String = folder.iter().map(|byte| format!("\\{byte:03o}")).collect();
    let _ = write!(
        out,
        "\n__attribute__((constructor)) static void __parlens_begin(void) {{ __parlens_start(\"{folder}\", &__parlens_own);"
    );
    for variable in unit.variables.iter().filter(|variable| variable.defined_globally && !variable.thread_local) {
        if variable.ty.size(&unit.records).is_some_and(|size| size >= statement::LISTED_BYTES) {
            let _ = write!(out, " __parlens_allocated(&{0}, sizeof {0});", variable.name);
        }
    }
    out.extend(b" }\n");
    out
}
