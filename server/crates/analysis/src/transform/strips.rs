//! Runs a strip of a safe loop's iterations side by side, with the loops of its body moved outside them.
//!
//! That is distribution, interchange and tiling in one step. A walk down columns becomes one along rows, in vectors, and
//! sums that each wait for their last term come to overlap. Each iteration still does its own work in its own order, so the
//! result is exact. Two nested safe loops make tiles. Only `parlens tune` chooses it, with or without threads.
//!
//! The inner loops that move must be the same in every iteration. A variable that is used across them becomes an array, of
//! at most 64 KiB of the stack in all. Where pointers are tested for overlap, a strip is one iteration wide if they do.
//!
//! ## Before
//!
//! ```c
//! void means(int n, int m, const double *restrict a, double *restrict mean) {
//!     for (int j = 0; j < m; j++) {
//!         double sum = 0;
//!         for (int i = 0; i < n; i++)
//!             sum += a[i * m + j];
//!         mean[j] = sum / n;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void means(int n, int m, const double *restrict a, double *restrict mean) {
//!     {
//!         /* A strip of iterations runs side by side, so that memory is read along its rows. */
//!         long j_first;
//!         #pragma omp parallel for
//!         for (j_first = 0; j_first < m; j_first += 512) {
//!             const long j_end = m - j_first > 512 ? j_first + 512 : m;
//!             double sum_of[512];
//!             #pragma omp simd
//!             for (int j = j_first; j < j_end; j++) {
//!                 double sum = 0;
//!                 sum_of[j - j_first] = sum;
//!             }
//!             for (int i = 0; i < n; i++) {
//!                 #pragma omp simd
//!                 for (int j = j_first; j < j_end; j++) {
//!                     double sum = sum_of[j - j_first];
//!                     sum += a[i * m + j];
//!                     sum_of[j - j_first] = sum;
//!                 }
//!             }
//!             #pragma omp simd
//!             for (int j = j_first; j < j_end; j++) {
//!                 double sum = sum_of[j - j_first];
//!                 mean[j] = sum / n;
//!             }
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void sums(int m, const double *restrict a, double *restrict sum) {
//!     for (int j = 0; j < m; j++)
//!         for (int i = 0; i < j; i++) /* another length in each iteration */
//!             sum[j] += a[i * m + j];
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, TokenRange, Unit};

use super::transformation::Transformation;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::library::listed;
use crate::facts::program::Program;
use crate::facts::shape::mentions;
use crate::facts::walks::{self, Section};
use crate::rewrite::c_text::operand_text;
use crate::rewrite::declarator::Declarator;
use crate::rewrite::draft::Draft;
use crate::rewrite::frame::{self, Part};
use crate::rewrite::lanes::{self, Strip};
use crate::verdict::claim::Claim;
use crate::verdict::clause::{Clause, Parallelisation, Share};

pub(crate) use crate::facts::walks::Aim;

pub(crate) const IT: Transformation = Transformation { id: "strips", source: include_str!("strips.rs"), remedy: None };

/// The iterations of a strip whose work is to overlap, and the most of one that walks along a row.
const NARROW: u64 = 8;
const WIDE: u64 = 512;
/// A loop on threads is cut into at least so many strips, unless they would be narrower than this.
const LEAST_STRIPS: f64 = 8.0;
const LEAST_WIDTH: u64 = 32;

/// A safe loop, with its usual number of iterations.
pub(crate) struct Lanes<'s, 'a> {
    pub of: LoopRef<'a>,
    pub parallel: &'s Parallelisation,
    pub trips: f64,
}

