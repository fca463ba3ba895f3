//! Describes each transaction: its extent, what it reads and writes, and what it calls.
//!
//! The JSON output lists these, and the editor shows one on hover.

use std::fmt::Write;

use parlens_syntax::Intrinsic;
use parlens_syntax::ir::ExprKind;

use super::request::Request;
use super::sizing::Sizing;
use crate::facts::identity::Naming;
use crate::place::Location;
use crate::rewrite::fix::Titled;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::catalogue::Transactions;
use crate::transactions::frame::Mover;
use crate::transactions::sizer::Sizer;
use parlens_syntax::control::Barrier;

/// How many names of one kind a description lists.
const LISTED: usize = 12;

#[derive(Clone, Debug)]
pub struct TransactionFinding<F = Proposal> {
    pub begin: Location,
    /// In the order of their places. Empty if no path ends it.
    pub ends: Vec<Location>,
    pub function: String,
    pub read_only: bool,
    /// The places under a shared barrier, with the callee that holds the barrier.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The functions that can run in it, nearest first.
    pub calls: Vec<String>,
    /// Its measured size and where that could go, if the profile is of this code.
    pub sizing: Option<Sizing<F>>,
}

impl<F: Titled> TransactionFinding<F> {
    /// The line of its last end, or of its begin if it has none.
    pub fn end_line(&self) -> u32 {
        self.ends.last().unwrap_or(&self.begin).start().line
    }

    /// Its description, in Markdown.
    pub fn describe(&self) -> String {
        let kind = if self.read_only { "Read-only transaction" } else { "Transaction" };
        let line = self.begin.start().line;
        let mut text = match self.ends.len() {
            0 => format!("**{kind}** in `{}`, from line {line}, never ended\n", self.function),
            _ => format!("**{kind}** in `{}`, lines {line} to {}\n", self.function, self.end_line()),
        };
        for (title, names) in [("Reads", &self.reads), ("Writes", &self.writes), ("Calls", &self.calls)] {
            let listed = if names.is_empty() { "nothing".into() } else { names[..names.len().min(LISTED)].join(", ") };
            _ = write!(text, "\n- {title}: {listed}");
            if names.len() > LISTED {
                _ = write!(text, " and {} more", names.len() - LISTED);
            }
        }
        text + &self.sizing.as_ref().map(Sizing::describe).unwrap_or_default()
    }
}

impl<'a> Transactions<'_, 'a> {
    /// The transactions of the wanted files, in the order of their places.
    pub fn findings(&self, naming: &Naming, request: &Request, sizer: Option<&dyn Sizer>) -> Vec<TransactionFinding> {
        let (wanted, mut mover) = (request.wanted, Mover::new(self));
        for (profile, body) in
            request.profile.iter().flat_map(|profile| self.users.iter().map(move |body| (profile, body)))
        {
            for (of, key) in naming.loops(body.id).into_iter().zip(naming.keys(body.id)) {
                let record = profile.loops.iter().find(|own| own.key == key && own.executions > 0);
                mover.trips.extend(
                    record.map(|own| ((body.id, of.found.tokens.start), own.iterations as f64 / own.executions as f64)),
                );
            }
        }
        let sized = |of| {
            Some(TransactionFinding { sizing: Sizing::of(&mover, naming, of, request, sizer), ..self.finding(of)? })
        };
        let is_wanted = |of: &Transaction| of.begin().is_some_and(|call| wanted(&of.body.location(call).file.path));
        let mut found: Vec<_> = self.all().filter(is_wanted).filter_map(sized).collect();
        let place = |one: &TransactionFinding| (one.begin.file.path.clone(), one.begin.bytes.start);
        found.sort_by_key(place);
        // A move that is legal in one unit need not be in another that reads the same header.
        found.dedup_by(|later, first| {
            let is_repeat = place(later) == place(first);
            if let Some(sizing) = first.sizing.as_mut().filter(|_| is_repeat) {
                (sizing.moves, sizing.risky_split) = (Vec::new(), None);
                sizing.obstacle = Some("it is compiled more than once".into());
            }
            is_repeat
        });
        found
    }

    fn finding(&self, of: Transaction<'_, 'a>) -> Option<TransactionFinding> {
        let begin = of.begin()?;
        let (mut reads, mut writes, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        let mut sites = self
            .sites(of, &|site| site.body.step(site.at).access().is_none_or(|access| access.barrier == Barrier::Shared));
        sites.sort_by_key(|site| site.chain.len());
        for site in sites {
            let (unit, callee) = (site.body.unit, site.body.function.name);
            let (names, name): (&mut Vec<String>, _) = match (site.body.step(site.at).access(), &site.expr.kind) {
                (Some(access), _) => {
                    let within = if site.chain.is_empty() { String::new() } else { format!(" (in `{callee}`)") };
                    let name = format!("`{}`{within}", unit.text(access.place.tokens));
                    (if access.write { &mut writes } else { &mut reads }, name)
                }
                (_, ExprKind::Call { callee, .. }) => (&mut calls, format!("`{}`", unit.text(callee.tokens))),
                _ => continue,
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let ends = of.region.ends.iter().filter_map(|&at| of.body.step(at).call());
        let mut ends: Vec<Location> = ends.map(|call| of.body.location(call)).collect();
        ends.sort_by_key(|end| end.bytes.start);
        Some(TransactionFinding {
            begin: of.body.location(begin),
            ends,
            function: of.body.function.name.to_string(),
            read_only: of.body.step(of.region.begin).intrinsic() == Some(Intrinsic::BeginReadOnly),
            reads,
            writes,
            calls,
            sizing: None,
        })
    }
}
