//! Names for loops and accesses that outlive edits elsewhere in the program.

use std::hash::Hasher;
use std::path::{Path, PathBuf};

use fnv::FnvHasher;
use parlens_profile::{LoopKey, Site};
use parlens_syntax::ir::{Expr, ExprKind, Function, Loop, Stmt, StmtKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, TokenKind, TokenRange, Unit};

use super::ids::{Anchor, FunctionId, Symbol, UnitId};
use super::program::Program;

/// A loop of the program.
pub use super::shape::loops_in;

#[derive(Clone, Copy)]
pub struct LoopRef<'a> {
    pub function: FunctionId,
    pub found: &'a Loop,
    pub stmt: &'a Stmt,
}

/// A hash of a function's tokens without their literals. It is equal for a function as the front
/// end preprocesses it and as a compiler does, and then a token has the same place in both.
pub fn shape(unit: &Unit, function: &Function) -> u64 {
    let mut hasher = FnvHasher::default();
    for token in unit.slice(function.tokens) {
        let spelled = matches!(token.kind, TokenKind::Word | TokenKind::Punctuator);
        hasher.write(if spelled { token.text.as_bytes() } else { b"" });
        hasher.write_u8(b' ');
    }
    hasher.finish()
}

fn hash_type(hasher: &mut FnvHasher, unit: &Unit, ty: &Type) {
    for ty in std::iter::successors(Some(ty), |ty| ty.target()) {
        let class = [
            ty.is_unsigned(),
            ty.is_floating(),
            ty.is_pointer(),
            ty.is_array(),
            matches!(ty.kind, TypeKind::Record(_)),
        ];
        hasher.write(&class.map(u8::from));
        hasher.write(&ty.size(&unit.records).unwrap_or(0).to_le_bytes());
    }
}

fn hash_code(unit: &Unit, tokens: TokenRange, node: Node) -> u64 {
    let mut hasher = FnvHasher::default();
    for token in unit.slice(tokens).iter().filter(|token| !token.positional) {
        hasher.write(token.text.as_bytes());
        hasher.write_u8(b' ');
    }
    node.each_expr(&mut |expr| match &expr.kind {
        ExprKind::Int(value) if !unit.slice(expr.tokens).iter().any(|token| token.positional) => {
            hasher.write(&value.to_le_bytes())
        }
        &ExprKind::Variable(id) => {
            hasher.write_u8(unit.variable(id).is_local().into());
            hash_type(&mut hasher, unit, &expr.ty);
        }
        ExprKind::Member { field, .. } => {
            hasher.write(&field.offset.to_le_bytes());
            hash_type(&mut hasher, unit, &expr.ty);
        }
        _ => {}
    });
    hasher.finish()
}

/// Separates the hash of a loop's code from that of the initial values that it uses.
const BEFORE_CONSTANTS: char = '+';

/// Separates both from the hash of the code that it may run through pointers.
const BEFORE_TARGETS: char = '*';

/// Whether a stored key names this loop. Version 1 of the profile also has keys that lack the later parts.
pub(crate) fn names_same_loop(stored: &LoopKey, own: &LoopKey) -> bool {
    let rest = own.fingerprint.strip_prefix(&stored.fingerprint);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([BEFORE_CONSTANTS, BEFORE_TARGETS]))
        && (&stored.file, &stored.function, stored.twin, stored.twins)
            == (&own.file, &own.function, own.twin, own.twins)
}

/// Gives names relative to a project's root.
pub struct Naming<'p, 'a> {
    pub program: &'p Program<'a>,
    root: &'p Path,
    functions: std::cell::RefCell<rustc_hash::FxHashMap<FunctionId, u64>>,
    /// The hash of each initialiser of a variable with static storage.
    initialisers: std::cell::OnceCell<rustc_hash::FxHashMap<Symbol, u64>>,
    /// The sum of those that each function names.
    constants: std::cell::RefCell<rustc_hash::FxHashMap<FunctionId, u64>>,
}

impl<'p, 'a> Naming<'p, 'a> {
    pub fn new(program: &'p Program<'a>, root: &'p Path) -> Self {
        Naming {
            program,
            root,
            functions: Default::default(),
            initialisers: Default::default(),
            constants: Default::default(),
        }
    }

