//! Accounts, containers, objects and versions, on a catalog and volumes.
