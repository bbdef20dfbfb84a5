//! A folder as HTML. Its ids and classes are Swift's, so that a site's stylesheet keeps working.

use apus_service::Sheet;
use apus_store::{Entry, Object};
use percent_encoding::utf8_percent_encode;
use quick_xml::escape::escape;

use crate::listing::iso_time;
use crate::path::{RESERVED, quote};

const STYLE: &str = "<style>body { font-family: system-ui, sans-serif } h1 { font-size: 1.2em } \
    th, td { padding: 0.1em 1.5em 0.1em 0; text-align: left }</style>";

pub struct Page<'a> {
    pub title: &'a str,
    pub prefix: &'a str,
    pub has_parent: bool,
    pub stylesheet: Option<&'a str>,
    /// Added to every link.
    pub query: &'a str,
}

impl Page<'_> {
    pub fn render(&self, sheet: &Sheet) -> Vec<u8> {
        let title = escape(self.title);
        let mut html = format!(
            "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n<title>Listing of {title}</title>\n{}\n</head>\n\
             <body>\n<h1 id=\"title\">Listing of {title}</h1>\n<table id=\"listing\">\n<tr id=\"heading\">\
             <th class=\"colname\">Name</th><th class=\"colsize\">Size</th><th class=\"coldate\">Date</th></tr>\n",
            self.style()
        );
        if self.has_parent {
            html += &self.row("id=\"parent\" class=\"item\"", "../", "../", "", "");
        }
        [html.as_bytes(), &sheet.folders, &sheet.items, b"</table>\n</body>\n</html>\n"].concat()
    }

    pub fn write(&self, sheet: &mut Sheet, entry: &Entry<Object>) {
        let name = entry.name().strip_prefix(self.prefix).unwrap_or_default();
        // With its dots encoded, no name reads as `..` to a client that tidies paths.
        let link = format!("./{}", utf8_percent_encode(name, const { &RESERVED.add(b'.') }));
        match entry {
            Entry::Folder(_) => {
                sheet.folders.extend(self.row("class=\"item subdir\"", &link, name, "", "").bytes())
            }
            Entry::Item { item, .. } => {
                let kinds = escape(item.attributes.content_type.to_lowercase().replace('/', " type-"));
                let (class, date) =
                    (format!("class=\"item type-{kinds}\""), iso_time(item.modified)[..19].replace('T', " "));
                sheet.items.extend(self.row(&class, &link, name, &size(item.listed_size()), &date).bytes());
            }
        }
    }

    fn row(&self, attributes: &str, link: &str, name: &str, size: &str, date: &str) -> String {
        format!(
            "<tr {attributes}><td class=\"colname\"><a href=\"{link}{}\">{}</a></td>\
             <td class=\"colsize\">{size}</td><td class=\"coldate\">{date}</td></tr>\n",
            escape(self.query),
            escape(name)
        )
    }

    fn style(&self) -> String {
        let url = match self.stylesheet {
            None => return STYLE.to_owned(),
            Some(url) if ["/", "http://", "https://"].iter().any(|start| url.starts_with(start)) => {
                utf8_percent_encode(url, const { &RESERVED.remove(b':') }).to_string()
            }
            Some(name) => "../".repeat(self.prefix.matches('/').count()) + &quote(name),
        };
        format!("<link rel=\"stylesheet\" type=\"text/css\" href=\"{url}\" />")
    }
}

fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}
