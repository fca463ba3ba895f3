//! A random loop nest, and its C text.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;

/// An integer that subscripts, bounds and conditions are made of.
#[derive(Clone)]
pub enum Int {
    Constant(i64),
    /// `i`, `j` or `l`, the parameters `n` and `m`, or the counter `k`.
    Name(char),
    /// An element of the read-only table `X`.
    Table(Box<Int>),
    Binary(&'static str, Box<Int>, Box<Int>),
}

#[derive(Clone)]
pub enum Place {
    /// `s` or `t`.
    Scalar(char),
    /// Of the global `A`, the local `T`, or the pointers `p` and `q`.
    Element(char, Int),
    /// Of the global matrix `B`.
    Cell(Int, Int),
}

pub enum Step {
    Assign(Place, Vec<Place>),
    Add(Place, Vec<Place>),
    /// `put(&target, source)`, which stores through its pointer.
    Put(Place, Place),
    Count(i64),
    If(Int, Vec<Step>, Vec<Step>),
    For(Loop),
    Continue,
}

pub struct Loop {
    pub index: char,
    pub start: Int,
    /// The loop runs while the index has not reached this.
    pub bound: Int,
    pub step: i64,
    pub body: Vec<Step>,
}

fn binary(op: &'static str, left: Int, right: Int) -> Int {
    Int::Binary(op, Box::new(left), Box::new(right))
}

pub struct Generator {
    pub rng: Rng,
    indices: Vec<char>,
    /// The subscript that most accesses of this nest use, so that many nests are parallel.
    favourite: Option<Int>,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { rng: Rng::with_seed(seed), indices: Vec::new(), favourite: None }
    }

    fn constant(&mut self, range: std::ops::RangeInclusive<i64>) -> Int {
        Int::Constant(self.rng.i64(range))
    }

    fn index(&mut self) -> Int {
        Int::Name(self.indices[self.rng.usize(..self.indices.len())])
    }

    fn small(&mut self) -> Int {
        match self.rng.u8(..10) {
            0..5 => self.index(),
            5..7 => binary("+", self.index(), self.constant(0..=2)),
            7 => Int::Table(Box::new(self.index())),
            _ => self.constant(0..=3),
        }
    }

    fn subscript(&mut self) -> Int {
        if let Some(favourite) = self.favourite.clone().filter(|_| self.rng.u8(..3) > 0) {
            return if self.rng.u8(..4) == 0 { binary("+", favourite, self.small()) } else { favourite };
        }
        match self.rng.u8(..14) {
            0..3 => self.small(),
            3..6 => binary("+", binary("*", Int::Name('i'), self.constant(-3..=9)), self.small()),
            6..8 => binary("+", binary("*", Int::Name('i'), Int::Name('m')), self.small()),
            8 => {
                binary("+", binary("*", self.index(), binary("+", Int::Name('m'), self.constant(-1..=2))), self.index())
            }
            9 => binary(
                ["/", "%", ">>", "&"][self.rng.usize(..4)],
                binary("-", self.index(), self.constant(0..=2)),
                self.constant(1..=3),
            ),
            10 => binary("-", Int::Name('n'), self.small()),
            11 => binary("+", self.index(), Int::Name('n')),
            12 => binary("+", Int::Name('k'), self.constant(0..=1)),
            _ => binary("-", self.index(), self.small()),
        }
    }

    fn place(&mut self) -> Place {
        match self.rng.u8(..12) {
            0..3 => Place::Element('A', self.subscript()),
            3..5 => Place::Element('p', self.subscript()),
            5 => Place::Element('q', self.subscript()),
            6..8 => Place::Cell(self.small(), self.small()),
            8..10 => Place::Element(
                'T',
                if self.rng.bool() { self.constant(0..=1) } else { Int::Name(*self.indices.last().unwrap()) },
            ),
            _ => Place::Scalar(if self.rng.bool() { 's' } else { 't' }),
        }
    }

