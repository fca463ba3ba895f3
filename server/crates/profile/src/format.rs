//! The stored form of a profile and of timings: JSON with a format number.

use serde::{Deserialize, Serialize};

use crate::Profile;

/// The format that this version writes.
pub const FORMAT: u32 = 1;

#[derive(Debug)]
pub enum FormatError {
    Newer(u32),
    Damaged(serde_json::Error),
}

impl std::fmt::Display for FormatError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            FormatError::Newer(found) => write!(f, "it has format {found}, which needs a newer parlens"),
            FormatError::Damaged(cause) => write!(f, "it is damaged ({cause})"),
        }
    }
}

impl std::error::Error for FormatError {}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Nothing {}

pub(crate) fn encode(content: &impl Serialize, format: u32) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Stored { format, content })
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T, FormatError> {
    match serde_json::from_slice::<Stored<Nothing>>(bytes).map_err(FormatError::Damaged)?.format {
        newer if newer > known => Err(FormatError::Newer(newer)),
        _ => serde_json::from_slice(bytes).map_err(FormatError::Damaged),
    }
}

impl Profile {
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        encode(self, FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Result<Profile, FormatError> {
        decode(bytes, FORMAT)
    }
}
