//! The names of the commands that `workspace/executeCommand` takes.

pub(super) const PROFILE: &str = "parlens.profile";
pub(super) const PROFILE_AFRESH: &str = "parlens.profileAfresh";
pub(super) const TUNE: &str = "parlens.tune";
pub(super) const APPLY: &str = "parlens.apply";
pub(super) const CONFIGURE: &str = "parlens.configure";
pub(super) const REPORT: &str = "parlens.report";
pub(super) const FIX_ALL: &str = "parlens.fixAll";
pub(super) const OVERVIEW: &str = "parlens.overview";
pub(super) const CANCEL: &str = "parlens.cancel";
pub(super) const ALL: [&str; 9] = [PROFILE, TUNE, REPORT, FIX_ALL, OVERVIEW, CANCEL, PROFILE_AFRESH, CONFIGURE, APPLY];
