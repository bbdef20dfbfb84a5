//! Reading the XML of requests. What a document says is never read as something else: it is refused.

use std::str::FromStr;

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

use crate::error::{MALFORMED_XML, Result};
use crate::xml::Writer;

const DEPTH_MAX: usize = 16;
/// Enough for 10,000 parts with their checksums.
const ELEMENTS_MAX: usize = 1 << 16;

/// With an element inside, one of these would read as empty, and so select other objects than were meant.
const ONLY_TEXT: [&str; 6] = ["Key", "Prefix", "Value", "VersionId", "ETag", "ID"];

/// Other names that SDKs give a root, which Amazon takes too.
const ALIASES: [(&str, &str); 3] = [
    ("CompleteMultipartUpload", "CompletedMultipartUpload"),
    ("CreateBucketConfiguration", "CreateBucketConstraint"),
    ("LifecycleConfiguration", "BucketLifecycleConfiguration"),
];

/// A client's XML, without attributes and namespaces.
#[derive(Clone, Debug, Default)]
pub struct Element {
    pub name: String,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    /// Reads a document that must have this root. A DOCTYPE is skipped, and any use of its entities refused.
    pub fn parse(bytes: &[u8], root: &str) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| MALFORMED_XML.saying("The XML must be UTF-8."))?;
        let mut reader = Reader::from_str(text.trim_start_matches('\u{feff}'));
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut current) = (Vec::new(), Self::default());
        let (mut count, mut doctype) = (0, String::new());
        loop {
            match reader.read_event().map_err(|_| MALFORMED_XML)? {
                Event::Start(start) => {
                    count += 1;
                    if count > ELEMENTS_MAX || open.len() == DEPTH_MAX {
                        let limits = format!("XML may have {ELEMENTS_MAX} elements, {DEPTH_MAX} deep.");
                        return Err(MALFORMED_XML.saying(limits));
                    }
                    let name = start.local_name().into_inner().to_owned();
                    open.push(std::mem::replace(&mut current, Self { name, ..Self::default() }));
                }
                Event::End(_) => {
                    let closed = std::mem::replace(&mut current, open.pop().ok_or(MALFORMED_XML)?);
                    if !closed.children.is_empty()
                        && (!closed.text.trim().is_empty() || ONLY_TEXT.contains(&&*closed.name))
                    {
                        return Err(MALFORMED_XML
                            .saying(format!("{} holds text or elements, not both.", closed.name)));
                    }
                    current.children.push(closed);
                }
                Event::Text(text) => current.text.push_str(&text.xml10_content()),
                Event::CData(text) => current.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => {
                    match reference.resolve_char_ref().map_err(|_| MALFORMED_XML)? {
                        Some(character) => current.text.push(character),
                        None => {
                            // As in Swift, an ACL does without an entity that lies outside the document.
                            let is_left_out = || {
                                root == "AccessControlPolicy"
                                    && doctype.contains(&format!("<!ENTITY {} SYSTEM", &*reference))
                            };
                            let text = resolve_xml_entity(&reference).or_else(|| is_left_out().then_some(""));
                            let refusal = || {
                                MALFORMED_XML.saying("Entities are not expanded; write their text in place.")
                            };
                            current.text.push_str(text.ok_or_else(refusal)?);
                        }
                    }
                }
                Event::DocType(text) => doctype = text.xml10_content().chars().take(1024).collect(),
                Event::Eof => break,
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
            }
        }
        let is_whole = open.is_empty() && current.children.len() == 1 && current.text.trim().is_empty();
        let is_root = |name: &str| name == root || ALIASES.contains(&(root, name));
        let element = current.children.pop().filter(|element| is_whole && is_root(&element.name));
        Ok(Self { name: root.to_owned(), ..element.ok_or(MALFORMED_XML)? })
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    /// A child's text exactly, as a key needs it.
    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.as_str())
    }

    /// A child's text without the spaces around it.
    pub fn word(&self, name: &str) -> Option<&str> {
        self.text_of(name).map(str::trim)
    }

    pub fn value<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.word(name).map(str::parse).transpose().map_err(|_| MALFORMED_XML)?)
    }

    /// Refuses a child that would otherwise be ignored, since ignoring it could change what is meant.
    pub fn allow_only(&self, names: &[&str]) -> Result<()> {
        match self.children.iter().find(|child| !names.contains(&child.name.as_str())) {
            Some(child) => Err(MALFORMED_XML.saying(format!("{} can't hold {}.", self.name, child.name))),
            None => Ok(()),
        }
    }

    /// As [`Element::allow_only`], and only tags may come more than once.
    pub fn allow_once(&self, names: &[&str]) -> Result<()> {
        self.allow_only(names)?;
        match names.iter().find(|name| **name != "Tag" && self.all(name).count() > 1) {
            Some(name) => Err(MALFORMED_XML.saying(format!("{} has more than one {name}.", self.name))),
            None => Ok(()),
        }
    }

    /// The document in the form that is kept, and shown to clients again.
    pub fn to_document(&self) -> Vec<u8> {
        Writer::document(&self.name, |xml| self.write_inside(xml))
    }

    fn write_inside(&self, xml: &mut Writer) {
        if self.children.is_empty() {
            xml.content(&self.text);
        }
        for child in &self.children {
            xml.element(&child.name, |xml| child.write_inside(xml));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Element;

    #[test]
    fn text_survives_reading_and_writing() {
        let text = "\u{feff}<?xml version='1.0'?>\r\n<s:A xmlns:s='x'>\r\n <B> &lt;&#13;&#x263A;<![CDATA[&]]></B><C/></s:A>\r\n";
        let first = Element::parse(text.as_bytes(), "A").unwrap();
        let second = Element::parse(&first.to_document(), "A").unwrap();
        assert_eq!((second.text_of("B"), second.text_of("C")), (Some(" <\r☺&"), Some("")));
    }

    #[test]
    fn what_would_read_as_another_key_is_refused() {
        for text in [
            r#"<!DOCTYPE A [<!ENTITY e ".tmp">]><A><Key>keep&e;</Key></A>"#,
            r#"<!DOCTYPE A [<!ENTITY e SYSTEM "name.txt">]><A><Key>keep&e;</Key></A>"#,
            "<A><Key>keep<B>.tmp</B></Key></A>",
            "<A><Prefix><B>logs/</B></Prefix></A>",
        ] {
            assert!(Element::parse(text.as_bytes(), "A").is_err(), "{text}");
        }
    }

    #[test]
    fn broken_deep_and_wide_documents_are_refused() {
        let deep = format!("{}{}", "<A>".repeat(17), "</A>".repeat(17));
        let wide = format!("<A>{}</A>", "<B/>".repeat(1 << 16));
        for text in ["", "<A>", "<A></B>", "<B/>", "<A/><A/>", "<A/>x", "<A>&b;</A>", &deep, &wide] {
            assert!(Element::parse(text.as_bytes(), "A").is_err(), "{:.20}", text);
        }
    }
}
