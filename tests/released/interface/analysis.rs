//! Every public item of the released `parlens-analysis`.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parlens_analysis::identity::{LoopRef, Naming};
use parlens_analysis::rules::Rule;
use parlens_analysis::{
    Anchor, DependenceGraph, Diagnostic, Edge, Edit, Features, Findings, Fix, FunctionId, Jump, Location, LoopFinding,
    Member, Memory, Models, Move, Observation, Operand, Outline, Patch, Patience, Program, Prospect, Refactoring,
    Related, Request, Score, Scorer, Severity, Sizer, Sizing, Target, TransactionFinding, UnitId, Variant, Verdict,
    Watch,
};
use parlens_profile::{
    DependenceKind, GraphMeasures, LoopKey, LoopRecord, LoopTiming, Profile, Site, SizeInputs, TransactionRecord,
};
use parlens_syntax::ir::{Expr, Function, Loop, Stmt, VariableId};
use parlens_syntax::{Node, Position, SourceFile, TokenRange, Unit};
use ustr::Ustr;

use super::{Own, any};

fn loop_ref() {
    literal!(LoopRef { function: FunctionId, found: &Loop, stmt: &Stmt });
    implements!(LoopRef: Send + Sync + Copy);
}

fn naming() {
    fields!(Naming { program: &Program });
    let _: Naming = Naming::new(any::<&Program>(), any::<&Path>());
    let _: Vec<LoopRef> = Naming::loops(any::<&Naming>(), any::<FunctionId>());
    let _: PathBuf = Naming::relative(any::<&Naming>(), any::<&Path>());
    let _: PathBuf = Naming::file(any::<&Naming>(), any::<FunctionId>());
    let _: Vec<LoopKey> = Naming::keys(any::<&Naming>(), any::<FunctionId>());
    let _: Site = Naming::site(any::<&Naming>(), any::<LoopRef>(), any::<Anchor>());
    let _: String = Naming::variable(any::<&Naming>(), any::<Anchor>());
}

