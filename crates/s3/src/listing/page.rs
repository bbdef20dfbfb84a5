//! What the listings inside a bucket have in common.

use std::borrow::Cow;

use apus_service::{Listed, Sheet};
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

    pub fn query(&self, marker: &'a str) -> Query<'a> {
        let folders = self.delimiter.filter(|text| !text.is_empty()).map_or(Folders::Flat, Folders::Folded);
        Query { prefix: self.prefix, marker, folders, limit: self.limit, ..Query::default() }
    }

    pub fn name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.is_encoded { utf8_percent_encode(name, RESERVED_IN_PATH).into() } else { name.into() }
    }

    pub fn write_prefix(&self, xml: &mut Writer) {
        xml.text("Prefix", self.name(self.prefix));
    }

    /// Adds a folder to the page, or an item as `write_item` does.
    pub fn add<T>(
        &self,
        sheet: &mut Sheet,
        entry: &Entry<T>,
        write_item: impl FnOnce(&mut Vec<u8>, &str, &T),
    ) {
        match entry {
            Entry::Item { name, item } => write_item(&mut sheet.items, &self.name(name), item),
            Entry::Folder(name) => Writer::append(&mut sheet.folders, "CommonPrefixes", |xml| {
                xml.text("Prefix", self.name(name))
            }),
        }
    }

    /// Writes the rest of the document.
    pub fn finish<T>(&self, xml: &mut Writer, listed: &Listed<T>) {
        xml.optional("Delimiter", self.delimiter.map(|text| self.name(text)));
        xml.optional("EncodingType", self.is_encoded.then_some("url"));
        xml.text("IsTruncated", listed.marker().is_some());
        xml.include(&listed.sheet.items);
        xml.include(&listed.sheet.folders);
    }
}
