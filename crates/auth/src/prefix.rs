//! The prefixes of resellers' accounts.

use crate::SettingsError;

/// The prefix with its underscore.
pub(crate) fn checked_prefix(prefix: &str) -> Result<String, SettingsError> {
    if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return Err(SettingsError::Prefix(prefix.to_owned()));
    }
    Ok(if prefix.ends_with('_') { prefix.to_owned() } else { format!("{prefix}_") })
}

/// Swift keeps a bare prefix and names that start with a dot for itself.
pub(crate) fn is_ordinary(account: &str, prefix: &str) -> bool {
    account[prefix.len()..].bytes().next().is_some_and(|first| first != b'.')
}
