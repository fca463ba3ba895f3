//! Random choices, and random expressions that have no undefined behaviour.
//!
//! The one exception is a signed shift to the left, which both compilers define.
//! In all generated text `@` stands for a number from 0 to 63 that follows the loop's index, and `$`
//! for a suffix that makes a name unique.

pub const INTEGERS: [&str; 11] = [
    "int",
    "int",
    "long",
    "unsigned",
    "unsigned long",
    "short",
    "unsigned short",
    "char",
    "signed char",
    "unsigned char",
    "long long",
];
pub const REALS: [&str; 5] = ["double", "double", "float", "real", "long double"];

pub struct Dice(pub fastrand::Rng);

impl Dice {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    /// True once in so many times.
    pub fn rarely(&mut self, times: u32) -> bool {
        self.0.u32(..times) == 0
    }

    pub fn number(&mut self, range: std::ops::Range<i32>) -> i32 {
        self.0.i32(range)
    }

    pub fn arithmetic_type(&mut self) -> &'static str {
        if self.rarely(3) { self.pick(&REALS) } else { self.pick(&INTEGERS) }
    }

    /// An `int` of less than 256 times 2 to the `depth` in magnitude.
    pub fn small(&mut self, depth: u32) -> String {
        if depth == 0 {
            let constant = self.number(1..9).to_string();
            let leaves = [
                "(int)@",
                "numbers[@]",
                "letters[@]",
                "shuffled[@]",
                "fields[@].signed_part",
                "(fields[@].low - 4)",
                &constant,
            ];
            return self.pick(&leaves).into();
        }
        let (a, b) = (self.small(depth - 1), self.small(depth - 1));
        match self.number(0..12) {
            0 => format!("({a} + {b})"),
            1 => format!("({a} - {b})"),
            2 => format!("({a} * {b} % 97)"),
            3 => format!("({} ? {a} : {b})", self.condition()),
            4 => format!("({a} / {})", self.number(2..6)),
            5 => format!("abs({a})"),
            6 => format!("TWICE({a})"),
            7 => format!("halved({a})"),
            8 => format!("({})({})", self.pick(&["char", "signed char", "unsigned char", "_Bool"]), self.bits()),
            9 => format!("(int)({a} * 0.75)"),
            _ => a,
        }
    }

    /// An unsigned value that may well wrap.
    pub fn bits(&mut self) -> String {
        let ty = self.pick(&["unsigned", "unsigned long"]);
        let constant =
            self.pick(&["1u", "3u", "40503u", "0x10000000u", "0x9E3779B9u", "0xFFFFFFFFu", "0x4000000000000000ul"]);
        let other = self.pick(&["0u", "5u", "0xFFFFFFF0u", "-9ul"]);
        format!(
            "({ty})(({ty})@ {} {constant} {} {other})",
            self.pick(&["*", "*", "+", "-", "^"]),
            self.pick(&["+", "-"])
        )
    }

    pub fn condition(&mut self) -> String {
        let limit = self.number(2..60);
        match self.number(0..8) {
            0 => format!("@ < {limit}"),
            1 => format!("@ % {} == 1", limit % 5 + 2),
            2 => format!("(unsigned)@ - {limit}u < 20u"),
            3 => format!("fields[@].low - 4 < {}", limit % 3),
            4 => format!("reals[@] > {}", limit - 20),
            5 => "numbers[@] > 999".into(),
            6 => format!("{} > 0x7FFFFFFFu", self.bits()),
            _ => format!("numbers[@] > {}", limit - 20),
        }
    }

    /// `statement`, perhaps under a condition.
    pub fn perhaps(&mut self, statement: String) -> String {
        if self.rarely(3) { format!("if ({}) {statement}", self.condition()) } else { statement }
    }

    /// A subscript from 0 to 255, which iterations may or may not share.
    pub fn subscript(&mut self) -> String {
        let (shift, ty) = (self.number(0..4), self.pick(&INTEGERS));
        match self.number(0..26) {
            0 => format!("@ + {shift}"),
            1 => format!("2 * @ + {shift}"),
            2 => "63 - @".into(),
            3 => format!("@ / {}", shift + 1),
            4 => format!("({ty})@ + 64"),
            5 => format!("(unsigned char)(@ * {})", self.pick(&[1, 3, 4, 8, 16])),
            6 => format!("(unsigned){} >> 24", self.bits()),
            7 => format!("(unsigned)((unsigned)@ << {}) >> 24", 24 + shift),
            8 => format!("{} % {}", self.bits(), self.pick(&[256, 255, 64, 48])),
            9 => "shuffled[@]".into(),
            10 => "@ + LAG".into(),
            11 => "@ + 4 - sizeof(enum colour)".into(),
            12 => "@ + ((char)200 > 0)".into(),
            13 => "@ + ('\\xC8' > 0)".into(),
            14 => format!("(unsigned)@ + 0xFFFFFFFFu + {}u", shift + 1),
            15 => format!("(int)((long)@ * {}) + 9", self.pick(&["0x100000000", "0x100000001"])),
            16 => format!("((int)@ << {0} >> {0}) + 64", self.pick(&[1, 24, 27])),
            _ => "@".into(),
        }
    }
}
