//! Writes a plain innermost loop so that it fills a table with the addresses that it touches, and calls
//! the probe only when that is full.

use parlens_analysis::cost;
use parlens_probe::has_room_for;
use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, Loop, LoopKind, Stmt, StmtKind};

use super::writer::{Hooks, Writer};

/// A loop with more sites is not traced.
const MOST_COLUMNS: usize = 960;
const LEAST_ROWS: usize = 32;
/// The addresses in a batch of narrow rows, so that it stays in the first-level cache.
const BATCH: usize = 2048;

// The widest rows and the fullest batch fit into the probe's table. Instrumented code does not check.
const _: () = assert!(has_room_for(LEAST_ROWS, MOST_COLUMNS) && has_room_for(BATCH, 1));

impl Writer<'_> {
    /// Whether each iteration touches memory at the same sites, in one order, and ends only at its test.
    pub(super) fn can_trace(&self, found: &Loop) -> bool {
        let needs_no_hook = |id| self.unit.variable(id).is_register() || self.private.contains(&id);
        let is_irregular = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Block(_) => false,
            StmtKind::Return(_) => true,
            StmtKind::Declare(all) => {
                let is_plain = |id| needs_no_hook(id) && !self.unit.variable(id).has_cleanup;
                !self.is_simple(stmt) || !all.iter().filter_map(|one| one.variable).all(is_plain)
            }
            _ => !self.is_simple(stmt),
        };
        let header = || found.condition.iter().chain(&found.step);
        let (mut sites, mut all_sized) = (0, true);
        for node in header().map(Node::Expr).chain([Node::Stmt(&found.body)]) {
            node.each_expr(&mut |expr| {
                if self.sites.contains_key(&expr.anchor) {
                    sites += 1;
                    all_sized &=
                        self.is_library(expr) || expr.ty.size(&self.unit.records).is_some_and(|size| size < 1 << 16);
                }
            });
        }
        found.kind != LoopKind::Do
            && found.condition.is_some()
            && all_sized
            && sites <= MOST_COLUMNS
            && header().all(|expr| self.is_straight(expr))
            && !Node::Stmt(&found.body).any_stmt(&is_irregular)
    }

    /// Adds a column, and gives the expression that fills it. The compiler has the last word on the size.
    pub(super) fn column(&mut self, hook: &str, pointer: &str, lvalue: &Expr, site: u32) -> String {
        let (at, size) = (self.columns.len(), lvalue.ty.size(&self.unit.records).unwrap_or(0));
        let mode = match hook {
            "read" => 1,
            "write" => 2,
            _ => 3,
        };
        self.columns.push(format!("{{ {site}, {size}, {mode} }},"));
        format!(
            "(sizeof *{pointer} != {size} ? __parlens_c[{at}].size = sizeof *{pointer} : 0, __parlens_r[{at}] = {pointer})"
        )
    }

    fn apart(&mut self, write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let start = self.out.len();
        self.reads.clear();
        self.with_hooks(Hooks::Traced, write);
        self.out.split_off(start)
    }

    /// Writes the loop without its initialiser. On a thread that is not recorded it runs without hooks.
    pub(super) fn traced(&mut self, found: &Loop, number: u32) {
        let body = self.apart(|this| this.statement(&found.body));
        let step = self.apart(|this| found.step.iter().for_each(|step| this.value(step)));
        let before_tests = self.columns.len();
        let test = self.apart(|this| found.condition.iter().for_each(|condition| this.value(condition)));
        let columns = std::mem::take(&mut self.columns);
        let (count, width, weight) = (columns.len(), columns.len().max(1), cost::iteration_operations(found));
        let (tests, slots) = (count - before_tests, width * (BATCH / width).max(LEAST_ROWS));
        self.put(format!(
            "static struct __parlens_column __parlens_c[{width}] = {{ {} }};
            static const struct __parlens_body __parlens_b = {{ __parlens_c, {number}, {count}, {tests}, {weight} }};
            const volatile void **__parlens_s = __parlens_w{number} | __parlens_watching ? __parlens_trace(&__parlens_b, __parlens_w{number}) : 0;
            if (!__parlens_s)",
            columns.concat()
        ));
        self.with_hooks(Hooks::Off, |this| this.tallied(found, number));
        self.put(format!("else {{ const volatile void **__parlens_r = __parlens_s - {width}; for (;"));
        self.out.extend([test, step].join(&b';'));
        self.put(format!(
            ") {{ if ((__parlens_r += {width}) == __parlens_s + {slots}) __parlens_rows(&__parlens_b, __parlens_r, 0), __parlens_r = __parlens_s;"
        ));
        self.out.extend(body);
        self.put(format!("}} __parlens_rows(&__parlens_b, __parlens_r + {width}, 1); }}"));
    }
}