pub(super) fn counts_up<'a>(unit: &Unit, of: LoopRef<'a>) -> Option<Header<'a>> {
    let header = Header::of(unit, of.found).ok()?;
    let index = unit.variable(header.index);
    let is_plain = |end: &Expr| {
        (end.constant() >= Some(0)
            || (index.ty.common(&end.ty).kind == index.ty.kind && index.ty.is_unsigned() == end.ty.is_unsigned()))
            && !Node::Expr(end)
                .any_expr(&|part| part.assigned().is_some() || matches!(part.kind, ExprKind::Call { .. }))
    };
    (index.is_register()
        && matches!(index.ty.kind, TypeKind::Int { bytes: 4 | 8, .. })
        && header.step.constant() == Some(1)
        && matches!(header.comparison, BinaryOp::Less | BinaryOp::LessEqual)
        && is_plain(header.start)
        && is_plain(header.bound))
    .then_some(header)
}

/// Whether each iteration needs no more of its own than scalars.
fn has_only_scalars(parallel: &Parallelisation, is_serial: bool) -> bool {
    let suits = |share: &Share| match share.clause {
        Clause::Private => share.bytes == 0,
        Clause::Reduction(..) => !is_serial,
        _ => false,
    };
    parallel.shares.iter().all(suits)
        && parallel.atomics.is_empty()
        && parallel.lazy.is_empty()
        && parallel.conditions.is_empty()
}

/// Whether a loop's text can be cut up and put together in another order.
pub(super) fn is_plain_text(unit: &Unit, tokens: TokenRange) -> bool {
    !unit.slice(tokens).iter().any(|token| listed("typedef static extern enum struct union continue goto", &token.text))
        && frame::is_movable(unit, tokens)
        && unit.macro_in("omp simd private(", tokens.start).is_none()
}

/// The width of a strip that walks along a row, in a loop on threads with so many iterations.
pub(crate) fn wide(trips: f64) -> u64 {
    1 << ((trips / LEAST_STRIPS) as u64).clamp(LEAST_WIDTH, WIDE).ilog2()
}

/// A loop, cut into one over its strips and one within a strip.
pub(super) struct Cut {
    declarations: Vec<String>,
    lines: [String; 2],
    first: String,
    /// The header of the inner one, with its brace.
    pub header: String,
}

impl Cut {
    /// Moves a draft's tests for overlap into a variable, and gives its name.
    pub fn test(unit: &Unit, draft: &mut Draft, parts: &mut Vec<Part>) -> Option<String> {
        let tests = Some(std::mem::take(&mut draft.parallel.tests_overlap)).filter(|tests| !tests.is_empty())?;
        let apart = draft.name(unit, "apart");
        parts.push(Part::New(format!("const int {apart} = {};", tests.join(" && "))));
        draft.parallel.tests_overlap.push(apart.clone());
        Some(apart)
    }

    /// For a loop within `nest`. `fallback` is a test, and the width if that fails.
    pub fn of(
        program: &Program,
        nest: LoopRef,
        header: Header,
        width: u64,
        fallback: Option<(&str, &str)>,
        draft: &mut Draft,
    ) -> Option<Cut> {
        let (unit, function) = (program.unit(nest.function.unit), program.function(nest.function));
        let index = unit.variable(header.index);
        // A `long` does not overflow where a narrower index would in its last step.
        let declarator = if index.ty.size(&[]) == Some(8) {
            Declarator::of(unit, function, header.index)?
        } else {
            Declarator::of_number(&Type::int(8, true))?
        };
        let [first, end, size] =
            ["first", "end", "width"].map(|part| draft.name(unit, &format!("{}_{part}", index.name)));
        let step = if fallback.is_some() { size.clone() } else { width.to_string() };
        let chosen = fallback.map(|(test, other)| {
            format!("const {};", declarator.declaring(&format!("{size} = {test} ? {width} : {other}")))
        });
        let (start, bound) = (operand_text(unit, header.start)?, operand_text(unit, header.bound)?);
        let (sign, than, after) =
            if header.comparison == BinaryOp::Less { ("<", ">", "") } else { ("<=", ">=", " + 1") };
        let last = declarator
            .declaring(&format!("{end} = {bound} - {first} {than} {step} ? {first} + {step} : {bound}{after}"));
        let opening = draft.opening(program, nest, header.index)?;
        Some(Cut {
            declarations: chosen.into_iter().chain([declarator.declaring(&first) + ";"]).collect(),
            lines: [
                format!("for ({first} = {start}; {first} {sign} {bound}; {first} += {step}) {{"),
                format!("const {last};"),
            ],
            header: format!("for ({opening} = {first}; {0} < {end}; {0}++) {{", index.name),
            first,
        })
    }

