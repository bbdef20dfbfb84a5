use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rustls::pki_types::pem::PemObject;

/// The certificates, or the keys, in a file. There is at least one.
pub fn read_pem<T: PemObject>(file: &Path) -> Result<Vec<T>> {
    let name = file.display();
    let text = std::fs::read(file).map_err(|error| anyhow!("can't read {name}: {error}"))?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let items = T::pem_slice_iter(text).collect::<Result<Vec<T>, _>>().ok();
    items.filter(|items| !items.is_empty()).with_context(|| {
        format!("{name} doesn't hold the certificate or unencrypted key that it should, as PEM text")
    })
}