fn rule() {
    fields!(Rule { code: &'static str, severity: Severity });
    implements!(Rule: Send + Sync);
    let _: Option<&'static Rule> = Rule::named(any::<&str>());
    let _: String = Rule::page(any::<&Rule>());
}

fn diagnostic() {
    literal!(Diagnostic { code: &'static str, severity: Severity, location: Location, message: String, related: Vec<Related>, fixes: Vec<Fix>, recommended: bool, share: f64 });
    implements!(Diagnostic: Send + Sync + Clone + Debug);
}

fn edit() {
    literal!(Edit { location: Location, text: Vec<u8> });
    implements!(Edit: Send + Sync + Clone + Debug);
}

fn fix() {
    literal!(Fix { title: String, edits: Vec<Edit> });
    implements!(Fix: Send + Sync + Clone + Debug);
}

fn location() {
    literal!(Location { file: Arc<SourceFile>, bytes: Range<usize> });
    implements!(Location: Send + Sync + Clone + Debug);
    let _: Location = Location::of(any::<&Unit>(), any::<TokenRange>());
    let _: Position = Location::start(any::<&Location>());
    let _: Position = Location::end(any::<&Location>());
}

fn related() {
    literal!(Related { location: Location, message: String });
    implements!(Related: Send + Sync + Clone + Debug);
}

fn severity() {
    match any::<Severity>() {
        Severity::Hint | Severity::Info | Severity::Warning | Severity::Error => {}
    }
    implements!(Severity: Send + Sync + Copy + Debug + Ord);
    let _: [Severity; 4] = Severity::ALL;
    let _: &'static str = Severity::name(any::<Severity>());
}

fn features() {
    literal!(Features { 0: [f64; 42] });
    implements!(Features: Send + Sync + Clone + Debug + PartialEq);
    let _: Option<usize> = Features::position(any::<&str>());
    let _: f64 = Features::named(any::<&Features>(), any::<&str>());
    let _: String = Features::describe(any::<&Features>(), any::<usize>());
}

fn score() {
    literal!(Score { probability: f64, worthwhile: bool, weights: Vec<(usize, f64)> });
    implements!(Score: Send + Sync + Clone + Debug + PartialEq);
}

impl Scorer for Own {
    fn score(&self, _: &Features) -> Score {
        any()
    }
}

fn findings() {
    literal!(Findings { loops: Vec<LoopFinding>, transactions: Vec<TransactionFinding>, refactorings: Vec<Refactoring>, diagnostics: Vec<Diagnostic> });
    implements!(Findings: Send + Sync + Default);
}

fn loop_finding() {
    fields!(LoopFinding { location: Location, function: String, verdict: Verdict, reason: String, related: Vec<Related>, pragma: Option<String>, fix: Option<Fix>, recommended: bool, already_parallel: bool, score: Option<f64>, score_reasons: Vec<(String, bool)>, worthwhile: bool, features: Option<Features>, measured: Option<LoopRecord>, prospect: Option<Prospect>, timing: Option<LoopTiming>, end_line: u32 });
    implements!(LoopFinding: Send + Sync + Clone + Debug);
    let _: bool = LoopFinding::encloses(any::<&LoopFinding>(), any::<&LoopFinding>());
    let _: f64 = LoopFinding::share(any::<&LoopFinding>());
}

fn models() {
    fields!(Models { loops: Option<&dyn Scorer>, transactions: Option<&dyn Sizer> });
    implements!(Models: Copy + Default);
}

fn request() {
    literal!(Request { root: &Path, profile: Option<&Profile>, timings: &[LoopTiming], wanted: &dyn Fn(&Path) -> bool, all: bool });
}

fn anchor() {
    literal!(Anchor { function: FunctionId, token: u32 });
    implements!(Anchor: Send + Sync + Copy + Debug + Hash + Ord);
}

fn dependence_graph() {
    let _: DependenceGraph = DependenceGraph::new(any::<&Program>(), any::<std::vec::IntoIter<Edge>>());
    let _: GraphMeasures =
        DependenceGraph::measure(any::<&mut DependenceGraph>(), any::<LoopRef>(), any::<&Observation>());
}

fn edge() {
    literal!(Edge { kind: DependenceKind, earlier: Anchor, later: Anchor });
    implements!(Edge: Send + Sync + Copy + Eq + Hash);
}

fn jump() {
    literal!(Jump { stmt: &Stmt, enters: bool });
    implements!(Jump: Send + Sync);
}

fn observation() {
    literal!(Observation { record: &LoopRecord, carried: Vec<(Edge, u64)>, operations_of: &dyn Fn(u32) -> u64 });
}

fn operand() {
    literal!(Operand { variable: VariableId, by_value: bool });
    implements!(Operand: Send + Sync + Copy + Eq);
}

fn verdict() {
    match any::<Verdict>() {
        Verdict::Proven | Verdict::Observed | Verdict::Unknown | Verdict::Blocked => {}
    }
    implements!(Verdict: Send + Sync + Copy + Debug + Ord);
    let _: [Verdict; 4] = Verdict::ALL;
    let _: &'static str = Verdict::name(any::<Verdict>());
}

fn watch() {
    literal!(Watch { settled_by: Vec<DependenceKind>, meetings: bool, pairs: Vec<(usize, usize)>, pair_names: BTreeSet<(String, String)> });
    implements!(Watch: Send + Sync + Clone + Debug + Default);
}

fn memory() {
    fields!(Memory { postponed: Vec<Location>, judged: usize });
    implements!(Memory: Send + Sync + Default);
}

fn patch() {
    implements!(Patch: Send + Sync + Default);
    let _: bool = Patch::add(any::<&mut Patch>(), any::<&Fix>());
    let _: bool = Patch::is_empty(any::<&Patch>());
    let _: Vec<&Edit> = Patch::edits(any::<&Patch>());
    let _: Vec<(&SourceFile, Vec<u8>)> = Patch::files(any::<&Patch>());
}

fn function_id() {
    literal!(FunctionId { unit: UnitId, index: usize });
    implements!(FunctionId: Send + Sync + Copy + Debug + Hash + Ord);
}

fn member() {
    literal!(Member { unit: Arc<Unit>, linked_as: Option<String> });
    implements!(Member: Send + Sync + Clone);
}

fn program() {
    let _: Program = Program::new(any::<&[Member]>());
    let _: &dyn Iterator<Item = UnitId> = &Program::units(any::<&Program>());
    let _: &Unit = Program::unit(any::<&Program>(), any::<UnitId>());
    let _: &dyn Iterator<Item = FunctionId> = &Program::functions_of(any::<&Program>(), any::<UnitId>());
    let _: Vec<FunctionId> = Program::functions(any::<&Program>());
    let _: &Function = Program::function(any::<&Program>(), any::<FunctionId>());
    let _: Vec<Ustr> = Program::missing_functions(any::<&Program>());
}

fn unit_id() {
    literal!(UnitId { 0: usize });
    implements!(UnitId: Send + Sync + Copy + Debug + Hash + Ord);
}

fn prospect() {
    fields!(Prospect { variants: Vec<Variant>, rounds: bool, clauses: Vec<(String, String)> });
    implements!(Prospect: Send + Sync + Clone + Debug);
    let _: Option<f64> = Prospect::saving(any::<&Prospect>(), any::<u32>());
}

fn variant() {
    literal!(Variant { pragma: String, schedule: String, fix: Fix });
    implements!(Variant: Send + Sync + Clone + Debug);
}

impl Sizer for Own {
    fn target(&self, _: &SizeInputs, _: u32) -> Target {
        any()
    }
}

fn target() {
    literal!(Target { size: f64, model: String, advice: Option<String> });
    implements!(Target: Send + Sync + Clone + Debug + PartialEq);
}

fn a_move() {
    literal!(Move { fix: Fix, factor: f64, extent: Location });
    implements!(Move: Send + Sync + Clone + Debug);
}

fn outline() {
    literal!(Outline { transactions: Vec<(LoopKey, Location, Vec<LoopKey>)>, barriers: Vec<(LoopKey, Vec<(u32, Location, bool)>)> });
    implements!(Outline: Send + Sync + Default);
    let _: Outline = Outline::of(any::<&Naming>());
}

fn refactoring() {
    literal!(Refactoring { location: Location, title: String, outcome: Result<Fix, String> });
    implements!(Refactoring: Send + Sync + Clone + Debug);
}

fn sizing() {
    literal!(Sizing { record: TransactionRecord, target: Option<Target>, moves: Vec<Move>, obstacle: Option<String>, risky_split: Option<Fix>, timing: Option<LoopTiming> });
    implements!(Sizing: Send + Sync + Clone + Debug);
    let _: Option<&Move> = Sizing::kept(any::<&Sizing>());
    let _: bool = Sizing::is_far(any::<&Sizing>());
}

fn transaction_finding() {
    literal!(TransactionFinding { begin: Location, ends: Vec<Location>, function: String, read_only: bool, reads: Vec<String>, writes: Vec<String>, calls: Vec<String>, sizing: Option<Sizing> });
    implements!(TransactionFinding: Send + Sync + Clone + Debug);
    let _: u32 = TransactionFinding::end_line(any::<&TransactionFinding>());
    let _: String = TransactionFinding::describe(any::<&TransactionFinding>());
}

fn functions_and_constants() {
    let _: bool = parlens_analysis::cost::is_pure_call(any::<&Expr>());
    let _: u64 = parlens_analysis::cost::straight_operations(any::<Node>());
    let _: u64 = parlens_analysis::cost::iteration_operations(any::<&Loop>());
    let _: Vec<(&Stmt, &Loop)> = parlens_analysis::identity::loops_in(any::<&Function>());
    let _: u64 = parlens_analysis::identity::shape(any::<&Unit>(), any::<&Function>());
    let _: &&[Rule] = &parlens_analysis::rules::RULES;
    let _: &[(&str, &str); 42] = &parlens_analysis::FEATURES;
    let _: &usize = &parlens_analysis::PAPER_FEATURES;
    let _: Score = Scorer::score(any::<&dyn Scorer>(), any::<&Features>());
    let _: Findings = parlens_analysis::analyse(any::<&Program>(), any::<&Request>());
    let _: Findings = parlens_analysis::analyse_again(
        any::<&Program>(),
        any::<&Request>(),
        any::<Models>(),
        any::<&mut Memory>(),
        any::<Patience>(),
    );
    let _: Findings = parlens_analysis::analyse_with(any::<&Program>(), any::<&Request>(), any::<Models>());
    let _: Vec<Jump> = parlens_analysis::jumps(any::<&Loop>(), any::<&Stmt>());
    let _: Vec<Operand> = parlens_analysis::operands(any::<&Unit>(), any::<&Stmt>());
    let _: Option<Watch> = parlens_analysis::watch(any::<&Program>(), any::<LoopRef>());
    let _: &dyn Fn(&Location) -> bool = any::<parlens_analysis::Patience>();
    let _: bool = parlens_analysis::shares_work(any::<&Unit>(), any::<u32>());
    let _: f64 = parlens_analysis::speed_up(any::<f64>());
    let _: Target = Sizer::target(any::<&dyn Sizer>(), any::<&SizeInputs>(), any::<u32>());
}
