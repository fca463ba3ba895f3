//! Transformations that are wrong on purpose.

use std::path::Path;

use super::Gate;
use super::checked::{Checked, Rejection};
use crate::facts::program::Program;
use crate::facts::shape::items;
use crate::place::Location;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::{Goal, Proposal};
use crate::sample::{self, Headers};
use crate::transform::Transformation;
use crate::transform::plan::{Effort, judge};
use crate::transform::transformation::Remedy;
use crate::verdict::case::Case;
use crate::verdict::clause::Clause;
use crate::verdict::evidence::Profiled;

const RUNNING: &str = "long t;
void f(int n, long *restrict a) {
    for (int i = 0; i < n; i++) {
        t = t * 3 + i;
        a[i] = t + n;
    }
}";

/// What the gate says when the only transformation claims to remove every obstacle, and writes this.
fn outcome(text: &str, write: fn(&Case, &mut Draft) -> Option<()>) -> Result<Checked, Rejection> {
    let wrong =
        Transformation { id: "wrong", source: "", remedy: Some(Remedy { removes: |_, _| true, ..Remedy::new(write) }) };
    sample::with_loop(text, |naming, of| {
        let draft = judge(naming, of, Profiled::Never, &[wrong], Effort::Thorough).rewrite.unwrap();
        let proposal = draft.proposal(naming.program, of, &draft.parallel).unwrap();
        Gate::new(naming.program, Path::new("/"), &Headers).admit(&[&proposal]).remove(0)
    })
}

fn before(draft: &mut Draft, line: &str) -> Option<()> {
    draft.steps.push("go wrong".into());
    draft.before.push(line.into());
    Some(())
}

#[test]
fn a_race_that_is_left_in_is_rejected() {
    let why = outcome(RUNNING, |_, draft| before(draft, ";")).unwrap_err();
    assert!(matches!(&why, Rejection::Unsafe(why) if why.contains("read after write on `t`")), "{why}");
}

#[test]
fn a_missing_clause_and_a_wrong_one_are_rejected() {
    let text = "int puts(const char *); void f(int n, long *a, long s) { for (int i = 0; i < n; i++) { s += a[i]; puts(\"\"); } *a = s; }";
    fn without_output(case: &Case, draft: &mut Draft) -> Option<()> {
        draft.edits.push(edit::replace(case.unit(), items(&case.of.found.body)[1].tokens, "")?);
        before(draft, ";")
    }
    assert!(outcome(text, without_output).is_ok());
    let forgets = outcome(text, |case, draft| without_output(case, draft).map(|()| draft.parallel.shares.clear()));
    let privatises = outcome(text, |case, draft| {
        without_output(case, draft).map(|()| draft.parallel.shares[0].clause = Clause::Private)
    });
    for why in [forgets, privatises] {
        assert_eq!(why.unwrap_err().to_string(), "after the edit `s` does not have the clause that it needs");
    }
}

#[test]
fn a_captured_name_is_rejected() {
    assert_eq!(outcome(RUNNING, |_, draft| before(draft, "long t = 0;")).unwrap_err(), Rejection::Captured("t".into()));
}

#[test]
fn broken_syntax_is_rejected() {
    assert_eq!(outcome(RUNNING, |_, draft| before(draft, "long u = (1;")).unwrap_err(), Rejection::Unreadable);
    assert_eq!(outcome(RUNNING, |_, draft| before(draft, "long u = nowhere;")).unwrap_err(), Rejection::Unreadable);
    assert_eq!(outcome(RUNNING, |_, draft| before(draft, "long u; long u;")).unwrap_err(), Rejection::Unreadable);
}

#[test]
fn of_edits_that_are_checked_together_only_the_wrong_ones_are_rejected() {
    let members = sample::members(
        "#include <tm.h>\nlong x;\nvoid f(void) { TM_BEGIN(); x = 1; TM_END(); }\nvoid g(void) { x = 2; }\n",
    );
    let (program, file) = (Program::new(&members), &members[0].unit.files[0]);
    let change = |old: &str, new: &str| {
        let start = String::from_utf8_lossy(&file.text).find(old).unwrap();
        let location = Location { file: file.clone(), bytes: start..start + old.len() };
        let edits = vec![Edit { location: location.clone(), text: new.into() }];
        Proposal::new("wrong", "", edits).unwrap().with(Goal::Mends("tx-plain-access", location))
    };
    let all = [
        change("x = 2", "x = 3"),
        change("TM_END();", ""),
        change("x = 1", "x = 4"),
        change("x = 1", "TM_SHARED_WRITE(x, 1)"),
    ];
    let outcomes = Gate::new(&program, Path::new("/"), &Headers).admit(&Vec::from_iter(&all));
    let expected = [None, Some(Rejection::NewFault("tx-unbalanced")), Some(Rejection::Unmended), None];
    assert_eq!(Vec::from_iter(outcomes.into_iter().map(Result::err)), expected);
}
