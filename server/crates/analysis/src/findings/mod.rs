//! Joins verdicts, plans, the profile and the models into what is reported of each loop and transaction.

pub(crate) mod choice;
pub(crate) mod conflicts;
pub(crate) mod features;
pub(crate) mod loop_finding;
pub(crate) mod memory;
pub(crate) mod moves;
pub(crate) mod outlook;
pub(crate) mod prospect;
pub(crate) mod request;
pub(crate) mod rivals;
pub(crate) mod scale;
pub(crate) mod scorer;
pub(crate) mod sizing;
pub(crate) mod subject;
pub(crate) mod transaction;
pub(crate) mod venture;
pub(crate) mod ventures;
