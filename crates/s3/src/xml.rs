//! Writing the XML of answers.

use std::fmt::{self, Display, Write};

pub const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
const NAMESPACE: &str = " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"";

/// Writes a document. Names are the program's own; values are escaped.
pub struct Writer(Vec<u8>);

struct Escaping<'a>(&'a mut Vec<u8>);

impl Writer {
    pub fn document(root: &str, write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self(DECLARATION.into());
        writer.element_with(root, NAMESPACE, write);
        writer.0
    }

    /// A document with no namespace, as errors and the answers to forms are.
    pub fn bare(root: &str, write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self(DECLARATION.into());
        writer.element(root, write);
        writer.0
    }

    /// Adds an element to `fragment`, which goes into a document by [`Writer::include`].
    pub fn append(fragment: &mut Vec<u8>, name: &str, write: impl FnOnce(&mut Self)) {
        Self::append_with(fragment, name, "", write);
    }

    pub fn append_with(fragment: &mut Vec<u8>, name: &str, attributes: &str, write: impl FnOnce(&mut Self)) {
        let mut writer = Self(std::mem::take(fragment));
        writer.element_with(name, attributes, write);
        *fragment = writer.0;
    }

    pub fn fragment(write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self(Vec::new());
        write(&mut writer);
        writer.0
    }

    pub fn include(&mut self, fragment: &[u8]) {
        // With room for the closing tags, so that they don't double the buffer.
        self.0.reserve_exact(fragment.len() + 256);
        self.0.extend_from_slice(fragment);
    }

    pub fn element(&mut self, name: &str, write: impl FnOnce(&mut Self)) {
        self.element_with(name, "", write);
    }

    /// `attributes` starts with a space, and is written as it is.
    pub fn element_with(&mut self, name: &str, attributes: &str, write: impl FnOnce(&mut Self)) {
        ["<", name, attributes, ">"].iter().for_each(|text| self.0.extend_from_slice(text.as_bytes()));
        write(self);
        ["</", name, ">"].iter().for_each(|text| self.0.extend_from_slice(text.as_bytes()));
    }

    pub fn content(&mut self, value: impl Display) {
        let _ = write!(Escaping(&mut self.0), "{value}");
    }

    pub fn text(&mut self, name: &str, value: impl Display) {
        self.element(name, |xml| xml.content(value));
    }

    pub fn optional(&mut self, name: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.text(name, value);
        }
    }

    pub fn user(&mut self, name: &str, id: &str) {
        self.element(name, |xml| {
            xml.text("ID", id);
            xml.text("DisplayName", id);
        });
    }
}

impl Write for Escaping<'_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        // A parser would turn a bare carriage return into a line feed.
        let needs_escape = |byte: u8| matches!(byte, b'<' | b'>' | b'&' | ..b'\t' | 0x0b..b' ');
        while let Some(index) = text.bytes().position(needs_escape) {
            self.0.extend(&text.as_bytes()[..index]);
            match text.as_bytes()[index] {
                b'<' => self.0.extend(b"&lt;"),
                b'>' => self.0.extend(b"&gt;"),
                b'&' => self.0.extend(b"&amp;"),
                control => self.0.extend(format!("&#{control};").bytes()),
            }
            text = &text[index + 1..];
        }
        self.0.extend(text.as_bytes());
        Ok(())
    }
}
