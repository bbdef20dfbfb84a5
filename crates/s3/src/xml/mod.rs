//! The XML of requests and answers.

mod element;
mod writer;

pub use self::element::Element;
pub use self::writer::Writer;
