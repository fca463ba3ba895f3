//! Every public item of the released `parlens-probe`.

fn functions_and_constants() {
    let _: &&str = &parlens_probe::HEADER;
}