    pub fn loops(&self, function: FunctionId) -> Vec<LoopRef<'a>> {
        let loops = loops_in(self.program.function(function));
        loops.into_iter().map(|(stmt, found)| LoopRef { function, found, stmt }).collect()
    }

    /// Its loops, and then its [forks](Unit::forks).
    pub fn loops_and_forks(&self, function: FunctionId) -> Vec<LoopRef<'a>> {
        let forks = self.program.unit(function.unit).forks(function.index).map(|(stmt, found)| LoopRef {
            function,
            found,
            stmt,
        });
        self.loops(function).into_iter().chain(forks).collect()
    }

    pub fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.root).unwrap_or(path).to_path_buf()
    }

    /// The file that holds a function's body.
    pub fn file(&self, function: FunctionId) -> PathBuf {
        let unit = self.program.unit(function.unit);
        self.relative(&unit.file(unit.token(self.program.function(function).body.tokens.start).span.file).path)
    }

    /// Whether the code of a unit has a part in the keys of another's loops. A file that the build never compiled has none.
    fn counts_for(&self, other: UnitId, own: UnitId) -> bool {
        self.program.is_built(other) || !self.program.is_built(own)
    }

    /// A hash of the code of one function.
    pub(crate) fn code_of(&self, id: FunctionId) -> u64 {
        let (unit, function) = (self.program.unit(id.unit), self.program.function(id));
        *self
            .functions
            .borrow_mut()
            .entry(id)
            .or_insert_with(|| hash_code(unit, function.tokens, Node::Stmt(&function.body)))
    }

    pub(crate) fn fingerprint(&self, function: FunctionId, tokens: TokenRange, stmt: &'a Stmt) -> String {
        let mut hashes: Vec<u64> = self
            .program
            .reachable(function.unit, Node::Stmt(stmt))
            .into_iter()
            .filter(|id| self.counts_for(id.unit, function.unit))
            .map(|id| self.code_of(id))
            .collect();
        hashes.sort_unstable();
        hashes.push(hash_code(self.program.unit(function.unit), tokens, Node::Stmt(stmt)));
        let mut hasher = FnvHasher::default();
        hashes.iter().for_each(|hash| hasher.write(&hash.to_le_bytes()));
        format!("{:016x}", hasher.finish())
    }

    fn initialisers(&self) -> &rustc_hash::FxHashMap<Symbol, u64> {
        self.initialisers.get_or_init(|| {
            let mut hashes = rustc_hash::FxHashMap::<Symbol, u64>::default();
            let any_built = self.program.units().find(|&at| self.program.is_built(at));
            let units = self.program.units().filter(|&at| any_built.is_none_or(|built| self.counts_for(at, built)));
            for (at, unit) in units.map(|at| (at, self.program.unit(at))) {
                let mut add = |id, value: &Expr| {
                    // With its name, so that two variables cannot trade values unseen.
                    let mut hasher = FnvHasher::with_key(hash_code(unit, value.tokens, Node::Expr(value)));
                    hasher.write(unit.variable(id).name.as_bytes());
                    *hashes.entry(self.program.symbol(at, id)).or_default() |= hasher.finish();
                };
                for id in unit.variable_ids() {
                    unit.variable(id).initializer.iter().for_each(|value| add(id, value));
                }
                for function in &unit.functions {
                    Node::Stmt(&function.body).each_stmt(&mut |stmt| {
                        let StmtKind::Declare(all) = &stmt.kind else { return };
                        let given = all.iter().filter_map(|one| one.variable.zip(one.initializer.as_ref()));
                        let is_constant = |id| unit.variable(id).ty.innermost_element().qualifiers.constant;
                        given.filter(|one| is_constant(one.0)).for_each(|(id, value)| add(id, value));
                    });
                }
            }
            hashes
        })
    }

    /// A hash of the initial values of the static and `const` variables that `stmt` names; 0 if there are none.
    fn constants_in(&self, unit: UnitId, stmt: &Stmt) -> u64 {
        let own = self.program.unit(unit);
        let (mut named, mut waiting) = (rustc_hash::FxHashSet::default(), vec![Node::Stmt(stmt)]);
        while let Some(node) = waiting.pop() {
            node.each_expr(&mut |expr| {
                // A table of pointers leads to more tables.
                if let Some(id) =
                    expr.variable().filter(|&id| !stmt.tokens.contains(own.variable(id).token) && named.insert(id))
                {
                    let is_number = expr.ty.innermost_element().is_arithmetic();
                    waiting.extend(own.variable(id).initializer.as_ref().filter(|_| !is_number).map(Node::Expr));
                }
            });
        }
        let hashes = named.into_iter().filter_map(|id| self.initialisers().get(&self.program.symbol(unit, id)));
        hashes.fold(0, |sum, hash| sum.wrapping_add(*hash))
    }

    fn constants(&self, of: LoopRef<'a>) -> u64 {
        let of_callee = |id: FunctionId| {
            let hash = || self.constants_in(id.unit, &self.program.function(id).body);
            *self.constants.borrow_mut().entry(id).or_insert_with(hash)
        };
        let callees = self
            .program
            .reachable(of.function.unit, Node::Stmt(of.stmt))
            .into_iter()
            .filter(|id| self.counts_for(id.unit, of.function.unit))
            .map(of_callee);
        callees.fold(self.constants_in(of.function.unit, of.stmt), u64::wrapping_add)
    }

    /// Whether the key of a loop's record vouches for the initial values that the loop uses.
    pub(crate) fn covers_constants(&self, of: LoopRef<'a>, key: &LoopKey) -> bool {
        key.fingerprint.contains(BEFORE_CONSTANTS) || self.constants(of) == 0
    }

    /// Whether the key of a loop's record vouches for the code that the loop runs through pointers.
    pub(crate) fn covers_targets(key: &LoopKey) -> bool {
        key.fingerprint.contains(BEFORE_TARGETS)
    }

    /// Names a whole function by its code and that of its callees.
    pub(crate) fn function_key(&self, id: FunctionId) -> LoopKey {
        let function = self.program.function(id);
        let fingerprint = self.fingerprint(id, function.tokens, &function.body);
        LoopKey { file: self.file(id), function: function.name.to_string(), fingerprint, twin: 0, twins: 1 }
    }

    /// The key of each of [`Naming::loops`].
    pub fn keys(&self, function: FunctionId) -> Vec<LoopKey> {
        let mut keys = self.all_keys(function);
        keys.truncate(keys.len() - self.program.unit(function.unit).forks(function.index).count());
        keys
    }

    /// The key of each of [`Naming::loops_and_forks`].
    pub fn all_keys(&self, function: FunctionId) -> Vec<LoopKey> {
        let print = |of: LoopRef<'a>| match (self.fingerprint(function, of.found.tokens, of.stmt), self.constants(of)) {
            (code, 0) => code,
            (code, constants) => format!("{code}{BEFORE_CONSTANTS}{constants:016x}"),
        };
        let with_targets = |of: LoopRef<'a>| {
            let targets = self.program.behind_pointers(function.unit, Node::Stmt(of.stmt));
            match targets
                .iter()
                .filter(|id| self.counts_for(id.unit, function.unit))
                .map(|id| self.code_of(id))
                .fold(0, u64::wrapping_add)
            {
                0 => print(of),
                hash => format!("{}{BEFORE_TARGETS}{hash:016x}", print(of)),
            }
        };
        let prints: Vec<String> = self.loops_and_forks(function).into_iter().map(with_targets).collect();
        let count = |among: &[String], print: &String| among.iter().filter(|other| *other == print).count() as u32;
        let key = |(index, print): (usize, &String)| LoopKey {
            file: self.file(function),
            function: self.program.function(function).name.to_string(),
            fingerprint: print.clone(),
            twin: count(&prints[..index], print),
            twins: count(&prints, print),
        };
        prints.iter().enumerate().map(key).collect()
    }

    /// The name of an access, as seen from a loop.
    pub fn site(&self, from: LoopRef, anchor: Anchor) -> Site {
        self.site_within(from.function, from.found.tokens, anchor)
    }

    pub(crate) fn site_within(&self, holder: FunctionId, tokens: TokenRange, anchor: Anchor) -> Site {
        if anchor.function == holder && tokens.contains(anchor.token) {
            return Site(String::new(), anchor.token - tokens.start);
        }
        let function = self.program.function(anchor.function);
        let name = if function.is_static {
            format!("{}:{}", self.file(anchor.function).display(), function.name)
        } else {
            function.name.to_string()
        };
        Site(name, anchor.token.saturating_sub(function.tokens.start))
    }

    /// The variable through which the access or library call at an anchor reaches memory.
    pub fn variable(&self, anchor: Anchor) -> String {
        let (unit, mut name) = (self.program.unit(anchor.function.unit), None);
        Node::Stmt(&self.program.function(anchor.function).body).each_expr(&mut |expr| {
            if expr.anchor == anchor.token {
                let lvalue = expr.direct_call().and_then(|call| call.1.first()).unwrap_or(expr);
                name = Some(
                    lvalue.root().map_or_else(|| unit.text(lvalue.tokens), |id| unit.variable(id).name.to_string()),
                );
            }
        });
        name.unwrap_or_default()
    }
}
