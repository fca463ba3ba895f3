//! Times the bundled loop model on 1,000 rows of its own table: `cargo bench --bench scoring`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use parlens_analysis::Scorer;
use parlens_model::loops::{LoopModel, Table};

fn main() -> anyhow::Result<()> {
    let (table, start) = (Table::bundled()?, Instant::now());
    let model = LoopModel::bundled()?;
    let loading = start.elapsed();
    let time = |_| {
        let start = Instant::now();
        table.rows.iter().take(1000).for_each(|row| _ = black_box(model.score(black_box(&row.features))));
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..51).map(time).collect();
    times.sort();
    println!("1,000 scores with their reasons: {:.2?} (median of 51); loading the model: {loading:.2?}", times[25]);
    Ok(())
}
