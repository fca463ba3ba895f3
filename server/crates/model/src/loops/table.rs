//! The table of labelled loops from which a model learns, as CSV.
//!
//! Columns are found by name, so a table may hold more of them, in any order.

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::{FEATURES, Features};

const ABOUT: [&str; 7] = ["program", "family", "file", "function", "line", "text_hash", "has_pragma"];

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub program: String,
    /// Programs of one family share an algorithm, and are held out together.
    pub family: String,
    pub file: String,
    pub function: String,
    pub line: u32,
    /// Equal for loops with the same text.
    pub text_hash: String,
    pub has_pragma: bool,
    pub features: Features,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub rows: Vec<Row>,
}

/// Four significant digits, and whole numbers as they are.
fn written(value: f64) -> String {
    match format!("{value:.3e}").parse::<f64>() {
        Ok(rounded) if value.fract() != 0.0 => rounded.to_string(),
        _ => value.to_string(),
    }
}

impl Table {
    /// The table on which the bundled model was trained.
    pub fn bundled() -> Result<Table> {
        Table::decode(include_bytes!("../../data/loops.csv"))
    }

    pub fn decode(bytes: &[u8]) -> Result<Table> {
        ensure!(!bytes.contains(&0), "it is UTF-16 or no text at all; save it as UTF-8");
        let first = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let delimiter = [b',', b';', b'\t'].into_iter().find(|mark| first.contains(mark)).unwrap_or(b',');
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).trim(csv::Trim::All).from_reader(bytes);
        let (header, mut rows) = (reader.byte_headers()?.clone(), Vec::new());
        if header.is_empty() {
            return Ok(Table::default());
        }
        let column = |name: &str| {
            let found = header.iter().position(|known| known.eq_ignore_ascii_case(name.as_bytes()));
            found.with_context(|| format!("it has no column `{name}`; `parlens train collect` writes such tables"))
        };
        let columns: Vec<usize> =
            ABOUT.into_iter().chain(FEATURES.map(|one| one.0)).map(column).collect::<Result<_>>()?;
        for record in reader.byte_records() {
            let record = record?;
            if record.iter().all(<[u8]>::is_empty) {
                continue;
            }
            let text = |at: usize| String::from_utf8_lossy(&record[columns[at]]).into_owned();
            let wrong = |at: usize, wanted: &str| {
                let (line, name) = (record.position().map_or(0, csv::Position::line), &header[columns[at]]);
                format!("on line {line}, {} is `{}`, not {wanted}", String::from_utf8_lossy(name), text(at))
            };
            let mut features = Features([0.0; FEATURES.len()]);
            for (value, at) in features.0.iter_mut().zip(ABOUT.len()..) {
                let number = if delimiter == b',' { text(at) } else { text(at).replace(',', ".") };
                let parsed = number.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
                *value = parsed.with_context(|| wrong(at, "a number from 0 up"))?;
            }
            let has_pragma = match text(6).to_lowercase().as_str() {
                "1" | "true" => true,
                "0" | "false" => false,
                _ => bail!(wrong(6, "0 or 1")),
            };
            let line = text(4).parse().with_context(|| wrong(4, "a line number"))?;
            let [program, family, file, function, text_hash] = [0, 1, 2, 3, 5].map(text);
            rows.push(Row { program, family, file, function, line, text_hash, has_pragma, features });
        }
        Ok(Table { rows })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(ABOUT.into_iter().chain(FEATURES.map(|one| one.0)))?;
        for row in &self.rows {
            let (line, label) = (row.line.to_string(), u8::from(row.has_pragma).to_string());
            let about = [&row.program, &row.family, &row.file, &row.function, &line, &row.text_hash, &label];
            writer.write_record(about.into_iter().cloned().chain(row.features.0.map(written)))?;
        }
        Ok(writer.into_inner()?)
    }

    /// Adds rows. Those of a program that is there already take the place of its old ones.
    pub fn add(&mut self, rows: Vec<Row>) {
        let programs: std::collections::BTreeSet<&String> = rows.iter().map(|row| &row.program).collect();
        self.rows.retain(|old| !programs.contains(&old.program));
        self.rows.extend(rows);
    }

    /// Fails, with the names that there are, unless each of `names` is a program of the table.
    pub fn ensure_programs(&self, names: &[String]) -> Result<()> {
        let known = self.programs();
        match names.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) => bail!("the table has no program `{name}`; it has {}", known.join(", ")),
            None => Ok(()),
        }
    }

    /// In the order of their first rows.
    pub fn programs(&self) -> Vec<&str> {
        let mut seen = std::collections::BTreeSet::new();
        self.rows.iter().map(|row| row.program.as_str()).filter(|name| seen.insert(*name)).collect()
    }
}
