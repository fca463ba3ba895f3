//! The state in which one function is written out, and the copying of its tokens. The other files add the hooks.

use std::collections::{BTreeSet, HashMap, HashSet};

use parlens_analysis::is_in_memory;
use parlens_syntax::ir::{Expr, ExprKind, Function, Loop, VariableId};
use parlens_syntax::{Node, Token, TokenRange, Unit};

pub(super) fn is_site(unit: &Unit, expr: &Expr) -> bool {
    is_in_memory(unit, expr) || matches!(expr.kind, ExprKind::Call { .. })
}

/// Whether it makes an object that must outlive it, and so cannot be put in a block of its own.
pub(super) fn makes_object(expr: &Expr) -> bool {
    Node::Expr(expr).any_expr(&|part| match &part.kind {
        ExprKind::Literal(_) => part.ty.is_array(),
        ExprKind::AddressOf(operand) => {
            Node::Expr(operand).any_expr(&|inner| matches!(inner.kind, ExprKind::Literal(_)))
        }
        _ => false,
    })
}

/// A read with a hook, which later ones may echo.
pub(super) struct Read<'a> {
    pub site: u32,
    pub tokens: &'a [Token],
    /// What its names mean, since an inner declaration may hide an outer one.
    pub variables: Vec<VariableId>,
    pub constants: Vec<i128>,
    pub root: Option<VariableId>,
    /// Its address is computed from memory.
    pub is_indirect: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hooks {
    Off,
    /// Called only while a loop is watched.
    Guarded,
    On,
    /// Accesses fill the columns of a table.
    Traced,
}

pub(super) struct Writer<'a> {
    pub unit: &'a Unit,
    pub function: &'a Function,
    /// The number of each site and loop, by its token.
    pub sites: HashMap<u32, u32>,
    pub loops: HashMap<u32, u32>,
    /// The function's forks, each with its number among the loops.
    pub forks: Vec<(&'a Loop, u32)>,
    pub reporting: BTreeSet<u32>,
    pub hooks: Hooks,
    /// The structs whose accesses need no hooks.
    pub private: HashSet<VariableId>,
    /// The reads that may be echoed from here on, whether a simple statement is being written, and the echoes found.
    pub reads: Vec<Read<'a>>,
    pub in_simple: bool,
    pub echoes: Vec<(u32, u32)>,
    /// The initialisers of the columns of the traced loop that is being written.
    pub columns: Vec<String>,
    /// The variable to which operations are added.
    pub counter: String,
    pub out: &'a mut Vec<u8>,
    /// OpenMP's directives are kept, each statement that has one with a site of its own.
    pub has_teams: bool,
    pub constructs: HashMap<u32, u32>,
    /// How many regions the text is in, and whether the innermost says how large its team is.
    pub team_depth: u32,
    pub has_fixed_team: bool,
    pub is_in_comparison: bool,
    /// The variables of which each thread has its own.
    pub per_thread: &'a [VariableId],
    /// The token of the latest expression whose value is not used.
    pub discarded: u32,
}

impl Writer<'_> {
    pub fn put(&mut self, text: impl AsRef<str>) {
        self.out.extend(text.as_ref().bytes().chain(*b" "));
    }

    pub fn copy(&mut self, start: u32, end: u32) {
        let tokens = self.unit.slice(TokenRange::new(start, end));
        for (at, token) in tokens.iter().enumerate() {
            // A hook may need the variable's address, unless it names a machine register.
            let pinned = || tokens[at..].iter().take_while(|next| !next.is(";")).any(|next| next.text.contains("asm"));
            if !token.is("register") || pinned() {
                self.out.extend(self.unit.source(token.span).iter().chain(b" "));
            }
        }
    }

    /// Copies `range`, but has `write` write each of `parts`.
    pub fn splice<T: Copy>(
        &mut self,
        range: TokenRange,
        mut parts: Vec<(TokenRange, T)>,
        write: &dyn Fn(&mut Self, T),
    ) {
        parts.sort_by_key(|part| part.0.start);
        let mut at = range.start;
        for (tokens, part) in parts {
            if tokens.start >= at && tokens.end <= range.end {
                self.copy(at, tokens.start);
                write(self, part);
                at = tokens.end;
            }
        }
        self.copy(at, range.end);
    }
}
