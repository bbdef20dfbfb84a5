use serde::Deserialize;

/// A pattern for whole paths, as in Keystone's access rules: `*` and `{name}` stand for one or more bytes
/// other than a slash, and `**` for anything or nothing.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct PathPattern(Vec<Piece>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    Byte(u8),
    AnyButSlash,
    /// Any number of bytes, with slashes or without.
    Run {
        crosses_slashes: bool,
    },
}

impl From<String> for PathPattern {
    fn from(text: String) -> Self {
        let mut pieces = Vec::new();
        let mut rest = text.as_bytes();
        while let Some(&byte) = rest.first() {
            let wildcard_length = match byte {
                b'*' => Some(1),
                b'{' => rest.iter().position(|&byte| byte == b'}').map(|end| end + 1),
                _ => None,
            };
            if let Some(after) = rest.strip_prefix(b"**") {
                pieces.push(Piece::Run { crosses_slashes: true });
                rest = after;
            } else if let Some(length) = wildcard_length {
                pieces.extend([Piece::AnyButSlash, Piece::Run { crosses_slashes: false }]);
                rest = &rest[length..];
            } else {
                pieces.push(Piece::Byte(byte));
                rest = &rest[1..];
            }
        }
        Self(pieces)
    }
}

impl PathPattern {
    /// For text that is no path: `*` stands for anything or nothing, and nothing else is special.
    pub(crate) fn of_text(text: &str) -> Self {
        let piece =
            |byte| if byte == b'*' { Piece::Run { crosses_slashes: true } } else { Piece::Byte(byte) };
        Self(text.bytes().map(piece).collect())
    }

    /// Lets `*` stand for no bytes too, as it does in a shell.
    pub fn loosened(mut self) -> Self {
        self.0.retain(|piece| *piece != Piece::AnyButSlash);
        self
    }

    /// Takes time in proportion to the pattern's length times the path's, whatever the wildcards.
    pub fn matches(&self, path: &str) -> bool {
        let path = path.as_bytes();
        // Whether the pieces so far can match the first `index` bytes.
        let mut reached = vec![false; path.len() + 1];
        reached[0] = true;
        for &piece in &self.0 {
            if let Piece::Run { crosses_slashes } = piece {
                for (index, &byte) in path.iter().enumerate() {
                    reached[index + 1] |= reached[index] && (crosses_slashes || byte != b'/');
                }
                continue;
            }
            for (index, &byte) in path.iter().enumerate().rev() {
                let fits = piece == Piece::Byte(byte) || (piece == Piece::AnyButSlash && byte != b'/');
                reached[index + 1] = reached[index] && fits;
            }
            reached[0] = false;
            if !reached.contains(&true) {
                return false;
            }
        }
        reached[path.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::PathPattern;

    #[test]
    fn one_star_stays_in_its_segment_and_two_do_not() {
        for (pattern, path, expected) in [
            ("/v1/*/photos", "/v1/AUTH_a/photos", true),
            ("/v1/*/photos", "/v1/AUTH_a/photos/x", false),
            ("/v1/*/photos", "/v1/AUTH_a/b/photos", false),
            ("/v1/*/photos", "/v1//photos", false),
            ("/v1/{account}/c/**", "/v1/AUTH_a/c/", true),
            ("/v1/{account}/c/**", "/v1/AUTH_a/c/d/e", true),
            ("/v1/{account}/c/**", "/v1/AUTH_a/cd/e", false),
            ("/**.jpg", "/v1/a/é/b.jpg", true),
            ("/**.jpg", "/v1/a/b.jpg/c", false),
            ("/a{b", "/a{b", true),
            ("", "/", false),
        ] {
            assert_eq!(PathPattern::from(pattern.to_owned()).matches(path), expected, "{pattern} {path}");
        }
    }
}
