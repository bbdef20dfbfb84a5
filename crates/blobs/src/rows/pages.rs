use apus_catalog::{Catalog, Direction, ROUTINE_KEYS_MAX, Range, Row};

use crate::Result;

/// The rows of a range, a page at a time. Pages are not of one snapshot.
pub struct Pages<'a> {
    catalog: &'a dyn Catalog,
    rest: Option<Range>,
}

impl<'a> Pages<'a> {
    /// A routine commit can change every row of a page, and check a few others.
    pub const ROWS: usize = ROUTINE_KEYS_MAX - 6;

    pub fn new(catalog: &'a dyn Catalog, range: Range) -> Self {
        Self { catalog, rest: Some(range) }
    }

    /// Never an empty page.
    pub async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        let Some(range) = self.rest.take() else { return Ok(None) };
        let page = self.catalog.scan(range.clone(), Direction::Forward, Self::ROWS).await?;
        self.rest = page.get(Self::ROWS - 1).map(|(last, _)| range.after(last));
        Ok(Some(page).filter(|page| !page.is_empty()))
    }

    /// Only for a range that is known to be small.
    pub async fn all(mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(page) = self.next().await? {
            rows.extend(page);
        }
        Ok(rows)
    }
}
