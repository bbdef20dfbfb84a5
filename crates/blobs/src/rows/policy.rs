use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PolicyId(pub u8);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub id: PolicyId,
    pub name: String,
    pub aliases: Vec<String>,
    pub copies: u8,
    pub default: bool,
    /// Its containers work, but it isn't offered for new ones.
    pub retired: bool,
}

impl Policy {
    /// `None` if there is no id for that place in the list.
    pub(crate) fn new(index: usize, name: &str, copies: u8) -> Option<Self> {
        let id = PolicyId(index.try_into().ok()?);
        Some(Self { id, name: name.into(), aliases: Vec::new(), copies, default: false, retired: false })
    }

    /// The fewest copies that a write is acknowledged with.
    pub fn copies_min(&self) -> u8 {
        self.copies.div_ceil(2)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|own| own.eq_ignore_ascii_case(name))
    }
}
