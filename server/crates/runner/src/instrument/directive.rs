//! Writes OpenMP's constructs as they are, with hooks that tell the probe what orders the threads.
//!
//! A combined construct is taken apart, and an implicit barrier is written out, so that hooks fit in between. A device's
//! constructs are dropped, with all directives in them.

use parlens_analysis::cost;
use parlens_analysis::openmp::{Directive, atomic_target, constant, split_list};
use parlens_syntax::ir::{Expr, ExprKind, Function, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Token, Unit};

use super::writer::Writer;

const OF_TEAM: [&str; 6] = ["if", "num_threads", "default", "shared", "copyin", "proc_bind"];
const OF_SIMD: [&str; 4] = ["safelen", "simdlen", "aligned", "nontemporal"];
const BARRIER: &str = "__parlens_wait();\n#pragma omp barrier\n__parlens_passed_barrier();";
/// The probe's numbers for `ordered`, and for no site.
const ORDERED: &str = "2";
pub(super) const NO_SITE: &str = "~0u";

fn spell(tokens: &[Token]) -> String {
    Vec::from_iter(tokens.iter().map(|token| token.text.as_str())).join(" ")
}

/// The clauses of a directive that are `wanted`.
fn clauses(directive: &Directive, wanted: impl Fn(&str) -> bool) -> String {
    let one = |&(name, tokens): &(&str, &[Token])| match (name, tokens) {
        ("default", [kind]) if kind.is("none") => String::new(),
        ("default", _) => format!(" default({}) shared(__parlens_watching, __parlens_loops)", spell(tokens)),
        (_, []) => format!(" {name}"),
        _ => format!(" {name}({})", spell(tokens)),
    };
    directive.clauses.iter().filter(|clause| wanted(clause.0)).map(one).collect()
}

/// The first token of each statement that has a directive.
pub(super) fn constructs(unit: &Unit, function: &Function) -> Vec<u32> {
    let mut all = Vec::from_iter(
        unit.pragmas_within(function.body.tokens).iter().filter(|own| own.is_openmp()).map(|own| own.before),
    );
    all.dedup();
    all
}

/// The local variables that a team or a task may share and change, which need hooks although no pointer leads to them.
pub(crate) fn shared_locals(unit: &Unit) -> Vec<VariableId> {
    let mut found = Vec::new();
    for function in unit.functions.iter().filter(|function| !constructs(unit, function).is_empty()) {
        let mut changed = Vec::new();
        Node::Stmt(&function.body).each_expr(&mut |expr| {
            changed.extend(expr.assigned().and_then(Expr::container).map(|id| (id, expr.anchor)))
        });
        Node::Stmt(&function.body).each_stmt(&mut |stmt| {
            for directive in Directive::before(unit, stmt.tokens.start)
                .filter(|own| own.starts_team() || own.is("task") || own.is("taskloop"))
            {
                let (private, shared) = (directive.privatised(), directive.listed(&["shared"]));
                let index = if let StmtKind::Loop(found) = &stmt.kind {
                    index_of(found).filter(|_| directive.words.len() > 1 || directive.is("taskloop"))
                } else {
                    None
                };
                let is_shared = |id: VariableId| {
                    !stmt.tokens.contains(unit.variable(id).token)
                        && !private.contains(&unit.variable(id).name)
                        && Some(id) != index
                };
                let is_meant = |&&(id, at): &&(VariableId, u32)| {
                    is_shared(id)
                        && (stmt.tokens.contains(at)
                            || (!directive.starts_team() && shared.contains(&unit.variable(id).name)))
                };
                found.extend(changed.iter().filter(is_meant).map(|own| own.0));
            }
        });
    }
    found
}

/// Hooks do not fit between the two halves of a scan's body.
fn is_scan(directive: &Directive) -> bool {
    directive.all("reduction").iter().any(|tokens| tokens.first().is_some_and(|word| word.is("inscan")))
}

fn index_of(found: &Loop) -> Option<VariableId> {
    found.step.as_ref()?.assigned()?.variable()
}

