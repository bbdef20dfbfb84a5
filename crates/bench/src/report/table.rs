//! A table that prints as text or as HTML.

use std::fmt::Write;

use quick_xml::escape::escape;

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// The rows that add up others.
    pub sums: Vec<usize>,
}

pub struct Column {
    /// A heading that neighbours share; may be empty.
    group: &'static str,
    heading: String,
    is_number: bool,
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self { group: "", heading: heading.into(), is_number: false }
    }

    pub fn number(heading: &str) -> Self {
        Self::grouped("", heading)
    }

    pub fn grouped(group: &'static str, heading: &str) -> Self {
        Self { group, heading: heading.into(), is_number: true }
    }
}

/// Names come from files and servers, and must not steer a terminal or break an SVG.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Text as it stands in HTML or SVG.
pub fn markup(text: &str) -> String {
    escape(printable(text)).into_owned()
}

impl Table {
    fn groups(&self) -> impl Iterator<Item = &[Column]> {
        let has_any = self.columns.iter().any(|column| !column.group.is_empty());
        self.columns.chunk_by(|one, next| one.group == next.group).filter(move |_| has_any)
    }

    pub fn text(&self) -> String {
        const GAP: &str = "  ";
        let headings: Vec<_> = self.columns.iter().map(|column| column.heading.clone()).collect();
        let rows = || std::iter::once(&headings).chain(&self.rows);
        let width = |index: usize| rows().map(|row| row[index].chars().count()).max().unwrap_or(0).min(200);
        let widths: Vec<_> = (0..self.columns.len()).map(width).collect();

        let mut lines = Vec::new();
        let mut unused = widths.iter();
        let groups = self.groups().map(|columns| {
            let room = unused.by_ref().take(columns.len()).sum::<usize>() + GAP.len() * (columns.len() - 1);
            match columns[0].group {
                "" => " ".repeat(room),
                group => format!("{:-^room$}", format!(" {group} ")),
            }
        });
        lines.push(groups.collect::<Vec<_>>().join(GAP));
        for row in rows() {
            let cells = row.iter().zip(&self.columns).zip(&widths).map(|((cell, column), &width)| {
                if column.is_number { format!("{cell:>width$}") } else { format!("{cell:width$}") }
            });
            lines.push(cells.collect::<Vec<_>>().join(GAP));
        }
        lines.iter().filter(|line| !line.is_empty()).map(|line| printable(line.trim_end()) + "\n").collect()
    }

    pub fn html(&self) -> String {
        let class = |column: &Column| if column.is_number { " class=\"number\"" } else { "" };
        let mut html = String::from("<div class=\"table\"><table><thead>");
        if self.groups().next().is_some() {
            html += "<tr class=\"groups\">";
            for columns in self.groups() {
                let _ = write!(html, "<th colspan=\"{}\">{}</th>", columns.len(), columns[0].group);
            }
            html += "</tr>";
        }
        html += "<tr>";
        for column in &self.columns {
            let _ = write!(html, "<th scope=\"col\"{}>{}</th>", class(column), markup(&column.heading));
        }
        html += "</tr></thead><tbody>\n";
        for (index, row) in self.rows.iter().enumerate() {
            html += if self.sums.contains(&index) { "<tr class=\"sum\">" } else { "<tr>" };
            for (cell, column) in row.iter().zip(&self.columns) {
                let _ = write!(html, "<td{}>{}</td>", class(column), markup(cell));
            }
            html += "</tr>\n";
        }
        html + "</tbody></table></div>\n"
    }
}
