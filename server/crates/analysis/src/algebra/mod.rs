//! Integer polynomials, and whether a set of them can all be non-negative at once.

mod omega;
mod polynomial;

pub(crate) use omega::{Answer, feasible, is_infeasible};
pub(crate) use polynomial::{Atom, Poly, gcd};
