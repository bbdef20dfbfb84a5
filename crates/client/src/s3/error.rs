use super::Node;
use crate::Answer;

const ERROR_BYTES_MAX: usize = 64 << 10;
const MESSAGE_CHARACTERS_MAX: usize = 300;

/// `peer` is what the client calls the server.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Http(#[from] crate::Error),
    /// `code` is S3's, such as `NoSuchKey`. The answer to a HEAD has none. `region` is one that the server asks for.
    #[error("the {peer} answered {status}{}", explain(*status, code, message))]
    Refused { peer: &'static str, status: u16, code: String, message: String, region: Option<String> },
    #[error("the {peer} sent an answer that isn't S3's: {what} is missing or malformed")]
    Malformed { peer: &'static str, what: &'static str },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(super) async fn of_answer(peer: &'static str, mut answer: Answer) -> Self {
        let root = Node::parse(&answer.bytes(ERROR_BYTES_MAX).await.unwrap_or_default());
        let mut error = Self::of_document(peer, answer.status, &root.unwrap_or_default());
        if let Self::Refused { region: region @ None, .. } = &mut error {
            *region = answer.headers.text("x-amz-bucket-region").map(one_line);
        }
        error
    }

    pub(super) fn of_document(peer: &'static str, status: u16, root: &Node) -> Self {
        let [code, message, region] =
            ["Code", "Message", "Region"].map(|name| root.text_of(name).map(one_line));
        Self::Refused {
            peer,
            status,
            code: code.unwrap_or_default(),
            message: message.unwrap_or_default(),
            region,
        }
    }

    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }

    pub fn code(&self) -> &str {
        if let Self::Refused { code, .. } = self { code } else { "" }
    }

    /// Whether the same request may succeed later, with nobody changing a setting.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Http(crate::Error::Link { .. } | crate::Error::Body { .. }))
            || matches!(self.status(), Some(408 | 429 | 500 | 502..=504))
            || matches!(self.code(), "RequestTimeout" | "OperationAborted" | "IncompleteBody")
    }
}

fn one_line(text: &str) -> String {
    text.trim()
        .chars()
        .map(|it| if it.is_control() { ' ' } else { it })
        .take(MESSAGE_CHARACTERS_MAX)
        .collect()
}

fn explain(status: u16, code: &str, message: &str) -> String {
    let hint = if (300..400).contains(&status) { ", a redirect, which is not followed" } else { "" };
    match (code, message) {
        ("", _) => hint.into(),
        (code, "") => format!("{hint} ({code})"),
        (code, message) => format!("{hint} ({code}: {message})"),
    }
}
