//! The learned models that a project uses: its own, if `parlens.toml` names any, or the bundled ones.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_analysis::{Models, Sizer};
use parlens_model::loops::LoopModel;
use parlens_model::transactions::{Published, SizeModel};
use serde::Deserialize;

/// The `[models]` table. Paths start from the project's root.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    loops: Option<PathBuf>,
    /// A file, or the name of a published model.
    transactions: Option<PathBuf>,
}

impl ModelConfig {
    pub fn files(self) -> Vec<PathBuf> {
        self.loops.into_iter().chain(self.transactions).collect()
    }
}

pub(super) struct Chosen {
    loops: Cow<'static, LoopModel>,
    transactions: Box<dyn Sizer + Send + Sync>,
}

fn sizer(root: &Path, name: Option<&Path>) -> Result<Box<dyn Sizer + Send + Sync>> {
    let Some(name) = name else { return Ok(Box::new(SizeModel::bundled()?.clone())) };
    if let Some(published) = Published::named(&name.to_string_lossy())? {
        return Ok(Box::new(published));
    }
    let own = std::fs::read(root.join(name)).map_err(Into::into).and_then(|bytes| SizeModel::decode(&bytes));
    Ok(Box::new(own.with_context(|| {
        format!(
            "cannot use the size model {}, which parlens.toml names; give a file from `parlens train transactions`, or one of {}",
            name.display(),
            Published::NAMES.join(", ")
        )
    })?))
}

impl Chosen {
    pub fn read(root: &Path, config: &ModelConfig) -> Result<Chosen> {
        let transactions = sizer(root, config.transactions.as_deref())?;
        let Some(path) = config.loops.as_ref().map(|path| root.join(path)) else {
            return Ok(Chosen { loops: Cow::Borrowed(LoopModel::bundled()?), transactions });
        };
        let own = std::fs::read(&path).map_err(Into::into).and_then(|bytes| LoopModel::decode(&bytes));
        let own =
            own.with_context(|| format!("cannot use the loop model {}, which parlens.toml names", path.display()))?;
        Ok(Chosen { loops: Cow::Owned(own), transactions })
    }

    pub fn models(&self) -> Models<'_> {
        let mut models = Models::default();
        models.loops = Some(&*self.loops);
        models.transactions = Some(&*self.transactions);
        models
    }
}
