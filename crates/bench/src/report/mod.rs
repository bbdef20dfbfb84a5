//! Results for people and for spreadsheets.

mod bars;
mod charts;
mod csv;
mod html;
mod svg;
mod table;
mod tables;
mod text;

pub use self::charts::svg_files;
pub use self::csv::csv;
pub use self::html::html;
pub use self::text::text;
