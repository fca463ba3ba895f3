//! File names as text, for JSON and for lists of flags. A name on Linux is any bytes.
//!
//! A byte that is not part of valid UTF-8 stands as a character at the end of the last private-use plane, as
//! Python's `surrogateescape` has it stand as a surrogate. All other names are their own text.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serializer};

const FIRST: u32 = 0x10_FF00;

pub fn text(name: impl AsRef<OsStr>) -> String {
    let mut text = String::new();
    for chunk in name.as_ref().as_encoded_bytes().utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(FIRST + u32::from(byte))));
    }
    text
}

/// The name that [`text`] was given.
pub fn bytes(text: impl AsRef<str>) -> OsString {
    let mut bytes = Vec::new();
    for character in text.as_ref().chars() {
        match u32::from(character).checked_sub(FIRST) {
            Some(byte @ 0x80..) => bytes.push(byte as u8),
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    OsString::from_vec(bytes)
}

/// For `#[serde(with)]`, on a path.
pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&text(path))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    String::deserialize(deserializer).map(|text| bytes(text).into())
}

/// For `#[serde(with)]`, on a map from paths.
pub(crate) mod keys {
    use super::*;

    pub fn serialize<S: Serializer>(map: &BTreeMap<PathBuf, String>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(map.iter().map(|(path, value)| (text(path), value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<PathBuf, String>, D::Error> {
        let map = BTreeMap::<String, String>::deserialize(deserializer)?;
        Ok(map.into_iter().map(|(path, value)| (bytes(path).into(), value)).collect())
    }
}

/// A set of paths.
pub mod list {
    use std::collections::BTreeSet;
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(paths: &BTreeSet<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(super::text))
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(deserializer: D) -> Result<BTreeSet<PathBuf>, D::Error> {
        Ok(Vec::<String>::deserialize(deserializer)?.iter().map(|text| super::bytes(text).into()).collect())
    }
}
