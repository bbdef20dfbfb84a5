/// A user or an auth setting that can't be used. No message holds a key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("write a user as ACCOUNT:USER:KEY")]
    UserFormat,
    #[error("the user name {0:?} must be ACCOUNT:USER, with no comma, slash or leading dot")]
    UserName(String),
    #[error("the user {0} is defined twice; remove one")]
    DuplicateUser(String),
    #[error(
        "the key of {0} can't be sent in a header: it is empty, has a space at an end, or a control character"
    )]
    Key(String),
    #[error(
        "the group {group:?} of {user} is not valid: use .admin, .reseller_admin, .reseller_reader, or a name \
         with no comma or leading dot"
    )]
    Group { user: String, group: String },
    #[error("resellers is empty; list at least one prefix, such as AUTH")]
    NoReseller,
    #[error("the reseller prefix {0:?} must be letters, digits, hyphens and underscores, such as AUTH")]
    Prefix(String),
    #[error("token_life must be at least one second")]
    TokenLife,
    #[error("auth.keystone.{0}")]
    Keystone(String),
}