fn only_loop(stmt: &Stmt) -> Option<&Loop> {
    match &stmt.kind {
        StmtKind::Loop(found) => Some(found),
        StmtKind::Block(items) if items.len() == 1 => only_loop(&items[0]),
        _ => None,
    }
}

impl<'a> Writer<'a> {
    fn pragma(&mut self, text: &str) {
        self.put(format!("\n#pragma omp {text}\n"));
    }

    fn construct_site(&self, stmt: &Stmt) -> u32 {
        self.constructs.get(&stmt.tokens.start).copied().unwrap_or(0)
    }

    /// The directives before a token that this build keeps.
    pub(super) fn directives(&self, token: u32) -> Vec<Directive<'a>> {
        let all = self.unit.pragmas_before(token).iter().filter(|_| self.has_teams);
        all.filter_map(Directive::parse).collect()
    }

    /// Writes a directive that has no statement of its own.
    pub(super) fn stand_alone(&mut self, directive: &Directive) {
        let whole = spell(&directive.pragma.tokens[1..]);
        match directive.words.first().copied() {
            Some("barrier") => self.put(BARRIER),
            Some("taskwait") if directive.clause("depend").is_some() => {
                self.put("{ unsigned __parlens_k = __parlens_spawn(0, 0);");
                self.dependences(directive, "__parlens_k");
                self.pragma(&whole);
                self.put("__parlens_spawned(__parlens_k); }");
            }
            Some("taskwait") => {
                self.pragma(&whole);
                self.put("__parlens_awaited_children();");
            }
            Some("flush" | "ordered") => {
                self.put(format!("__parlens_unknown_order(0);\n#pragma omp {whole}\n__parlens_unknown_order(0);"))
            }
            Some("target" | "cancel" | "cancellation") => {}
            _ => self.pragma(&whole),
        }
    }

    fn dependences(&mut self, directive: &Directive, task: &str) {
        for tokens in directive.all("depend") {
            let kind = ["in", "out", "inoutset", "mutexinoutset", "inout"]
                .iter()
                .position(|kind| tokens.first().is_some_and(|own| own.is(kind)));
            let Some((kind, list)) =
                kind.zip(tokens.get(2..)).filter(|own| !own.1.iter().any(|word| word.is("omp_all_memory")))
            else {
                self.put(format!("__parlens_depend({task}, 1, 0);"));
                continue;
            };
            for item in split_list(list) {
                // A section stands for its first element.
                let (mut text, mut skipped) = (String::new(), 0);
                for (at, token) in item.iter().enumerate() {
                    skipped += if skipped > 0 {
                        i32::from(token.is("[")) - i32::from(token.is("]"))
                    } else {
                        i32::from(token.is(":"))
                    };
                    text += if token.is(":") && item[at - 1].is("[") {
                        "0"
                    } else if skipped > 0 {
                        ""
                    } else {
                        &token.text
                    };
                    text += " ";
                }
                self.put(format!("__parlens_depend({task}, {}, &({text}));", if kind == 4 { 1 } else { kind }));
            }
        }
    }

    /// The variables from outside a statement that have hooks in it.
    fn outer_variables(&self, stmt: &Stmt) -> Vec<VariableId> {
        let mut all = Vec::new();
        Node::Stmt(stmt).each_expr(&mut |expr| all.extend(expr.variable()));
        all.sort_unstable();
        all.dedup();
        all.retain(|&id| {
            let own = self.unit.variable(id);
            own.is_local()
                && !own.is_register()
                && !stmt.tokens.contains(own.token)
                && own.ty.size(&self.unit.records).is_some()
        });
        all
    }

    /// Writes what comes before a task's directive. Gives clauses for that, and the statements with which the task begins.
    fn task_copies(&mut self, stmt: &Stmt) -> (String, String) {
        let (mut listed, mut fresh) = (String::new(), String::new());
        for (at, id) in self.outer_variables(stmt).into_iter().enumerate() {
            let (name, original) =
                (self.unit.variable(id).name, format!("__parlens_o{}_{at}", self.construct_site(stmt)));
            self.put(format!("const volatile void *{original} = &{name};"));
            listed += &format!(" firstprivate({original})");
            fresh += &format!("if ({original} != &{name}) __parlens_fresh(&{name}, sizeof {name});");
        }
        (listed, fresh)
    }

    fn task(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &Stmt) {
        let (site, is_loop) = (self.construct_site(stmt), directive.is("taskloop"));
        let (task, test) = (format!("__parlens_k{site}"), |tokens: Option<&[Token]>, or: &str| {
            tokens.map_or(or.into(), |own| format!("!!({})", spell(own)))
        });
        let deferred = test(directive.condition(if is_loop { "taskloop" } else { "task" }), "1");
        self.put(format!("{{ int {task}d = {deferred}, {task}f = {};", test(directive.clause("final"), "0")));
        self.put(format!("unsigned {task}g = __parlens_open_group(), {task} = __parlens_spawn({task}d, {task}f), {task}s = 0, {task}c = __parlens_own.current;"));
        self.dependences(directive, &task);
        let (copies, fresh) = self.task_copies(stmt);
        let kept = clauses(directive, |name| {
            !["if", "final", "untied", "mergeable", "num_threads", "copyin", "proc_bind", "filter"].contains(&name)
                && !OF_SIMD.contains(&name)
        });
        let own = format!("{kept}{copies} if({task}d) final({task}f) firstprivate({task}, {task}s, {task}c)");
        let resume = |task: &str| {
            format!(
                "struct __parlens_turn __parlens_u __attribute__((cleanup(__parlens_suspend))) = __parlens_resume({task}, __builtin_frame_address(0)); {fresh}"
            )
        };
        match only_loop(stmt).filter(|_| is_loop) {
            Some(found) => {
                let number = self.loops.get(&found.tokens.start).copied();
                number.inspect(|number| self.put(format!("__parlens_counted({number}, 1, 0, 0, {task}c);")));
                self.reporting.extend(number);
                self.pragma(&format!("taskloop{own}"));
                let body = self.headers(directive, found).1;
                self.put(format!("{{ {}", resume(&format!("{task}s ? {task}s : ({task}s = __parlens_split({task}))"))));
                number.inspect(|number| self.put(format!("struct __parlens_stint __parlens_i __attribute__((cleanup(__parlens_worked))) = {{ {number}, {task}c, __parlens_own.operations }};")));
                self.put(format!("__parlens_own.operations += {};", cost::iteration_operations(found)));
                self.statement(body);
                self.put("}");
                directive.clause("nogroup").is_none().then(|| self.put(format!("__parlens_close_group({task}g);")));
            }
            None => {
                self.pragma(&format!("task{own}"));
                self.put(format!("{{ {}", resume(&task)));
                self.directed(rest, stmt);
                self.put(format!("}} __parlens_spawned({task});"));
            }
        }
        self.put("}");
    }

    /// The loops that a directive binds, with the body of the last.
    fn nest<'s>(directive: &Directive, found: &'s Loop) -> (Vec<&'s Loop>, &'s Stmt) {
        let depth = directive.depth().max(directive.clause("ordered").and_then(constant).unwrap_or(0) as usize);
        let nest =
            Vec::from_iter(std::iter::successors(Some(found), |outer| only_loop(&outer.body)).take(depth.max(1)));
        let body = &nest[nest.len() - 1].body;
        (nest, body)
    }

    /// Writes the headers of those loops as they are, since they must keep their form.
    fn headers<'s>(&mut self, directive: &Directive, found: &'s Loop) -> (Vec<&'s Loop>, &'s Stmt) {
        let (nest, body) = Self::nest(directive, found);
        nest.iter().for_each(|level| self.copy(level.tokens.start, level.body.tokens.start));
        (nest, body)
    }

    /// Writes a `for` or a `simd` loop, after `line`.
    fn bound_loop(&mut self, directive: &Directive, line: &str, stmt: &Stmt, found: &Loop) {
        let (site, nest) = (self.construct_site(stmt), Self::nest(directive, found).0);
        let numbers =
            Vec::from_iter(nest.iter().map(|level| self.loops.get(&level.tokens.start).copied().unwrap_or(0)));
        let (depth, is_nest) = (format!("__parlens_d{}", numbers[0]), nest.len() > 1);
        self.reporting.extend(&numbers);
        let watch = if line.starts_with("simd") {
            format!("__parlens_loops[{0}].wanted ? __parlens_wants({0}, 0, 0, 0, 0) : 0", numbers[0])
        } else {
            "0".into()
        };
        self.put(format!(
            "{{ unsigned {depth} __attribute__((cleanup(__parlens_leave))) = __parlens_enter({}, {watch});",
            numbers[0]
        ));
        if line.starts_with("for") {
            let (kind, chunk) = directive.schedule();
            let is_static = kind.is_none_or(|kind| kind == "static");
            // A guided chunk only has a least size, and a fixed team makes a static schedule certain.
            let is_fixed = is_nest || kind == Some("runtime") || (kind == Some("static") && self.has_fixed_team);
            let size =
                chunk.map_or(Some(1), constant).filter(|&size| !is_fixed && (size == 1 || kind != Some("guided")));
            self.put(format!("__parlens_share({depth}, {site}, {}, {});", u8::from(is_static), size.unwrap_or(0)));
        }
        is_nest.then(|| self.put(format!("unsigned long {depth}o = __parlens_own.operations, {depth}n[{0}] = {{ 0 }}; long {depth}i[{0}] = {{ 0 }};", nest.len())));
        self.pragma(line);
        let body = self.headers(directive, found).1;
        self.put("{");
        if is_nest {
            // An iteration of a level begins where its index, or one around it, has changed.
            self.put(format!("int {depth}c = !{depth}n[0];"));
            for (level, index) in nest
                .iter()
                .enumerate()
                .filter_map(|(level, own)| Some((level, self.unit.variable(index_of(own)?).name)))
            {
                self.put(format!("{depth}c |= {depth}i[{level}] != (long){index}; {depth}i[{level}] = (long){index}; {depth}n[{level}] += {depth}c;"));
                (level == 0).then(|| self.put(format!("if ({depth}c) __parlens_next({depth});")));
            }
        } else {
            self.put(format!("__parlens_next({depth});"));
        }
        self.put(format!("__parlens_own.operations += {};", cost::iteration_operations(nest[nest.len() - 1])));
        self.reads.clear();
        self.statement(body);
        self.put("}");
        for (outer, pair) in numbers.windows(2).enumerate() {
            self.put(format!(
                "__parlens_counted({}, {depth}n[{outer}], {depth}n[{}], __parlens_own.operations - {depth}o, {});",
                pair[1],
                outer + 1,
                pair[0] + 1
            ));
        }
        self.put("}");
    }

    fn sections(&mut self, stmt: &Stmt) {
        let StmtKind::Block(items) = &stmt.kind else { return self.undirected(stmt) };
        let unit = self.unit;
        self.put("{");
        for section in
            items.chunk_by(|_, next| !Directive::before(unit, next.tokens.start).any(|own| own.is("section")))
        {
            self.put("\n#pragma omp section\n{ __parlens_part(1); {");
            section.iter().for_each(|item| self.statement(item));
            self.put("} __parlens_part(0); }");
        }
        self.put("}");
    }

    /// Writes all of a directive but its `parallel`.
    fn work(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &Stmt) {
        let is_combined = directive.is("parallel");
        let own = |dropped: &[&str]| {
            clauses(directive, |name| {
                !(dropped.contains(&name) || name == "nowait" || (is_combined && OF_TEAM.contains(&name)))
            })
        };
        let (mut waits, is_masked) =
            (!is_combined && directive.clause("nowait").is_none(), directive.is("master") || directive.is("masked"));
        self.put("{");
        if is_masked {
            self.pragma(
                &directive
                    .clause("filter")
                    .map_or("master".into(), |chosen| format!("masked filter({})", spell(chosen))),
            );
            self.put("{ __parlens_own.is_marked = 1;");
        }
        let is_shared = directive.is("for")
            || (directive.is("loop")
                && (is_combined || self.team_depth > 0)
                && directive.clause("bind").is_none_or(|to| spell(to) == "parallel"));
        match only_loop(stmt) {
            _ if directive.is("taskloop") => (waits, ()) = (false, self.task(directive, rest, stmt)),
            Some(found) if is_shared => {
                let kept = own(&[&OF_SIMD[..], &["if", "bind", "order"]].concat());
                self.bound_loop(directive, &format!("for{kept} nowait"), stmt, found);
            }
            // One lane at a time keeps its variables private, and its hooks in order.
            Some(found) if directive.is("simd") || directive.is("loop") => {
                self.bound_loop(
                    directive,
                    &format!("simd{} safelen(1)", own(&[&OF_SIMD[..], &["if", "bind", "order"]].concat())),
                    stmt,
                    found,
                );
                waits = false;
            }
            _ if directive.is("sections") => {
                self.pragma(&format!("sections{} nowait", own(&[])));
                self.sections(stmt);
            }
            _ if directive.is("single") => {
                let copies = directive.clause("copyprivate").is_some();
                self.pragma(&format!("single{}{}", own(&[]), if copies { "" } else { " nowait" }));
                self.put("{ __parlens_part(1);");
                self.directed(rest, stmt);
                self.put(if copies { "__parlens_part(0); __parlens_wait(); }" } else { "__parlens_part(0); }" });
            }
            _ => (waits, ()) = (false, self.directed(rest, stmt)),
        }
        is_masked.then(|| self.put("}"));
        waits.then(|| self.put(BARRIER));
        self.put("}");
    }

    fn region(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &Stmt) {
        let (site, is_combined) = (
            self.construct_site(stmt),
            directive.words.len() > 1
                && !(directive.words.len() == 2 && (directive.is("master") || directive.is("masked"))),
        );
        let team = format!("__parlens_g{site}_{}", self.team_depth);
        let mut own =
            clauses(directive, |name| name != "if" && name != "filter" && (!is_combined || OF_TEAM.contains(&name)));
        own.extend(directive.condition("parallel").map(|test| format!(" if({})", spell(test))));
        if is_combined && directive.clause("default").is_some_and(|kind| spell(kind).ends_with("private")) {
            own.extend(
                directive
                    .listed(&["firstprivate", "lastprivate", "reduction", "linear"])
                    .iter()
                    .map(|name| format!(" shared({name})")),
            );
        }
        self.put(format!(
            "{{ void *{team} __attribute__((cleanup(__parlens_join))) = __parlens_fork({site}), *{team}c = {team};"
        ));
        self.pragma(&format!("parallel{own} firstprivate({team}c)"));
        self.put(format!("{{ __parlens_arrive({team}c, __parlens_thread_number(), __parlens_team_size(), __builtin_frame_address(0));"));
        self.mark_thread(stmt);
        let outer = std::mem::replace(&mut self.has_fixed_team, directive.clause("num_threads").is_some());
        self.team_depth += 1;
        if is_combined {
            self.work(directive, rest, stmt)
        } else {
            self.work(&directive.with_only(&["filter"]), rest, stmt)
        }
        (self.team_depth, self.has_fixed_team) = (self.team_depth - 1, outer);
        self.put(format!("{BARRIER} __parlens_depart({team}c); }} }}"));
    }

    /// Writes the part of an atomic statement, with a pointer in place of its target.
    fn atomic_part(&mut self, node: Node, target: &Expr) {
        let is_target = |expr: &Expr| self.unit.is_spelled_alike(expr.tokens, target.tokens);
        let tokens_of = |node: Node| match node {
            Node::Stmt(stmt) => stmt.tokens,
            Node::Expr(expr) => expr.tokens,
        };
        match node {
            Node::Expr(expr) if is_target(expr) => self.put("(*__parlens_x)"),
            _ if node.any_expr(&is_target) => {
                let mut parts = Vec::new();
                node.children(&mut |child| parts.push((tokens_of(child), child)));
                let stored = if let Node::Expr(expr) = node {
                    expr.assigned().filter(|own| !is_target(own)).map(|own| own.tokens)
                } else {
                    None
                };
                parts.retain(|part| Some(part.0) != stored);
                self.splice(tokens_of(node), parts, &|this, child| this.atomic_part(child, target));
            }
            // What a comparison stores must be spelt as it is compared.
            Node::Expr(expr) if !matches!(expr.kind, ExprKind::Variable(_)) && !self.is_in_comparison => {
                self.value(expr)
            }
            _ => self.copy(tokens_of(node).start, tokens_of(node).end),
        }
    }

    fn atomic(&mut self, directive: &Directive, stmt: &Stmt) {
        let whole = spell(&directive.pragma.tokens[1..]);
        let is_bit_field =
            |target: &&Expr| matches!(&target.kind, ExprKind::Member { field, .. } if field.is_bit_field);
        let Some(target) = atomic_target(directive, stmt).filter(|target| !is_bit_field(target)) else {
            self.put(format!("{{ __parlens_unknown_order(0);\n#pragma omp {whole}\n"));
            self.copy(stmt.tokens.start, stmt.tokens.end);
            return self.put("__parlens_unknown_order(0); }");
        };
        let (site, write) =
            (self.sites.get(&target.anchor).copied().unwrap_or(u32::MAX), u8::from(directive.clause("read").is_none()));
        self.put("{ __auto_type __parlens_x = &(");
        self.parts(target);
        self.put(format!(
            "); __parlens_atomic(__parlens_x, sizeof *__parlens_x, {site}u, {write}, {});",
            self.construct_site(stmt)
        ));
        self.pragma(&whole);
        self.is_in_comparison = directive.clause("compare").is_some();
        self.atomic_part(Node::Stmt(stmt), target);
        self.is_in_comparison = false;
        if ["read", "capture", "compare"].iter().any(|kind| directive.clause(kind).is_some()) {
            self.put(format!("__parlens_atomic(__parlens_x, 0, 0, 0, {NO_SITE});"));
        }
        self.put("}");
    }

    /// Writes a statement under these directives.
    pub(super) fn directed(&mut self, directives: &[Directive<'a>], stmt: &Stmt) {
        let Some((directive, rest)) = directives.split_first() else { return self.undirected(stmt) };
        let whole = spell(&directive.pragma.tokens[1..]);
        self.reads.clear();
        match directive.words.first().copied().unwrap_or_default() {
            _ if directive.stands_alone() => {
                self.stand_alone(directive);
                self.directed(rest, stmt);
            }
            "section" => self.directed(rest, stmt),
            word if ["target", "teams", "distribute"].contains(&word) || (word != "for" && is_scan(directive)) => {
                self.has_teams = false;
                self.undirected(stmt);
                self.has_teams = true;
            }
            "parallel" => self.region(directive, rest, stmt),
            "task" => self.task(directive, rest, stmt),
            "atomic" => self.atomic(directive, stmt),
            "ordered" if directive.is("simd") => self.directed(rest, stmt),
            word @ ("critical" | "ordered") => {
                let name = directive.clause("critical").map(spell).unwrap_or_default();
                let lock = if word == "ordered" {
                    ORDERED.into()
                } else {
                    format!("{}ul", crate::digest::hash(name) >> 2 | 1 << 62)
                };
                self.put("{ __parlens_wait();");
                self.pragma(&whole);
                self.put(format!("{{ __parlens_acquired({lock}, 0, {});", self.construct_site(stmt)));
                self.directed(rest, stmt);
                self.put(format!("__parlens_releasing({lock}); }} }}"));
            }
            "taskgroup" => {
                self.put("{ unsigned __parlens_q = __parlens_open_group();");
                self.pragma(&whole);
                self.put("{");
                self.directed(rest, stmt);
                self.put("} __parlens_close_group(__parlens_q); }");
            }
            "scope" => {
                self.put(format!("{{\n#pragma omp {whole}\n{{"));
                self.directed(rest, stmt);
                self.put(if directive.clause("nowait").is_some() { "} }".into() } else { format!("}} {BARRIER} }}") });
            }
            _ => self.work(directive, rest, stmt),
        }
        self.reads.clear();
    }
}
