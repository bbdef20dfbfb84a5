//! What the listings inside a bucket have in common.

use std::borrow::Cow;

use apus_store::{Entry, Folders, Query};
use percent_encoding::utf8_percent_encode;

use crate::address::RESERVED_IN_PATH;
use crate::call::Call;
use crate::error::{Result, invalid_argument};
use crate::limits;
use crate::xml::Writer;

/// The page that a request asks for.
pub struct Page<'a> {
    prefix: &'a str,
    pub delimiter: Option<&'a str>,
    pub limit: usize,
    is_encoded: bool,
}

impl<'a> Page<'a> {
    pub fn requested(call: &'a Call<'_>, limit_name: &str) -> Result<Self> {
        let is_encoded = match call.query.get("encoding-type") {
            None | Some("") => false,
            Some("url") => true,
            Some(other) => return Err(invalid_argument("encoding-type", other, "The only encoding is url.")),
        };
        let limit = call.query.count(limit_name)?.unwrap_or(usize::MAX).min(limits::LISTING_ENTRIES);
        Ok(Self {
            prefix: call.query.text("prefix"),
            delimiter: call.query.get("delimiter"),
            limit,
            is_encoded,
        })
    }

    /// It asks for one entry more, which tells whether the page is the last.
    pub fn query(&self, marker: &'a str) -> Query<'a> {
        let folders = self.delimiter.filter(|text| !text.is_empty()).map_or(Folders::Flat, Folders::Folded);
        Query { prefix: self.prefix, marker, folders, limit: self.limit + 1, ..Query::default() }
    }

    /// The page's entries, and the last of them again if more follow.
    pub fn cut<'e, T>(&self, entries: &'e [Entry<T>]) -> (&'e [Entry<T>], Option<&'e Entry<T>>) {
        let shown = &entries[..entries.len().min(self.limit)];
        (shown, shown.last().filter(|_| entries.len() > self.limit))
    }

    pub fn name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.is_encoded { utf8_percent_encode(name, RESERVED_IN_PATH).into() } else { name.into() }
    }

    pub fn write_prefix(&self, xml: &mut Writer) {
        xml.text("Prefix", self.name(self.prefix));
    }

    /// Writes the rest of the document: items as `write_item` does, and then folders.
    pub fn write<T>(
        &self,
        xml: &mut Writer,
        entries: &[Entry<T>],
        mut write_item: impl FnMut(&mut Writer, &str, &T),
    ) {
        let (shown, last) = self.cut(entries);
        xml.optional("Delimiter", self.delimiter.map(|text| self.name(text)));
        xml.optional("EncodingType", self.is_encoded.then_some("url"));
        xml.text("IsTruncated", last.is_some());
        for entry in shown {
            if let Entry::Item { name, item } = entry {
                write_item(xml, &self.name(name), item);
            }
        }
        for entry in shown {
            if let Entry::Folder(name) = entry {
                xml.element("CommonPrefixes", |xml| xml.text("Prefix", self.name(name)));
            }
        }
    }
}
