//! The bundled loop model is what its table gives.

use parlens_model::loops::{LoopModel, Table};

#[test]
fn retraining_gives_the_bundled_model_byte_for_byte() {
    let table = Table::bundled().unwrap();
    let trained = LoopModel::train(&table.rows.iter().collect::<Vec<_>>(), 0).unwrap();
    let advice = "run `parlens train loops --output server/crates/model/data/loops.json`";
    assert!(trained.model.encode().unwrap() == include_bytes!("../data/loops.json"), "{advice}");
}

#[test]
fn a_table_survives_a_spreadsheet() {
    let table = Table { rows: Table::bundled().unwrap().rows[..50].to_vec() };
    let text = String::from_utf8(table.encode().unwrap()).unwrap();
    let continental = text.replace(',', ";").replace("0.", "0,").replace('\n', "\r\n");
    for saved in [text.clone(), format!("\u{FEFF}{text}\n\n"), text.replace(',', "\t"), continental] {
        assert_eq!(Table::decode(saved.as_bytes()).unwrap(), table);
    }
}
