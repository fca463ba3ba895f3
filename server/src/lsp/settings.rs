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
    pub applies_edits: bool,
    pub configuration: bool,
    pub markdown: bool,
    pub related_information: bool,
    pub code_descriptions: bool,
    pub diagnostic_versions: bool,
    pub action_literals: bool,
    pub preferred_actions: bool,
    pub progress: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    /// It answers `parlens/program`, and wants `parlens/changed`.
    pub extended: bool,
    /// It answers `parlens/offer`, by showing the edit.
    pub previews: bool,
    /// It shows an edit that is marked for confirmation before it applies it.
    pub confirms_edits: bool,
    /// It shows a place's diagnostics in the same box as its hover.
    pub merges_hover: bool,
    /// Nothing may be built or run.
    pub untrusted: bool,
}

impl Abilities {
    pub fn of(params: &lsp::InitializeParams) -> Abilities {
        let lsp::ClientCapabilities { general, workspace, window, text_document, .. } = &params.capabilities;
        let workspace = workspace.clone().unwrap_or_default();
        let option = |name: &str| params.initialization_options.as_ref().and_then(|options| options[name].as_bool());
        let encodings = general.as_ref().and_then(|general| general.position_encodings.as_deref());
        // A client that says nothing at all of documents is a script, and gets every field.
        let can = |has: fn(&lsp::TextDocumentClientCapabilities) -> Option<bool>| {
            text_document.as_ref().is_none_or(|own| has(own) == Some(true))
        };
        Abilities {
            applies_edits: workspace.apply_edit.unwrap_or(text_document.is_none()),
            configuration: workspace.configuration == Some(true),
            markdown: can(|own| {
                Some(own.hover.as_ref()?.content_format.as_ref()?.contains(&lsp::MarkupKind::Markdown))
            }),
            related_information: can(|own| own.publish_diagnostics.as_ref()?.related_information),
            code_descriptions: can(|own| own.publish_diagnostics.as_ref()?.code_description_support),
            diagnostic_versions: can(|own| own.publish_diagnostics.as_ref()?.version_support),
            action_literals: can(|own| Some(own.code_action.as_ref()?.code_action_literal_support.is_some())),
            preferred_actions: can(|own| own.code_action.as_ref()?.is_preferred_support),
            previews: option("previews") == Some(true),
            encoding: Encoding::negotiate(encodings.unwrap_or_default()),
            confirms_edits: workspace
                .workspace_edit
                .as_ref()
                .is_some_and(|edit| edit.change_annotation_support.is_some()),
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
