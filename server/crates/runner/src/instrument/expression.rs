//! Wraps each access to memory in a hook that gives its address, size and site.
//!
//! Scalars whose address is never taken have no hooks: the source shows all of their accesses.

use parlens_analysis::{Synchronisation, alarm, vector_access};
use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::types::TypeKind;

use super::directive::NO_SITE;
use super::writer::{Hooks, Writer, makes_object};

/// The library functions that `probe.h` stands in for, and how many arguments each takes.
const WRAPPED: [(&str, usize); 15] = [
    ("malloc", 1),
    ("calloc", 2),
    ("aligned_alloc", 2),
    ("posix_memalign", 3),
    ("realloc", 2),
    ("free", 1),
    ("memcpy", 3),
    ("memmove", 3),
    ("memset", 3),
    ("memcmp", 3),
    ("strlen", 1),
    ("strcmp", 2),
    ("strcpy", 2),
    ("_exit", 1),
    ("_Exit", 1),
];

fn has_address(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Variable(_) => true,
        ExprKind::Index { base, .. } | ExprKind::Deref(base) | ExprKind::Member { base, arrow: true, .. } => {
            base.ty.is_pointer() || (base.ty.is_array() && has_address(base))
        }
        ExprKind::Member { base, .. } => has_address(base),
        _ => false,
    }
}

