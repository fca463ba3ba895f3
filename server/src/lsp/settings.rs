//! What the user has set in the editor, and what the editor says that it can do.

use serde::Deserialize;
use serde_json::Value;
use tower_lsp::lsp_types as lsp;

use super::convert::Encoding;

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum When {
    #[default]
    OnChange,
    OnSave,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum Hints {
    /// All but the loops that a profile shows to be cold.
    #[default]
    Hot,
    All,
    Off,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    pub diagnostics: When,
    pub inlay_hints: Hints,
    pub code_lens: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { diagnostics: When::default(), inlay_hints: Hints::default(), code_lens: true }
    }
}

impl Settings {
    /// Reads the `parlens` section of the editor's settings.
    pub fn read(section: &Value) -> Result<Settings, String> {
        // Lua has no empty object.
        if section.is_null() || section.as_array().is_some_and(Vec::is_empty) {
            return Ok(Settings::default());
        }
        Settings::deserialize(section).map_err(|error| format!("its settings are not used: {error}"))
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Abilities {
    pub encoding: Encoding,
    pub versioned_edits: bool,
    pub progress: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    /// It answers `parlens/program`, and wants `parlens/changed`.
    pub extended: bool,
    /// It shows a place's diagnostics in the same box as its hover.
    pub merges_hover: bool,
    /// Nothing may be built or run.
    pub untrusted: bool,
}

impl Abilities {
    pub fn of(params: &lsp::InitializeParams) -> Abilities {
        let lsp::ClientCapabilities { general, workspace, window, .. } = &params.capabilities;
        let workspace = workspace.clone().unwrap_or_default();
        let option = |name: &str| params.initialization_options.as_ref().and_then(|options| options[name].as_bool());
        let encodings = general.as_ref().and_then(|general| general.position_encodings.as_deref());
        Abilities {
            encoding: Encoding::negotiate(encodings.unwrap_or_default()),
            versioned_edits: workspace.workspace_edit.and_then(|edit| edit.document_changes) == Some(true),
            progress: window.as_ref().and_then(|window| window.work_done_progress) == Some(true),
            refreshes_hints: workspace.inlay_hint.and_then(|hints| hints.refresh_support) == Some(true),
            refreshes_lenses: workspace.code_lens.and_then(|lenses| lenses.refresh_support) == Some(true),
            extended: option("extensions") == Some(true),
            merges_hover: option("hoverShowsDiagnostics") == Some(true),
            untrusted: option("trusted") == Some(false),
        }
    }
}
