//! What a loop is traced under, besides its source. An edit must then make it true.

use parlens_syntax::Name;
use parlens_syntax::ir::BinaryOp;

use super::stages::Stages;
use crate::facts::ids::{Anchor, Symbol};

/// A comparison of an integer or a pointer with a constant.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Condition {
    /// In C, as it can be written before the loop.
    pub subject: String,
    pub op: BinaryOp,
    pub value: i128,
}

impl Condition {
    fn admits(&self, value: i128) -> bool {
        compares(self.op, value - self.value)
    }

    /// Whether the two never hold together.
    pub fn excludes(&self, other: &Condition) -> bool {
        let mut near = [self.value, other.value].into_iter().flat_map(|value| value - 1..=value + 1);
        self.subject == other.subject && !near.any(|value| self.admits(value) && other.admits(value))
    }

    pub fn spelling(&self) -> String {
        let op = match (self.op, self.value) {
            (BinaryOp::Equal, 0) => return format!("!{}", self.subject),
            (BinaryOp::NotEqual, 0) => return self.subject.clone(),
            (op, _) => comparison_sign(op),
        };
        format!("{} {op} {}", self.subject, self.value)
    }
}

/// Whether a comparison holds, given its left side less its right.
pub(crate) fn compares(op: BinaryOp, excess: i128) -> bool {
    match op {
        BinaryOp::Less => excess < 0,
        BinaryOp::LessEqual => excess <= 0,
        BinaryOp::Greater => excess > 0,
        BinaryOp::GreaterEqual => excess >= 0,
        BinaryOp::Equal => excess == 0,
        _ => excess != 0,
    }
}

pub(crate) fn comparison_sign(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Less => "<",
        BinaryOp::LessEqual => "<=",
        BinaryOp::Greater => ">",
        BinaryOp::GreaterEqual => ">=",
        BinaryOp::Equal => "==",
        _ => "!=",
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Given {
    /// A call through a pointer runs one of the functions whose address the program takes.
    pub closed_calls: bool,
    pub conditions: Vec<Condition>,
    /// Pointers, each with the functions of which it holds one.
    pub targets: Vec<(String, Vec<Name>)>,
    /// The variables with static storage, and the buffers behind these pointers, of which each thread has its own.
    pub variables: Vec<Name>,
    pub buffers: Vec<String>,
    /// Those of the variables whose copies are added up after the loop.
    pub totals: Vec<Name>,
    /// The tokens of the accesses that a running sum of each thread's own stands in for.
    pub carried: Vec<u32>,
    pub stages: Option<Stages>,
    /// The nest runs in tiles, and each row is shifted by so many columns against the one before.
    pub skew: Option<i128>,
    /// Each iteration draws from a generator of its own.
    pub has_own_generator: bool,
    /// The conditions of blocks that only a [first call](crate::facts::first_call) runs, which is over.
    pub not_taken: Vec<Anchor>,
    /// A scalar of which each thread has its own, and whose value at the start of an iteration is a guess.
    pub guessed: Option<Symbol>,
    /// A size that has a name may have another value by the time the edit is built.
    pub has_open_sizes: bool,
}

impl Given {
    /// The tests, in C, under which its conditions and targets hold.
    pub fn tests(&self) -> Vec<String> {
        let target = |(pointer, names): &(String, Vec<Name>)| {
            let any = Vec::from_iter(names.iter().map(|name| format!("{pointer} == {name}"))).join(" || ");
            if names.len() > 1 { format!("({any})") } else { any }
        };
        self.conditions.iter().map(Condition::spelling).chain(self.targets.iter().map(target)).collect()
    }
}
