//! Users, tokens and access lists.
