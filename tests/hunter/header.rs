//! Loop headers of every integer type, each run here first to see that it ends without overflow.

use crate::case::{Parameter, RUNS};
use crate::dice::Dice;

#[derive(Clone, Copy, PartialEq)]
struct Integer {
    name: &'static str,
    bits: u32,
    signed: bool,
}

const fn integer(name: &'static str, bits: u32, signed: bool) -> Integer {
    Integer { name, bits, signed }
}

const INT: Integer = integer("int", 32, true);
const TYPES: [Integer; 10] = [
    INT,
    INT,
    INT,
    integer("long", 64, true),
    integer("unsigned", 32, false),
    integer("size_t", 64, false),
    integer("short", 16, true),
    integer("unsigned short", 16, false),
    integer("signed char", 8, true),
    integer("unsigned char", 8, false),
];

impl Integer {
    fn wrap(self, value: i128) -> i128 {
        let spare = 128 - self.bits;
        if self.signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 }
    }

    fn common(self, other: Integer) -> Integer {
        let [a, b] = [self, other].map(|ty| if ty.bits < 32 { INT } else { ty });
        if a.bits > b.bits || (a.bits == b.bits && !a.signed) { a } else { b }
    }

    fn literal(self, value: i128) -> String {
        match value {
            _ if self == INT && value > i32::MIN.into() => value.to_string(),
            _ => format!("({}){}ul", self.name, value as u64),
        }
    }

    fn remarkable(self, dice: &mut Dice) -> i128 {
        let half = 1 << (self.bits - 1);
        self.wrap(dice.pick(&[0, 0, half, half / 8 * 7, -half / 8 * 7]) + i128::from(dice.number(-4..4)))
    }
}

/// The types of a header's index, bound and step, with its operators.
struct Form {
    types: [Integer; 3],
    comparison: &'static str,
    up: bool,
}

impl Form {
    /// The values of the index. `None` if it overflows, or goes on for long.
    fn run(&self, [start, bound, step]: [i128; 3]) -> Option<Vec<i128>> {
        let [index, bound_type, step_type] = self.types;
        let (compared, summed) = (index.common(bound_type), index.common(step_type));
        let (mut at, mut values) = (start, Vec::new());
        loop {
            let order = compared.wrap(at).cmp(&compared.wrap(bound));
            let goes_on = match self.comparison {
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                ">=" => order.is_ge(),
                _ => order.is_ne(),
            };
            if !goes_on {
                return Some(values);
            }
            values.push(at);
            let next = summed.wrap(at) + if self.up { summed.wrap(step) } else { -summed.wrap(step) };
            if values.len() > if index.bits < 32 { 50_000 } else { 300 } || (summed.signed && summed.wrap(next) != next)
            {
                return None;
            }
            at = index.wrap(next);
        }
    }

    /// A start, a bound and a step. A tame index stays from 0 to 63, and meets no value twice.
    fn values(&self, dice: &mut Dice, is_tame: bool, step: Option<i128>) -> Option<[i128; 3]> {
        let ([index, bound, amount], sign) = (self.types, if self.up { 1 } else { -1 });
        let large = 1_i128 << (index.bits - dice.pick(&[2, 4, 6]));
        let step =
            step.unwrap_or_else(|| amount.wrap(dice.pick(&[1, 1, 1, 2, 3, 5, 0, -1, if is_tame { 1 } else { large }])));
        let (near, far) = (dice.pick(&[0, 0, 1, 2]), dice.pick(&[63, 62, 40, 9, 0, -1]));
        let [start, end] = match is_tame {
            true if self.up => [near, far],
            true => [far, near - i128::from(dice.rarely(3))],
            false if dice.rarely(2) => [index.remarkable(dice), dice.pick(&[index, bound]).remarkable(dice)],
            false => {
                let start = index.remarkable(dice);
                [start, start + sign * step * i128::from(dice.number(0..60))]
            }
        };
        let values = [index.wrap(start), bound.wrap(end), step];
        let run = self.run(values)?;
        (!is_tame || (run.len() <= 64 && run.iter().all(|value| (0..64).contains(value)))).then_some(values)
    }
}