    /// The loop over the strips, up to its body.
    pub fn opening(&self, has_pragma: bool) -> impl Iterator<Item = Part> {
        Part::lines(&self.declarations).chain(has_pragma.then_some(Part::Before)).chain(Part::lines(&self.lines))
    }
}

/// The edit for one safe loop, or for two of which the second is the first one's whole body. `None` if it would not help.
/// A tile is `stretch` times as high as usual, and as much narrower.
pub(crate) fn write(program: &Program, nest: &[Lanes], aim: Aim, is_serial: bool, stretch: u64) -> Option<Draft> {
    let (outer, last) = (nest.first()?, nest.last()?);
    let (unit, function) = (program.unit(outer.of.function.unit), program.function(outer.of.function));
    let headers = nest.iter().map(|own| counts_up(unit, own.of)).collect::<Option<Vec<_>>>()?;
    let indices = Vec::from_iter(headers.iter().map(|header| header.index));
    let sections: Vec<Section> = walks::sections(unit, function, &last.of.found.body, &indices, aim)?;
    let is_rectangle =
        headers[1..].iter().all(|own| [own.start, own.bound].iter().all(|end| !mentions(Node::Expr(end), indices[0])));
    (is_rectangle
        && nest.iter().all(|own| has_only_scalars(own.parallel, is_serial || nest.len() > 1))
        && is_plain_text(unit, outer.of.found.tokens))
    .then_some(())?;

    let parallel = Parallelisation { collapsed: 0, dynamic: None, ..outer.parallel.clone() };
    let mut draft = Draft { parallel, ids: vec![IT.id], is_serial, ..Draft::default() };
    draft.parallel.assumed.extend(nest[1..].iter().flat_map(|own| own.parallel.assumed.clone()));
    let reason = if aim == Aim::Columns { "memory is read along its rows" } else { "their work overlaps" };
    let mut parts = Vec::from_iter(Part::lines([
        "{".to_string(),
        format!("/* A strip of iterations runs side by side, so that {reason}. */"),
    ]));
    let (apart, mut strips) = (Cut::test(unit, &mut draft, &mut parts), Vec::new());
    for (at, (own, &header)) in nest.iter().zip(&headers).enumerate() {
        let width = match aim {
            Aim::Columns if at + 1 == nest.len() && (is_serial || at > 0) => WIDE / nest.len() as u64 / stretch,
            Aim::Columns if at + 1 == nest.len() => wide(own.trips),
            _ => NARROW * stretch,
        };
        let cut = Cut::of(program, outer.of, header, width, apart.as_deref().map(|apart| (apart, "1")), &mut draft)?;
        parts.extend(cut.opening(at == 0));
        strips.push(Strip {
            slot: format!("[{} - {}]", unit.variable(header.index).name, cut.first),
            header: cut.header,
            width,
        });
    }
    let vectors = aim == Aim::Columns && outer.parallel.shares.iter().all(|share| share.clause == Clause::Private);
    parts.extend(lanes::write(program, outer.of, &sections, &strips, vectors, &mut draft)?);
    parts.extend(Part::lines(vec!["}"; nest.len()]).chain([Part::After, Part::New("}".into())]));
    let size = Vec::from_iter(strips.iter().map(|own| own.width.to_string())).join(" by ");
    let form = format!("{} of {size}", if nest.len() > 1 { "tiles" } else { "strips" });
    draft.steps.push(format!("run it in {form}"));
    draft.granted.extend([Claim::Untouched(String::new()), Claim::Countable(Default::default())]);
    Some(Draft {
        frame: parts,
        grain: strips[0].width,
        form: Some(if is_serial { form + ", no threads" } else { form }),
        ..draft
    })
}
