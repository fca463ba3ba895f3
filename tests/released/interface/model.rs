//! Every public item of the released `parlens-model`.

use std::fmt::Debug;
use std::path::Path;

use parlens_analysis::{Features, Findings, Program, Scorer, Sizer};
use parlens_model::Figure;
use parlens_model::loops::{Evaluation, LoopModel, Row, Table};
use parlens_model::transactions::{Published, SizeModel, Sweep, Sweeps, Workload};
use parlens_profile::SizeInputs;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::any;

fn loop_model() {
    implements!(LoopModel: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Scorer);
    let _: anyhow::Result<&'static LoopModel> = LoopModel::bundled();
    let _: anyhow::Result<(LoopModel, f64)> =
        LoopModel::train(any::<&[&Row]>(), any::<u64>()).map(|own| (own.model, own.f1));
    let _: anyhow::Result<Vec<u8>> = LoopModel::encode(any::<&LoopModel>());
    let _: anyhow::Result<LoopModel> = LoopModel::decode(any::<&[u8]>());
    let _: String = LoopModel::describe(any::<&LoopModel>());
}

fn row() {
    literal!(Row {
        program: String,
        family: String,
        file: String,
        function: String,
        line: u32,
        text_hash: String,
        has_pragma: bool,
        features: Features
    });
    implements!(Row: Send + Sync + Clone + Debug + PartialEq);
}

fn table() {
    literal!(Table { rows: Vec<Row> });
    implements!(Table: Send + Sync + Clone + Debug + Default + PartialEq);
    let _: anyhow::Result<Table> = Table::bundled();
    let _: anyhow::Result<Table> = Table::decode(any::<&[u8]>());
    let _: anyhow::Result<Vec<u8>> = Table::encode(any::<&Table>());
    let () = Table::add(any::<&mut Table>(), any::<Vec<Row>>());
    let _: anyhow::Result<()> = Table::ensure_programs(any::<&Table>(), any::<&[String]>());
    let _: Vec<&str> = Table::programs(any::<&Table>());
}

fn evaluation() {
    literal!(Evaluation { summary: String, files: Vec<Figure> });
    implements!(Evaluation: Send + Sync);
}

fn size_model() {
    implements!(SizeModel: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Sizer);
    let _: anyhow::Result<SizeModel> = SizeModel::train(any::<&Sweeps>());
    let _: anyhow::Result<&'static SizeModel> = SizeModel::bundled();
    let _: anyhow::Result<Vec<u8>> = SizeModel::encode(any::<&SizeModel>());
    let _: anyhow::Result<SizeModel> = SizeModel::decode(any::<&[u8]>());
}

fn published() {
    implements!(Published: Send + Sync + Clone + Sizer);
    let _: [&str; 3] = Published::NAMES;
    let _: anyhow::Result<Option<Published>> = Published::named(any::<&str>());
}

fn sweep() {
    literal!(Sweep { workload: Workload, threads: u32, batch: u32, inputs: SizeInputs, times: Vec<f64> });
    implements!(Sweep: Send + Sync + Clone + Debug + PartialEq);
}

fn sweeps() {
    literal!(Sweeps { 0: Vec<Sweep> });
    implements!(Sweeps: Send + Sync + Default);
    let _: anyhow::Result<Sweeps> = Sweeps::bundled();
    let _: anyhow::Result<Vec<u8>> = Sweeps::encode(any::<&Sweeps>());
    let _: anyhow::Result<Sweeps> = Sweeps::decode(any::<&[u8]>());
}

fn workload() {
    implements!(Workload: Send + Sync + Copy + Debug + Ord);
    let _: Vec<Workload> = Workload::generate(any::<usize>(), any::<u64>());
    let _: Vec<String> = Workload::arguments(any::<&Workload>(), any::<u32>(), any::<u32>(), any::<&[u32]>());
}

fn figure() {
    literal!(Figure { name: String, text: String });
    implements!(Figure: Send + Sync);
}

fn functions_and_constants() {
    let _: Vec<Row> =
        parlens_model::loops::collect(any::<&Program>(), any::<&Path>(), any::<&Findings>(), any::<[&str; 2]>());
    let _: anyhow::Result<Evaluation> =
        parlens_model::loops::held_out(any::<&Table>(), any::<&[Vec<String>]>(), any::<u64>());
    let _: anyhow::Result<Evaluation> = parlens_model::loops::paper(any::<&Table>(), any::<&[String]>(), any::<u64>());
    let _: anyhow::Result<Evaluation> = parlens_model::transactions::evaluate(any::<&Sweeps>(), any::<u64>());
    let _: &[u32; 10] = &parlens_model::transactions::BATCHES;
    let _: &&str = &parlens_model::transactions::WORKLOAD_C;
}
