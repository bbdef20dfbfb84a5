//! The lists that `apus check` and `apus salvage` print.

use std::fmt::Display;
use std::io::{StdoutLock, Write};

use anyhow::Result;
use apus_store::DamagedObject;

pub struct Report(StdoutLock<'static>);

impl Report {
    pub fn new() -> Self {
        Self(std::io::stdout().lock())
    }

    /// Prints nothing for an empty list.
    pub fn list(&mut self, title: &str, items: impl IntoIterator<Item: Display>) -> Result<()> {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                writeln!(self.0, "{title}:")?;
            }
            self.line(format_args!("  {}", super::output::harmless(item.to_string())))?;
        }
        Ok(())
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        Ok(writeln!(self.0, "{text}")?)
    }
}

pub fn object_paths(objects: &[DamagedObject]) -> impl Iterator<Item = String> {
    objects.iter().map(|DamagedObject { account, container, name }| format!("{account}/{container}/{name}"))
}
