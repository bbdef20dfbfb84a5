//! An object store that speaks OpenStack Swift's API.