impl Writer<'_> {
    pub(super) fn is_library(&self, call: &Expr) -> bool {
        let is_own = |name| self.unit.functions.iter().any(|function| function.name == name);
        call.direct_call().is_some_and(|(name, _)| {
            (self.unit.system_functions.contains(&name) && !is_own(name)) || name.starts_with("__builtin_")
        })
    }

    /// The number of the site, if this lvalue gets a hook.
    fn site(&self, expr: &Expr) -> Option<u32> {
        let &site = self.sites.get(&expr.anchor).filter(|_| self.hooks != Hooks::Off)?;
        let holds_data =
            !matches!(expr.ty.kind, TypeKind::Void | TypeKind::Function(_) | TypeKind::Unknown | TypeKind::Array(..));
        (holds_data && has_address(expr) && !makes_object(expr)).then_some(site)
    }

    /// A call of a hook, as an expression.
    pub(super) fn hook(&self, name: &str, arguments: &str) -> String {
        match self.hooks {
            Hooks::Guarded => format!("(__parlens_watching ? __parlens_{name}({arguments}) : (void)0)"),
            Hooks::On | Hooks::Off | Hooks::Traced => format!("__parlens_{name}({arguments})"),
        }
    }

    /// A call of a hook for a site, made only if `is_new` holds of the site's pass.
    fn unless_passed(&self, call: String, site: u32, is_new: impl Fn(&str) -> String) -> String {
        match site < parlens_probe::PASSED_SITES && !self.has_teams {
            true => {
                let watching = if self.hooks == Hooks::Guarded { "__parlens_watching && " } else { "" };
                format!("({watching}{} ? {call} : (void)0)", is_new(&format!("__parlens_passes[{site}]")))
            }
            false if self.hooks == Hooks::Guarded => format!("(__parlens_watching ? {call} : (void)0)"),
            false => call,
        }
    }

    /// Reaches the second of two sites if `is_wrong` holds, and else the first.
    pub(super) fn alarm(&mut self, tokens: [u32; 2], is_wrong: &str) {
        if let [Some(quiet), Some(raised)] =
            tokens.map(|token| self.sites.get(&token).filter(|_| self.hooks != Hooks::Off))
        {
            self.put(format!("{};", self.hook("call", &format!("{is_wrong} ? {raised} : {quiet}"))));
        }
    }

    /// Writes a value that is checked: the result of a selection, or the size that `alloca` is given.
    fn checked(&mut self, expr: &Expr, tokens: [u32; 2]) {
        let value = format!("__parlens_a{}", tokens[0]);
        let (before, is_wrong, after) = match expr.direct_call() {
            Some(_) => ("__builtin_alloca(", format!("{value} > {}", alarm::LARGEST_ARRAY), ")"),
            None => ("", format!("{value} != {value}"), ""),
        };
        self.put(format!("{before}({{ __auto_type {value} = +("));
        match expr.direct_call() {
            Some((_, arguments)) => arguments.iter().for_each(|size| self.value(size)),
            None => self.parts(expr),
        }
        self.put(");");
        self.alarm(tokens, &is_wrong);
        self.put(format!("{value}; }}){after}"));
    }

    /// Reports an access through `pointer`, as an expression. Accesses must come here in the order in which they run.
    fn report(&mut self, hook: &str, pointer: &str, lvalue: &Expr, site: u32) -> String {
        match self.hooks {
            Hooks::Traced => self.column(hook, pointer, lvalue, site),
            _ => self.unless_passed(format!("__parlens_{hook}({pointer}, sizeof *{pointer}, {site})"), site, |pass| {
                format!("(unsigned long){pointer} - {pass}.low >= {pass}.span")
            }),
        }
    }

    /// Writes an lvalue without a hook of its own, or any expression that needs none.
    pub(super) fn parts(&mut self, expr: &Expr) {
        let mut parts = Vec::new();
        Node::Expr(expr).children(&mut |child| {
            parts.push((
                match child {
                    Node::Stmt(stmt) => stmt.tokens,
                    Node::Expr(part) => part.tokens,
                },
                child,
            ));
        });
        let in_place = matches!(
            expr.kind,
            ExprKind::AddressOf(_) | ExprKind::Member { arrow: false, .. } | ExprKind::NextArgument(_)
        );
        self.splice(expr.tokens, parts, &|this, child| match child {
            Node::Stmt(block) => {
                this.reads.clear();
                this.statement(block);
            }
            Node::Expr(part) if in_place && has_address(part) => this.parts(part),
            Node::Expr(part) => this.value(part),
        });
    }

    /// Writes an lvalue, with `hook` called when its address is known.
    fn hooked(&mut self, expr: &Expr, hook: &str) {
        let Some(site) = self.site(expr).filter(|&site| hook != "read" || !self.is_echo(expr, site)) else {
            return self.parts(expr);
        };
        let pointer = format!("__parlens_p{site}");
        // A bit-field has no address, so the struct around it stands in.
        match &expr.kind {
            ExprKind::Member { base, field, arrow } if field.is_bit_field => {
                self.put(format!("({{ __auto_type {pointer} = {}(", if *arrow { "" } else { "&" }));
                if *arrow {
                    self.value(base)
                } else {
                    self.parts(base)
                }
                let call = self.report(hook, &pointer, base, site);
                self.put(format!("); {call}; {pointer}; }})->{}", field.name));
            }
            _ => {
                self.put(format!("(*({{ __auto_type {pointer} = &("));
                self.parts(expr);
                let call = self.report(hook, &pointer, expr, site);
                self.put(format!("); {call}; {pointer}; }}))"));
            }
        }
    }

    /// Writes an expression that may order threads in a way that the probe does not model.
    fn unordered(&mut self, write: impl FnOnce(&mut Self)) {
        self.put("({ int __parlens_y __attribute__((cleanup(__parlens_unknown_order))) = __parlens_unknown_order(0);");
        write(self);
        self.put("; })");
    }

    /// Writes a call that takes or releases the lock in its first argument.
    fn locking(&mut self, expr: &Expr, kind: Synchronisation, lock: &Expr, others: &[Expr]) {
        let name = format!("__parlens_l{}", expr.anchor);
        self.put(format!("({{ __auto_type {name} = ("));
        self.value(lock);
        let (address, has_result) = (format!("(unsigned long){name}"), expr.ty.is_integer());
        self.put(if kind == Synchronisation::Unlock {
            format!("); __parlens_releasing({address});")
        } else {
            "); __parlens_wait();".into()
        });
        has_result.then(|| self.put(format!("int {name}r =")));
        let parts = [lock].into_iter().chain(others).map(|part| (part.tokens, part)).collect();
        self.splice(expr.tokens, parts, &|this, part| {
            if std::ptr::eq(part, lock) { this.put(&name) } else { this.value(part) }
        });
        self.put(";");
        if let Synchronisation::Lock { is_read, success } = kind {
            success
                .filter(|_| has_result)
                .inspect(|&truth| self.put(format!("if ({}{name}r)", if truth { "" } else { "!" })));
            self.put(format!("__parlens_acquired({address}, {}, {NO_SITE});", u8::from(is_read)));
        }
        self.put(if has_result { format!("{name}r; }})") } else { "})".into() });
    }

    pub(super) fn value(&mut self, expr: &Expr) {
        let is_access = !matches!(
            expr.kind,
            ExprKind::Cast(_) | ExprKind::Call { .. } | ExprKind::Statements(_) | ExprKind::List(_)
        );
        let is_atomic = self.has_teams && is_access && expr.assigned().unwrap_or(expr).ty.qualifiers.atomic;
        if is_atomic { self.unordered(|this| this.plain_value(expr)) } else { self.plain_value(expr) }
    }

    fn plain_value(&mut self, expr: &Expr) {
        let update = if self.has_teams && expr.anchor != self.discarded { "consume" } else { "update" };
        if let Some(tokens) = alarm::of_expression(expr).filter(|_| self.hooks != Hooks::Off && !makes_object(expr)) {
            return self.checked(expr, tokens);
        }
        match &expr.kind {
            &ExprKind::Variable(id) => match self.site(expr).filter(|&site| !self.is_echo(expr, site)) {
                Some(site) => {
                    let name = self.unit.variable(id).name;
                    let call = self.report("read", &format!("&{name}"), expr, site);
                    self.put(format!("({call}, {name})"));
                }
                None => self.parts(expr),
            },
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Deref(_) => self.hooked(expr, "read"),
            ExprKind::Step { target, .. } => {
                self.splice(expr.tokens, vec![(target.tokens, &**target)], &|this, target| this.hooked(target, update))
            }
            ExprKind::Assign { op, target, value } => {
                self.assignment(expr, target, value, if op.is_some() { update } else { "write" })
            }
            ExprKind::Call { callee, arguments } => self.call(expr, callee, arguments),
            ExprKind::Unknown(..) => self.copy(expr.tokens.start, expr.tokens.end),
            _ => self.parts(expr),
        }
        if let Some(target) = expr.assigned() {
            self.note_store(target);
        }
    }

    /// The hook of a store comes after the reads of its right-hand side.
    fn assignment(&mut self, expr: &Expr, target: &Expr, value: &Expr, hook: &str) {
        let is_bit_field = matches!(&target.kind, ExprKind::Member { field, .. } if field.is_bit_field);
        let Some(site) = self.site(target).filter(|_| !is_bit_field && !makes_object(value)) else {
            let hook = if is_bit_field { "update" } else { hook };
            let parts = vec![(target.tokens, (target, true)), (value.tokens, (value, false))];
            return self.splice(expr.tokens, parts, &|this, (part, stored)| {
                if stored { this.hooked(part, hook) } else { this.value(part) }
            });
        };
        let (pointer, result) = (format!("__parlens_p{site}"), format!("__parlens_v{site}"));
        self.put(format!("({{ __auto_type {pointer} = &("));
        self.parts(target);
        self.put(format!("); __auto_type {result} = (*{pointer} {} (", self.unit.token(expr.anchor).text));
        self.value(value);
        let call = self.report(hook, &pointer, target, site);
        self.put(format!(")); {call}; {result}; }})"));
    }

    /// What a call of a library does to the order of threads, if the probe must know. Without teams it only hears of locks.
    fn synchronisation(&self, call: &Expr, name: &str) -> Option<Synchronisation> {
        let is_foreign = self.is_library(call)
            || ["__sync_", "__atomic_", "__c11_atomic_", "omp_"].iter().any(|start| name.starts_with(start));
        let is_known = ["pthread_", "sem_", "cnd_", "__sync_", "__atomic_", "__c11_atomic_"]
            .iter()
            .any(|start| name.starts_with(start));
        let kind = Synchronisation::of(name).filter(|_| is_foreign && !name.is_empty() && !makes_object(call))?;
        (kind != Synchronisation::Identity && (kind != Synchronisation::Opaque || self.has_teams || is_known))
            .then_some(kind)
    }

    fn call(&mut self, expr: &Expr, callee: &Expr, arguments: &[Expr]) {
        let site = self.sites.get(&expr.anchor).copied().unwrap_or(0);
        let name = if let ExprKind::Function(name) = callee.kind { name.as_str() } else { "" };
        if self.is_library(expr) && WRAPPED.contains(&(name, arguments.len())) {
            self.put(format!("__parlens_{name}({site}"));
            for argument in arguments {
                self.put(", (");
                self.value(argument);
                self.put(")");
            }
            self.put(")");
        } else if let Some(access) = vector_access(expr).filter(|_| self.is_library(expr) && self.hooks != Hooks::Off) {
            let parts = arguments.iter().enumerate().map(|(at, argument)| (argument.tokens, (at, argument))).collect();
            self.splice(expr.tokens, parts, &|this, (at, argument)| {
                if at != access.argument || makes_object(argument) {
                    return this.value(argument);
                }
                let pointer = format!("__parlens_p{site}");
                this.put(format!("({{ __auto_type {pointer} = ("));
                this.value(argument);
                let hook = this
                    .hook(if access.write { "write" } else { "read" }, &format!("{pointer}, {}, {site}", access.bytes));
                this.put(format!("); {hook}; {pointer}; }})"));
            });
        } else if let Some(kind) = self.synchronisation(expr, name) {
            match (kind, arguments) {
                (Synchronisation::Lock { .. } | Synchronisation::Unlock, [lock, others @ ..]) => {
                    self.locking(expr, kind, lock, others)
                }
                _ => self.unordered(|this| this.parts(expr)),
            }
        } else if name.starts_with("__builtin_va_") {
            self.copy(expr.tokens.start, expr.tokens.end);
        } else if self.is_library(expr) || self.hooks == Hooks::Off {
            self.parts(expr);
        } else {
            self.put(format!(
                "({},",
                self.unless_passed(format!("__parlens_call({site})"), site, |pass| format!("!{pass}.span"))
            ));
            self.parts(expr);
            self.put(")");
        }
    }
}
