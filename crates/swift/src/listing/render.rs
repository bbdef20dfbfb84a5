use std::io::Write;

use apus_gateway::Response;
use apus_service::Sheet;
use apus_store::Entry;
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, VARY};
use http::{Method, StatusCode};
use quick_xml::escape::{escape, partial_escape};
use serde_json::json;

use super::row::Row;
use crate::call::Call;
use crate::format::Format;
use crate::{header, reply};

/// Adds an entry to a listing.
pub fn write<'a, T, R: Row>(
    format: Format,
    sheet: &mut Sheet,
    entry: &'a Entry<T>,
    row: impl FnOnce(&'a str, &'a T) -> R,
) {
    let out = &mut sheet.items;
    if format == Format::Json && sheet.count > 0 {
        out.push(b',');
    }
    // Writing to memory can't fail.
    let _ = match (format, entry) {
        (Format::Text, _) => writeln!(out, "{}", entry.name()),
        (Format::Json, Entry::Item { name, item }) => {
            serde_json::to_writer(out, &row(name, item)).map_err(Into::into)
        }
        (Format::Json, Entry::Folder(name)) => write!(out, "{}", json!({"subdir": name})),
        (_, Entry::Folder(name)) if R::IS_ACCOUNT => writeln!(out, "<subdir name=\"{}\" />", escape(name)),
        (_, Entry::Folder(name)) => {
            write!(out, "<subdir name=\"{0}\"><name>{0}</name></subdir>", escape(name))
        }
        (_, Entry::Item { name, item }) => write_xml(out, &row(name, item)),
    };
}

fn write_xml<R: Row>(out: &mut Vec<u8>, row: &R) -> std::io::Result<()> {
    write!(out, "<{}>", R::ELEMENT)?;
    for (tag, value) in row.xml_fields() {
        write!(out, "<{tag}>{}</{tag}>", partial_escape(value.to_string()))?;
    }
    write!(out, "</{}>{}", R::ELEMENT, if R::IS_ACCOUNT { "\n" } else { "" })
}

/// The listing of the account or container `name`. An empty text and any HEAD are 204.
pub fn respond<R: Row>(call: &Call, format: Format, name: &str, sheet: Sheet) -> Response {
    let body = match format {
        _ if call.method == Method::HEAD => Vec::new(),
        Format::Text => sheet.items,
        Format::Json => [b"[", &*sheet.items, b"]"].concat(),
        Format::Xml | Format::TextXml => {
            let start =
                format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{} name=\"{}\"", R::ROOT, escape(name));
            let (opening, end) = match (R::IS_ACCOUNT, sheet.count) {
                (false, 0) => (" />", String::new()),
                _ => (if R::IS_ACCOUNT { ">\n" } else { ">" }, format!("</{}>", R::ROOT)),
            };
            [start.as_bytes(), opening.as_bytes(), &sheet.items, end.as_bytes()].concat()
        }
    };
    let (status, length) =
        (if body.is_empty() { StatusCode::NO_CONTENT } else { StatusCode::OK }, body.len());
    let mut response = reply::text(status, format.content_type(), body);
    let headers = response.headers_mut();
    headers.insert(CONTENT_LENGTH, length.into());
    headers.insert(ACCEPT_RANGES, header::value("bytes"));
    if call.query.get("format").is_none() {
        headers.insert(VARY, header::value("Accept"));
    }
    response
}
