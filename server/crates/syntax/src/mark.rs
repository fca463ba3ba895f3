//! Why another build of the same project may read some text otherwise, and how a token carries that.

/// What decides how some text is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variance {
    OpenMp,
    Compiler,
    /// A macro that a header which was not found may define.
    MissingHeader,
}

/// A token's variance, or that of skipped text just before it. Tokens are many, so it takes one byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark(u8);

const VARIANCES: [Variance; 3] = [Variance::OpenMp, Variance::Compiler, Variance::MissingHeader];

impl Mark {
    pub(crate) fn own(variance: Option<Variance>) -> Mark {
        Mark(variance.map_or(0, |variance| variance as u8 + 1))
    }

    pub(crate) fn or(self, other: Mark) -> Mark {
        if self.0 == 0 { other } else { self }
    }

    pub(crate) fn after(self, skipped: Option<Variance>) -> Mark {
        Mark(self.0 | Mark::own(skipped).0 << 2)
    }

    pub(crate) fn variance(self) -> Option<Variance> {
        VARIANCES.get(usize::from(self.0 & 3).checked_sub(1)?).copied()
    }

    pub(crate) fn variance_before(self) -> Option<Variance> {
        VARIANCES.get(usize::from(self.0 >> 2).checked_sub(1)?).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_keeps_both_of_its_variances_apart() {
        let all = || VARIANCES.map(Some).into_iter().chain([None]);
        for (own, before) in all().flat_map(|own| all().map(move |before| (own, before))) {
            let mark = Mark::own(own).after(before);
            assert_eq!((mark.variance(), mark.variance_before()), (own, before));
        }
    }
}
