//! The stored form of a profile: JSON with a format number.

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
            FormatError::Newer(found) => write!(f, "it has format {found}, and this parlens reads up to {FORMAT}"),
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

impl Profile {
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Stored { format: FORMAT, content: self })
    }

    pub fn decode(bytes: &[u8]) -> Result<Profile, FormatError> {
        match serde_json::from_slice::<Stored<Nothing>>(bytes).map_err(FormatError::Damaged)?.format {
            ..=FORMAT => serde_json::from_slice(bytes).map_err(FormatError::Damaged),
            newer => Err(FormatError::Newer(newer)),
        }
    }
}
