//! The learned models that a project uses: its own, if `parlens.toml` names any, or the bundled ones.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_analysis::Models;
use parlens_model::loops::LoopModel;
use serde::Deserialize;

/// The `[models]` table. Paths start from the project's root.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    loops: Option<PathBuf>,
}

pub(super) struct Chosen {
    loops: Cow<'static, LoopModel>,
}

impl Chosen {
    pub fn read(root: &Path, config: &ModelConfig) -> Result<Chosen> {
        let Some(path) = config.loops.as_ref().map(|path| root.join(path)) else {
            return Ok(Chosen { loops: Cow::Borrowed(LoopModel::bundled()?) });
        };
        let own = std::fs::read(&path).map_err(Into::into).and_then(|bytes| LoopModel::decode(&bytes));
        let own =
            own.with_context(|| format!("cannot use the loop model {}, which parlens.toml names", path.display()))?;
        Ok(Chosen { loops: Cow::Owned(own) })
    }

    pub fn models(&self) -> Models<'_> {
        let mut models = Models::default();
        models.loops = Some(&*self.loops);
        models
    }
}
