//! Finds a nest's true dependences, by running it and comparing every access with every other.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use crate::nest::{Int, Loop, Place, Step};

#[derive(Clone)]
pub struct Input {
    pub n: i64,
    pub m: i64,
    /// The array and element that `p` and `q` point to.
    pub pointers: [(char, i64); 2],
    pub table: [i64; 12],
}

impl Input {
    pub fn new(rng: &mut Rng) -> Input {
        let (n, m) = (rng.i64(0..=7), rng.i64(0..=6));
        let pointers = [['C', 'C', 'C', 'A'], ['D', 'D', 'C', 'A']]
            .map(|arrays| (arrays[rng.usize(..4)], 64 + [0, 0, 1, 8, 40][rng.usize(..5)]));
        let mut table = std::array::from_fn(|at| at as i64);
        rng.shuffle(&mut table);
        if rng.bool() {
            table[rng.usize(..7)] = table[rng.usize(..7)];
        }
        Input { n, m, pointers, table }
    }
}

#[derive(Clone, Copy)]
struct Access {
    iteration: i64,
    name: char,
    write: bool,
    in_update: bool,
}

/// Two accesses to one address in different iterations of the outer loop, one of them a write.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conflict {
    pub names: [char; 2],
    /// The later one reads the value that the earlier one wrote.
    pub flows: bool,
    pub both_updates: bool,
}

struct Machine<'a> {
    input: &'a Input,
    values: HashMap<char, i64>,
    iteration: i64,
    accesses: HashMap<(char, i64), Vec<Access>>,
}

impl Machine<'_> {
    fn touch(&mut self, address: (char, i64), name: char, write: bool, in_update: bool) {
        self.accesses.entry(address).or_default().push(Access { iteration: self.iteration, name, write, in_update });
    }

    fn int(&mut self, int: &Int) -> Option<i64> {
        Some(match int {
            Int::Constant(value) => *value,
            Int::Name(name) => {
                if *name != 'i' {
                    self.touch((*name, 0), *name, false, false);
                }
                self.values[name]
            }
            Int::Table(index) => *self.input.table.get(usize::try_from(self.int(index)?).ok()?)?,
            Int::Binary(op, left, right) => match (self.int(left)?, *op, self.int(right)?) {
                (a, "+", b) => a + b,
                (a, "-", b) => a - b,
                (a, "*", b) => a * b,
                (a, "/", b) => a / b,
                (a, "%", b) => a % b,
                (a, ">>", b) => a >> b,
                (a, "&", b) => a & b,
                (a, "<", b) => (a < b).into(),
                (a, ">", b) => (a > b).into(),
                (a, ">=", b) => (a >= b).into(),
                (a, "==", b) => (a == b).into(),
                (a, _, b) => (a != b).into(),
            },
        })
    }

    /// `None` if the access is out of bounds.
    fn place(&mut self, place: &Place, write: bool, in_update: bool) -> Option<()> {
        let within = |value: i64, length: i64| (0..length).contains(&value).then_some(value);
        let (name, address) = match place {
            Place::Scalar(name) => (*name, (*name, 0)),
            Place::Cell(row, column) => ('B', ('B', within(self.int(row)?, 12)? * 12 + within(self.int(column)?, 12)?)),
            Place::Element('T', index) => ('T', ('T', within(self.int(index)?, 8)?)),
            Place::Element(name, index) => {
                let (array, start) =
                    if *name == 'A' { ('A', 64) } else { self.input.pointers[usize::from(*name == 'q')] };
                (*name, (array, within(start + self.int(index)?, 256)?))
            }
        };
        self.touch(address, name, write, in_update);
        Some(())
    }

    /// False after a `continue`.
    fn steps(&mut self, steps: &[Step]) -> Option<bool> {
        for step in steps {
            match step {
                Step::Assign(target, sources) | Step::Add(target, sources) => {
                    sources.iter().try_for_each(|source| self.place(source, false, false))?;
                    let adds = matches!(step, Step::Add(..));
                    [false, true]
                        .into_iter()
                        .filter(|&write| write || adds)
                        .try_for_each(|write| self.place(target, write, adds))?;
                }
                Step::Put(target, source) => {
                    self.place(source, false, false).and_then(|()| self.place(target, true, false))?
                }
                Step::Count(amount) => {
                    [false, true].into_iter().for_each(|write| self.touch(('k', 0), 'k', write, true));
                    *self.values.get_mut(&'k')? += amount;
                }
                Step::If(condition, yes, no) => {
                    let taken = if self.int(condition)? != 0 { yes } else { no };
                    if !self.steps(taken)? {
                        return Some(false);
                    }
                }
                Step::For(inner) => self.repetition(inner)?,
                Step::Continue => return Some(false),
            }
        }
        Some(true)
    }

    fn repetition(&mut self, of: &Loop) -> Option<()> {
        let mut value = self.int(&of.start)?;
        loop {
            self.values.insert(of.index, value);
            if of.index == 'i' {
                self.iteration += 1;
            } else {
                self.touch((of.index, 0), of.index, true, false);
            }
            if (self.int(&of.bound)? - value) * of.step <= 0 {
                return Some(());
            }
            self.steps(&of.body)?;
            value += of.step;
        }
    }
}

/// `None` if the nest leaves an array with this input.
pub fn conflicts(nest: &Loop, input: &Input) -> Option<BTreeSet<Conflict>> {
    let values = [('n', input.n), ('m', input.m), ('k', 0)].into();
    let mut machine = Machine { input, values, iteration: 0, accesses: HashMap::new() };
    machine.repetition(nest)?;
    let mut found = BTreeSet::new();
    for accesses in machine.accesses.values().filter(|accesses| accesses.iter().any(|access| access.write)) {
        for (at, later) in accesses.iter().enumerate() {
            let last_write = accesses[..at].iter().rposition(|access| access.write);
            for (before, earlier) in accesses[..at].iter().enumerate() {
                if earlier.iteration != later.iteration && (earlier.write || later.write) {
                    let flows = !later.write && last_write == Some(before);
                    found.insert(Conflict {
                        names: [earlier.name, later.name],
                        flows,
                        both_updates: earlier.in_update && later.in_update,
                    });
                }
            }
        }
    }
    Some(found)
}