#[derive(Clone)]
pub struct Header {
    pub kind: &'static str,
    pub parameters: Vec<Parameter>,
    pub declaration: String,
    pub init: String,
    pub test: String,
    pub step: String,
    /// What `@` stands for.
    pub number: String,
    /// It has at most 64 iterations.
    pub is_tame: bool,
    pub after: String,
}

impl Header {
    pub fn simplest() -> Header {
        Header {
            kind: "",
            parameters: Vec::new(),
            declaration: "int i;".into(),
            init: "i = 0".into(),
            test: "i < 64".into(),
            step: "i++".into(),
            number: "i".into(),
            is_tame: true,
            after: String::new(),
        }
    }

    fn counted(dice: &mut Dice, is_tame: bool) -> Option<Header> {
        let index = dice.pick(&TYPES);
        let [bound, amount] =
            [3, 2].map(|odds| if dice.rarely(odds) { dice.pick(&TYPES) } else { dice.pick(&[index, index, INT]) });
        let (up, is_unit) = (!dice.rarely(3), if is_tame { !dice.rarely(3) } else { dice.rarely(2) });
        let comparison = dice.pick(if up { &["<", "<", "<", "<=", "!="] } else { &[">", ">", ">=", ">=", "!="] });
        let is_unit = is_unit || comparison == "!=";
        let form = Form { types: [index, bound, if is_unit { INT } else { amount }], comparison, up };
        let is_passed = [dice.rarely(3), !dice.rarely(3), !is_unit && dice.rarely(2)];
        let mut runs = vec![(0..20).find_map(|_| form.values(dice, is_tame, is_unit.then_some(1)))?];
        while runs.len() < RUNS {
            let first = runs[0];
            let other = form.values(dice, is_tame, (!is_passed[2]).then_some(first[2])).unwrap_or(first);
            let mixed = [0, 1, 2].map(|at| if is_passed[at] { other[at] } else { first[at] });
            let is_valid =
                form.run(mixed).is_some_and(|run| !is_tame || run.iter().all(|value| (0..64).contains(value)));
            runs.push(if is_valid { mixed } else { first });
        }
        let mut parameters = Vec::new();
        let [start, end, stride] = [(0, "from"), (1, "to"), (2, "by")].map(|(at, name)| {
            let ty = form.types[at];
            let values = std::array::from_fn(|run| ty.literal(runs[run][at]));
            parameters.extend(is_passed[at].then(|| Parameter { declaration: format!("{} {name}", ty.name), values }));
            if is_passed[at] { name.into() } else { ty.literal(runs[0][at]) }
        });
        let (sign, is_outside) = (if up { "+" } else { "-" }, dice.rarely(2));
        Some(Header {
            kind: if is_tame { "header" } else { "header near a limit" },
            parameters,
            declaration: if is_outside { format!("{} i = 7;", index.name) } else { String::new() },
            init: format!("{} i = {start}", if is_outside { "" } else { index.name }).trim().into(),
            test: format!("i {comparison} {end}"),
            step: match is_unit {
                true => format!("i{sign}{sign}"),
                false if dice.rarely(4) => format!("i = i {sign} {stride}"),
                false => format!("i {sign}= {stride}"),
            },
            number: if is_tame { "i" } else { "(int)((unsigned)i % 64u)" }.into(),
            is_tame,
            after: if is_outside && dice.rarely(4) { "see(i);".into() } else { String::new() },
        })
    }

    pub fn new(dice: &mut Dice) -> Header {
        let text = String::from;
        match dice.number(0..20) {
            0 => Header {
                kind: "pointer as index",
                declaration: text("const int *at;"),
                init: text("at = numbers"),
                test: format!("at {} numbers + {}", dice.pick(&["<", "!="]), dice.pick(&[0, 5, 64])),
                step: text("at++"),
                number: text("(at - numbers)"),
                ..Header::simplest()
            },
            1..4 => Header::simplest(),
            roll => std::iter::repeat_with(|| Header::counted(dice, roll > 6)).flatten().next().unwrap(),
        }
    }
}
