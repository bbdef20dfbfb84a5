//! Choosing text, JSON or XML.

use http::header::ACCEPT;
use http::{HeaderMap, StatusCode};

use crate::query::Query;
use crate::refusal::{Refusal, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Xml,
    /// XML under its other media type.
    TextXml,
}

impl Format {
    /// The format of a listing: `format=` beats `Accept`.
    pub fn of_listing(query: &Query, headers: &HeaderMap) -> Result<Self> {
        match query.non_empty("format") {
            Some(name) if name.eq_ignore_ascii_case("json") => Ok(Self::Json),
            Some(name) if name.eq_ignore_ascii_case("xml") => Ok(Self::Xml),
            Some(_) => Ok(Self::Text),
            None => Self::accepted(headers),
        }
    }

    pub fn accepted(headers: &HeaderMap) -> Result<Self> {
        Self::accepted_among(headers, &[Self::Text, Self::Json, Self::Xml, Self::TextXml])
    }

    /// The format that `Accept` rates highest. Among equals, an exact type beats a wildcard.
    pub fn accepted_among(headers: &HeaderMap, offers: &[Self]) -> Result<Self> {
        let Some(accept) = headers.get(ACCEPT).filter(|value| !value.is_empty()) else {
            return offers.first().copied().ok_or_else(|| StatusCode::NOT_ACCEPTABLE.into());
        };
        let wishes = accept.to_str().ok().and_then(|text| text.split(',').map(parse_wish).collect());
        let mut wishes: Vec<_> = wishes.ok_or_else(|| Refusal::bad_request("Invalid Accept header"))?;
        wishes.sort_by(|(a, a_quality), (b, b_quality)| {
            b_quality.total_cmp(a_quality).then(a.contains(&"*").cmp(&b.contains(&"*")))
        });
        let offer = |(wanted, _): &([&str; 2], f32)| {
            offers.iter().copied().find(|format| {
                let offered = format.media_type().split('/');
                offered
                    .zip(wanted)
                    .all(|(offered, wanted)| *wanted == "*" || wanted.eq_ignore_ascii_case(offered))
            })
        };
        wishes.iter().find_map(offer).ok_or_else(|| StatusCode::NOT_ACCEPTABLE.into())
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Text => "text/plain; charset=utf-8",
            Self::Json => "application/json; charset=utf-8",
            Self::Xml => "application/xml; charset=utf-8",
            Self::TextXml => "text/xml; charset=utf-8",
        }
    }

    pub fn media_type(self) -> &'static str {
        self.content_type().trim_end_matches("; charset=utf-8")
    }
}

fn parse_wish(text: &str) -> Option<([&str; 2], f32)> {
    let mut pieces = text.split(';').map(str::trim);
    // Java's default header has a bare `*` among its types.
    let (kind, subtype) =
        pieces.next().map(|range| if range == "*" { "*/*" } else { range })?.split_once('/')?;
    let is_token = |text: &str| !text.is_empty() && !text.contains(|c| "()<>@:\"/[]?={} \\".contains(c));
    let mut quality = None;
    for parameter in pieces {
        let (name, value) = parameter.split_once('=')?;
        if name.trim() == "q" && quality.replace(value.trim().parse().ok()?).is_some() {
            return None;
        }
    }
    (is_token(kind) && is_token(subtype)).then_some(([kind, subtype], quality.unwrap_or(1.0)))
}

#[cfg(test)]
mod tests {
    use super::{ACCEPT, Format, HeaderMap};

    #[test]
    fn the_best_rated_known_type_is_chosen() {
        for (accept, expected) in [
            ("*/*", Ok(Format::Text)),
            ("application/*", Ok(Format::Json)),
            ("*/*, text/xml", Ok(Format::TextXml)),
            ("text/plain;q=0.5, application/xml; q=0.9, image/png", Ok(Format::Xml)),
            ("text/html, *; q=.2", Ok(Format::Text)),
            ("image/png", Err(406)),
            ("json", Err(400)),
            ("text/plain;q=x", Err(400)),
            ("text/plain;q=1;q=0", Err(400)),
        ] {
            let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
            assert_eq!(
                Format::accepted(&headers).map_err(|refusal| refusal.status().as_u16()),
                expected,
                "{accept}"
            );
        }
    }
}
