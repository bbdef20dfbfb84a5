use std::fmt::{self, Display, Write};

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
const NAMESPACE: &str = " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"";

/// Writes a document. Names are the program's own; values are escaped.
pub struct Writer(String);

struct Escaping<'a>(&'a mut String);

impl Writer {
    pub fn document(root: &str, write: impl FnOnce(&mut Self)) -> String {
        let mut writer = Self(DECLARATION.to_owned());
        writer.element_with(root, NAMESPACE, write);
        writer.0
    }

    /// An error's document, which has no namespace.
    pub fn error(write: impl FnOnce(&mut Self)) -> String {
        let mut writer = Self(DECLARATION.to_owned());
        writer.element("Error", write);
        writer.0
    }

    pub fn element(&mut self, name: &str, write: impl FnOnce(&mut Self)) {
        self.element_with(name, "", write);
    }

    /// `attributes` starts with a space, and is written as it is.
    pub fn element_with(&mut self, name: &str, attributes: &str, write: impl FnOnce(&mut Self)) {
        self.0.extend(["<", name, attributes, ">"]);
        write(self);
        self.0.extend(["</", name, ">"]);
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
            self.0.push_str(&text[..index]);
            match text.as_bytes()[index] {
                b'<' => self.0.push_str("&lt;"),
                b'>' => self.0.push_str("&gt;"),
                b'&' => self.0.push_str("&amp;"),
                control => write!(self.0, "&#{control};")?,
            }
            text = &text[index + 1..];
        }
        self.0.push_str(text);
        Ok(())
    }
}