    fn sources(&mut self) -> Vec<Place> {
        (0..self.rng.usize(..3)).map(|_| self.place()).collect()
    }

    fn condition(&mut self) -> Int {
        match self.rng.u8(..4) {
            0 => binary("%", binary("+", self.index(), self.small()), Int::Constant(2)),
            1 => binary(">", Int::Name('n'), self.constant(3..=6)),
            _ => binary(["<", "==", "!=", ">="][self.rng.usize(..4)], self.index(), self.small()),
        }
    }

    fn steps(&mut self, most: usize) -> Vec<Step> {
        let step = |this: &mut Self| match this.rng.u8(..20) {
            0..4 if this.indices.len() < 3 => Step::For(this.repetition()),
            4..6 if most > 1 => {
                Step::If(this.condition(), this.steps(1), if this.rng.bool() { this.steps(1) } else { Vec::new() })
            }
            6 => Step::If(this.condition(), vec![Step::Continue], Vec::new()),
            7 => Step::Count(this.rng.i64(1..=2)),
            8..10 => Step::Put(this.place(), this.place()),
            10..13 => Step::Add(this.place(), this.sources()),
            _ => Step::Assign(this.place(), this.sources()),
        };
        (0..self.rng.usize(1..=most)).map(|_| step(self)).collect()
    }

    pub fn repetition(&mut self) -> Loop {
        let outer = self.indices.last().copied().filter(|_| self.rng.u8(..3) == 0).map(Int::Name);
        let limits = [Int::Name(if self.indices.is_empty() { 'n' } else { 'm' }), self.constant(2..=7)];
        let (low, high) = (self.constant(0..=1), limits[self.rng.usize(..2)].clone());
        let (low, high) = match outer {
            Some(outer) if self.rng.bool() => (outer, high),
            outer => (low, outer.unwrap_or(high)),
        };
        let (index, step) = (['i', 'j', 'l'][self.indices.len()], [1, 1, 1, 1, 2, -1, -2][self.rng.usize(..7)]);
        let (start, bound) = if step > 0 { (low, high) } else { (high, low) };
        self.indices.push(index);
        let outer_favourite = self.favourite.clone();
        self.favourite = Some(self.subscript());
        let body = self.steps(3);
        self.indices.pop();
        self.favourite = outer_favourite;
        Loop { index, start, bound, step, body }
    }
}

impl Display for Int {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Int::Constant(value) => write!(f, "{value}"),
            Int::Name(name) => write!(f, "{name}"),
            Int::Table(index) => write!(f, "X[{index}]"),
            Int::Binary(op, left, right) => write!(f, "({left} {op} {right})"),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Place::Scalar(name) => write!(f, "{name}"),
            Place::Element('A', index) => write!(f, "A[64 + {index}]"),
            Place::Element(name, index) => write!(f, "{name}[{index}]"),
            Place::Cell(row, column) => write!(f, "B[{row}][{column}]"),
        }
    }
}

fn block(steps: &[Step]) -> String {
    let sum = |sources: &[Place]| sources.iter().map(|source| format!(" + {source} * 3")).collect::<String>();
    let text = |step: &Step| match step {
        Step::Assign(target, sources) => format!("{target} = i{};", sum(sources)),
        Step::Add(target, sources) => format!("{target} += i{};", sum(sources)),
        Step::Put(target, source) => format!("put(&{target}, {source} + i);"),
        Step::Count(amount) => format!("k += {amount};"),
        Step::If(condition, yes, no) => format!("if ({condition}) {} else {}", block(yes), block(no)),
        Step::For(inner) => inner.to_string(),
        Step::Continue => "continue;".into(),
    };
    format!("{{ {} }}", steps.iter().map(text).collect::<Vec<_>>().join(" "))
}

impl Display for Loop {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Loop { index, start, bound, step, body } = self;
        write!(
            f,
            "for ({index} = {start}; {index} {} {bound}; {index} += {step}) {}",
            if *step > 0 { '<' } else { '>' },
            block(body)
        )
    }
}
