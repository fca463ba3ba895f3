//! Follows calls out of a transaction, across files, through recursion and through pointers.

use std::rc::Rc;

use parlens_syntax::control::Step;
use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::{Intrinsic, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, Transaction};
use super::catalogue::Transactions;
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::{self, Hazard, listed};
use crate::facts::pointers::FunctionPointers;
use crate::place::Related;

/// A step that a transaction can run, and the calls that lead to it.
#[derive(Clone)]
pub(crate) struct Site<'a> {
    /// Each call with its caller, from the transaction's own text on. Empty for a step of that text.
    pub chain: Vec<(FunctionId, &'a Expr)>,
    pub body: Rc<Body<'a>>,
    pub at: usize,
    pub expr: &'a Expr,
    /// No abort follows: the program can only end with a failure from here, or the transaction is irrevocable.
    pub fatal: bool,
}

impl<'a> Site<'a> {
    /// The call or access in the transaction's own text.
    pub fn origin(&self) -> &'a Expr {
        self.chain.first().map_or(self.expr, |link| link.1)
    }

    /// It lies in a callee's own transaction, which answers for it.
    pub fn is_nested(&self) -> bool {
        !self.chain.is_empty() && !self.body.layout.closed[self.at]
    }
}

impl<'a> Transactions<'_, 'a> {
    /// Whether a call leaves its function for good while the program, or its result, goes on.
    pub(crate) fn escapes(&self, from: FunctionId, call: &Expr) -> bool {
        let Some((_, arguments)) = call.direct_call() else { return false };
        let fails = arguments.first().and_then(Expr::constant) != Some(0);
        let name = self.library_name(from, call);
        name.ends_with("longjmp") || name.contains("longjmp_") || name == "pthread_exit" || (name == "exit" && !fails)
    }

    /// The name of the library function that a call runs. Empty if the program defines it, or may.
    pub fn library_name(&self, from: FunctionId, call: &Expr) -> &'static str {
        match self.program.target(from.unit, call) {
            Some(Callee::Library(_) | Callee::Unlisted) => called(call),
            _ => "",
        }
    }

    /// Whether a call may run code whose effect is not known.
    pub fn is_unseen(&self, from: FunctionId, call: &Expr) -> bool {
        match self.program.target(from.unit, call) {
            Some(Callee::Defined(id)) => self.body(id).is_partial(),
            Some(Callee::Library(_)) => false,
            Some(_) => Intrinsic::of(call).is_none(),
            None => self.targets(from, call).is_empty() || self.lends_unseen(),
        }
    }

    /// Whether the program takes the address of a function that it does not define. Any pointer may then lead there.
    fn lends_unseen(&self) -> bool {
        let lends = |unit| {
            let source = self.program.unit(unit);
            let is_foreign = |name| !matches!(self.program.callee(unit, name), Callee::Defined(_));
            let values = source.variables.iter().filter_map(|variable| variable.initializer.as_ref()).map(Node::Expr);
            let mut addresses = 0;
            for node in values.chain(source.functions.iter().map(|function| Node::Stmt(&function.body))) {
                node.each_expr(&mut |expr| {
                    addresses += i64::from(matches!(expr.kind, ExprKind::Function(name) if is_foreign(name)));
                    addresses -= i64::from(expr.direct_call().is_some_and(|call| is_foreign(call.0)));
                });
            }
            addresses > 0
        };
        *self.lends_unseen.get_or_init(|| self.program.units().any(lends))
    }

    pub fn hazard(&self, from: FunctionId, call: &Expr) -> Option<Hazard> {
        let (name, arguments) = call.direct_call()?;
        if arguments.iter().any(|stream| called(stream.without_casts()) == "parlens_stm_defer_stream") {
            return None;
        }
        let effect = match self.program.callee(from.unit, name) {
            Callee::Defined(_) | Callee::Ambiguous => return None,
            Callee::Library(effect) => Some(effect),
            Callee::Unlisted | Callee::Missing => None,
        };
        library::hazard(&name, effect)
    }

    /// The defined functions that an expression can stand for.
    pub fn functions_in(&self, from: FunctionId, expr: &Expr) -> Vec<FunctionId> {
        self.pointers.get_or_init(|| FunctionPointers::new(self.program)).values(self.program, from.unit, expr)
    }

    /// The defined functions that a call can run, a comparison given to `qsort` included.
    pub fn targets(&self, from: FunctionId, call: &Expr) -> Vec<FunctionId> {
        let ExprKind::Call { callee, arguments } = &call.kind else { return Vec::new() };
        match call.direct_call().map(|(name, _)| (name, self.program.callee(from.unit, name))) {
            Some((_, Callee::Defined(id))) => vec![id],
            Some((name, _)) if listed("qsort bsearch", &name) => {
                arguments.last().map(|compare| self.functions_in(from, compare)).unwrap_or_default()
            }
            Some(_) => Vec::new(),
            None => {
                let mut targets = self.functions_in(from, callee);
                targets.retain(|&id| self.program.function(id).parameters.len() <= arguments.len());
                targets
            }
        }
    }

    /// Each call of a function, with its caller.
    pub fn callers(&self, of: FunctionId) -> &[(FunctionId, &'a Expr)] {
        let callers = self.callers.get_or_init(|| {
            let mut callers: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for id in self.program.functions() {
                Node::Stmt(&self.program.function(id).body).each_expr(&mut |call| {
                    self.targets(id, call).into_iter().for_each(|to| callers.entry(to).or_default().push((id, call)));
                });
            }
            callers
        });
        callers.get(&of).map_or(&[], Vec::as_slice)
    }

    /// Whether two functions can be part of one executable. A folder may hold several.
    pub fn linked(&self, first: FunctionId, second: FunctionId) -> bool {
        let programs = self.programs.get_or_init(|| {
            let mains = self.program.functions().into_iter().filter(|&id| self.program.function(id).name == "main");
            let reached = |id: FunctionId| self.program.reachable(id.unit, Node::Stmt(&self.program.function(id).body));
            mains.map(|id| reached(id).into_iter().chain([id]).collect()).collect()
        });
        let unplaced = |id| programs.iter().all(|program| !program.contains(&id));
        first.unit == second.unit
            || unplaced(first)
            || unplaced(second)
            || programs.iter().any(|program| program.contains(&first) && program.contains(&second))
    }

    /// Every call and access that can run during `call`, nearest first.
    fn below(&self, from: FunctionId, call: &'a Expr, fatal: bool, each: &mut dyn FnMut(&Site<'a>)) {
        let mut waiting = std::collections::VecDeque::from([(vec![(from, call)], fatal)]);
        let mut seen = FxHashSet::default();
        while let Some((chain, fatal)) = waiting.pop_front() {
            let Some(&(caller, call)) = chain.last() else { continue };
            for id in
                self.targets(caller, call).into_iter().filter(|&id| self.linked(from, id) && seen.insert((id, fatal)))
            {
                let body = self.body(id);
                let mut site = Site { chain: chain.clone(), body: body.clone(), at: 0, expr: call, fatal };
                for (at, step) in body.steps() {
                    let Some(expr) = step.expr() else { continue };
                    (site.at, site.expr, site.fatal) = (at, expr, fatal || !body.survives[at] || !body.revocable[at]);
                    each(&site);
                    if step.call().is_some() {
                        waiting.push_back(([&chain[..], &[(id, expr)]].concat(), site.fatal));
                    }
                }
            }
        }
    }

    /// The calls and accesses that are `wanted`, among all that a transaction can run and live through.
    pub fn sites(&self, of: Transaction<'_, 'a>, wanted: &dyn Fn(&Site<'a>) -> bool) -> Vec<Site<'a>> {
        self.all_sites(of, &|site| !site.fatal && wanted(site))
    }

    /// The same, with those on the way to a failure.
    pub fn all_sites(&self, of: Transaction<'_, 'a>, wanted: &dyn Fn(&Site<'a>) -> bool) -> Vec<Site<'a>> {
        let (mut found, body) = (Vec::new(), self.body(of.body.id));
        let mut note = |site: &Site<'a>| found.extend(wanted(site).then(|| site.clone()));
        for (at, step) in of.steps() {
            let Some(expr) = step.expr() else { continue };
            let fatal = !body.survives[at] || !body.revocable[at];
            note(&Site { chain: Vec::new(), body: body.clone(), at, expr, fatal });
            if let Step::Call(call) = step {
                self.below(body.id, call, fatal, &mut note);
            }
        }
        found
    }

    /// The calls with one of these hazards that a transaction answers for.
    pub fn hazards(&self, of: Transaction<'_, 'a>, kinds: &[Hazard]) -> Vec<Site<'a>> {
        self.sites(of, &|site| {
            !site.is_nested() && self.hazard(site.body.id, site.expr).is_some_and(|hazard| kinds.contains(&hazard))
        })
    }

    /// Whether a function can be called while a transaction is open.
    pub fn is_enclosed(&self, id: FunctionId) -> bool {
        let enclosed = self.enclosed.get_or_init(|| {
            let called = |body: &Body, all: bool| -> Vec<FunctionId> {
                let calls =
                    body.steps().filter(|step| all || body.layout.open[step.0]).filter_map(|step| step.1.call());
                calls.flat_map(|call| self.targets(body.id, call)).collect()
            };
            let mut waiting: Vec<_> = self.users.iter().flat_map(|body| called(body, false)).collect();
            let mut enclosed = FxHashSet::default();
            while let Some(id) = waiting.pop() {
                if enclosed.insert(id) {
                    waiting.extend(called(&self.body(id), true));
                }
            }
            enclosed
        });
        enclosed.contains(&id)
    }

    /// ", reached through `f` → `g`,", or nothing for the transaction's own text.
    pub fn route(&self, site: &Site) -> String {
        let callees = site.chain.iter().skip(1).map(|link| link.0).chain([site.body.id]);
        let names: Vec<String> = callees.map(|id| format!("`{}`", self.program.function(id).name)).collect();
        if site.chain.is_empty() { String::new() } else { format!(", reached through {},", names.join(" → ")) }
    }

    /// The call chain below the transaction's own text, as related locations.
    pub fn trail(&self, site: &Site, last: &str) -> Vec<Related> {
        let name = |id| self.program.function(id).name;
        let callees = site.chain.iter().skip(2).map(|link| link.0).chain([site.body.id]);
        let calls = site.chain.iter().skip(1).zip(callees).map(|(&(caller, call), callee)| {
            Related::new(
                self.program.unit(caller.unit),
                call.tokens,
                format!("`{}` calls `{}`", name(caller), name(callee)),
            )
        });
        let last = Related::new(site.body.unit, site.expr.tokens, format!("`{}` {last}", name(site.body.id)));
        calls.chain((!site.chain.is_empty()).then_some(last)).collect()
    }
}

/// The first of the sites that each call or access of the transaction's own text leads to.
pub(crate) fn causes<'s, 'a>(sites: &'s [Site<'a>]) -> impl Iterator<Item = &'s Site<'a>> {
    let mut seen = FxHashSet::default();
    sites.iter().filter(move |site| seen.insert(site.origin().anchor))
}

/// The name that a call is made by.
pub(crate) fn called(call: &Expr) -> &'static str {
    call.direct_call().map_or("", |call| call.0.as_str())
}
