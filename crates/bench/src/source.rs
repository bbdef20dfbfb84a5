use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::figures::size;
use crate::progress::announce;

const MAX_SOURCE_BYTES: u64 = 1 << 20;
/// Each costs a pass over the file.
const MAX_WARNINGS: usize = 10;

pub fn read_bytes(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .with_context(|| format!("can't read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= most, "{} is larger than the limit of {}", path.display(), size(most));
    Ok(bytes)
}

/// UTF-8, or whatever a byte order mark says.
pub fn read_text(path: &Path, most: u64) -> Result<String> {
    let bytes = read_bytes(path, most)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.contains('\0'), "{} isn't text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}

/// A file that describes a workload.
pub struct Source {
    pub name: String,
    pub text: String,
    warnings: std::cell::Cell<usize>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(&path.display().to_string(), &read_text(path, MAX_SOURCE_BYTES)?))
    }

    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.replace("\r\n", "\n").replace('\r', "\n"), warnings: 0.into() }
    }

    pub fn is_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    /// The file's name without its folder and extension.
    pub fn stem(&self) -> String {
        Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn fault(&self, line: usize, cause: impl Display) -> anyhow::Error {
        anyhow!("{}, line {line}: {cause}", self.name)
    }

    /// The old tools ignore a key that they don't know, so files carry notes in such keys. But a slip of the
    /// fingers would quietly measure something else.
    pub fn unknown_key(&self, key: &str, known: &[&str], line: impl FnOnce() -> usize) -> Result<()> {
        let lower = key.to_lowercase();
        let slips = known.iter().filter(|name| name.len().abs_diff(key.len()) <= 2);
        let slips = slips.map(|name| (strsim::osa_distance(&lower, name), name));
        if let Some((_, meant)) = slips.filter(|(slips, name)| *slips <= (name.len() / 4).min(2)).min() {
            return Err(
                self.fault(line(), format_args!("{key:?} isn't a known key; did you mean {meant:?}?"))
            );
        }
        if self.warnings.replace(self.warnings.get() + 1) < MAX_WARNINGS {
            announce(&self.fault(line(), format_args!("ignoring the unknown key {key:.40}")).to_string());
        }
        Ok(())
    }
}
