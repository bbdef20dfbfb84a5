//! The XML that servers answer with.

use quick_xml::Reader;
use quick_xml::escape::{escape, resolve_xml_entity};
use quick_xml::events::Event;

const DEPTH_MAX: usize = 32;

/// An element, without its attributes and namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub text: String,
    pub children: Vec<Node>,
}

impl Node {
    pub fn leaf(name: &str, text: impl ToString) -> Self {
        Self { name: name.into(), text: text.to_string(), children: Vec::new() }
    }

    pub fn holding(name: &str, children: impl IntoIterator<Item = Self>) -> Self {
        Self { name: name.into(), text: String::new(), children: children.into_iter().collect() }
    }

    /// The root of a whole document.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader::from_str(str::from_utf8(bytes).ok()?);
        reader.config_mut().expand_empty_elements = true;
        let mut path = vec![Self::default()];
        while path.len() <= DEPTH_MAX {
            let text = &mut path.last_mut()?.text;
            match reader.read_event().ok()? {
                Event::Start(start) => path.push(Self::leaf(start.local_name().into_inner(), "")),
                Event::End(_) => {
                    let mut ended = path.pop()?;
                    if !ended.children.is_empty() {
                        ended.text.clear();
                    }
                    path.last_mut()?.children.push(ended);
                }
                Event::Text(piece) => *text += &piece.xml10_content(),
                Event::CData(piece) => *text += &piece.xml10_content(),
                Event::GeneralRef(name) => match name.resolve_char_ref().ok()? {
                    Some(character) => text.push(character),
                    None => *text += resolve_xml_entity(&name)?,
                },
                Event::Eof => return path.pop().filter(|_| path.is_empty())?.children.pop(),
                _ => {}
            }
        }
        None
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |node| node.name == name)
    }

    pub fn first(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|node| node.name == name)
    }

    pub fn text_of(&self, name: &str) -> Option<&str> {
        Some(&self.first(name)?.text)
    }

    /// As the body of a request.
    pub fn to_xml(&self) -> String {
        self.written(" xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"")
    }

    fn written(&self, attributes: &str) -> String {
        let inside: String = self.children.iter().map(|node| node.written("")).collect();
        format!("<{0}{attributes}>{1}{inside}</{0}>", self.name, escape(self.text.as_str()))
    }
}
