/// Which names to list. Empty text sets no bound.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub prefix: &'a str,
    /// The listing starts just past this name, in the direction that it runs.
    pub marker: &'a str,
    /// The listing stops just short of this name.
    pub end_marker: &'a str,
    pub folders: Folders<'a>,
    pub reverse: bool,
    /// Items and folders together.
    pub limit: usize,
}

/// What becomes of names that have a delimiter after the prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Folders<'a> {
    /// They are listed like any other.
    #[default]
    Flat,
    /// Those that agree up to this delimiter are listed as one folder.
    Folded(&'a str),
    /// They are left out, unless their first slash is their last byte; so is the prefix itself.
    /// This is Swift's `path`.
    Hidden,
}

#[derive(Clone, Debug)]
pub enum Entry<T> {
    Item {
        name: String,
        item: T,
    },
    /// The common start of some names, with its delimiter.
    Folder(String),
}

impl<T> Entry<T> {
    /// The marker that continues a listing after this entry.
    pub fn name(&self) -> &str {
        let (Self::Item { name, .. } | Self::Folder(name)) = self;
        name
    }

    pub(super) fn item_mut(&mut self) -> Option<&mut T> {
        if let Self::Item { item, .. } = self { Some(item) } else { None }
    }
}
