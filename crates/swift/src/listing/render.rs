use std::fmt::Write;

use apus_gateway::Response;
use apus_store::Entry;
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, VARY};
use http::{Method, StatusCode};
use quick_xml::escape::{escape, partial_escape};
use serde::{Serialize, Serializer};

use super::Format;
use super::row::Row;
use crate::call::Call;
use crate::{header, reply};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Line<'a, R> {
    Row(R),
    Folder { subdir: &'a str },
}

/// The store's entries as the lines of a listing, each made only when it is written.
pub fn rows<'a, T, R>(
    entries: &'a [Entry<T>],
    row: impl Fn(&'a str, &'a T) -> R,
) -> impl Iterator<Item = Line<'a, R>> {
    entries.iter().map(move |entry| match entry {
        Entry::Item { name, item } => Line::Row(row(name, item)),
        Entry::Folder(name) => Line::Folder { subdir: name },
    })
}

/// The listing of the account or container `name`. An empty text and any HEAD are 204.
pub fn respond<'a, R: Row>(
    call: &Call,
    format: Format,
    name: &str,
    lines: impl Iterator<Item = Line<'a, R>>,
) -> Response {
    let body = match format {
        _ if call.method == Method::HEAD => Vec::new(),
        Format::Text => text(lines).into(),
        Format::Json => {
            let mut json = serde_json::Serializer::new(Vec::new());
            json.collect_seq(lines).expect("rows are plain data, written to memory");
            json.into_inner()
        }
        Format::Xml | Format::TextXml => xml(name, lines).into(),
    };
    let (status, length) =
        (if body.is_empty() { StatusCode::NO_CONTENT } else { StatusCode::OK }, body.len());
    let mut response = reply::content(status, format.content_type(), body);
    let headers = response.headers_mut();
    headers.insert(CONTENT_LENGTH, length.into());
    headers.insert(ACCEPT_RANGES, header::value("bytes"));
    if call.query.get("format").is_none() {
        headers.insert(VARY, header::value("Accept"));
    }
    response
}

fn text<'a, R: Row>(lines: impl Iterator<Item = Line<'a, R>>) -> String {
    lines.fold(String::new(), |text, line| match &line {
        Line::Row(row) => text + row.name() + "\n",
        Line::Folder { subdir } => text + subdir + "\n",
    })
}

fn xml<'a, R: Row>(name: &str, lines: impl Iterator<Item = Line<'a, R>>) -> String {
    // Swift lays the two kinds of listing out differently, and some clients read them by line.
    let is_account = R::ROOT == "account";
    let line_end = if is_account { "\n" } else { "" };
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{} name=\"{}\"", R::ROOT, escape(name));
    let mut lines = lines.peekable();
    if !is_account && lines.peek().is_none() {
        return xml + " />";
    }
    xml.extend([">", line_end]);
    for line in lines {
        match line {
            Line::Folder { subdir } if is_account => {
                _ = write!(xml, "<subdir name=\"{}\" />", escape(subdir))
            }
            Line::Folder { subdir } => {
                _ = write!(xml, "<subdir name=\"{0}\"><name>{0}</name></subdir>", escape(subdir))
            }
            Line::Row(row) => {
                xml.extend(["<", R::ELEMENT, ">"]);
                for (tag, value) in row.xml_fields() {
                    xml.extend(["<", tag, ">", &partial_escape(value.to_string()), "</", tag, ">"]);
                }
                xml.extend(["</", R::ELEMENT, ">"]);
            }
        }
        xml.push_str(line_end);
    }
    xml + "</" + R::ROOT + ">"
}
