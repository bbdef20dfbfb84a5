//! IAM and STS, which share the port. Both take a form at the root, and answer in XML.

mod form;
mod keys;
mod sessions;
mod users;

use apus_gateway::header::Headers;
use apus_gateway::{Body, Request, Response, TransactionId};
use apus_service::directory::Refusal;
use http::Method;
use http::header::CONTENT_TYPE;

use self::form::Form;
use crate::call::Call;
use crate::error::{Code, Error, Result, code};
use crate::reply;
use crate::xml::Writer;

/// A policy or a web identity token of the largest size fits, percent-encoded.
const FORM_BYTES_MAX: usize = 80 << 10;
const INVALID: Code = code(400, "ValidationError", "");
const NO_SUCH_ENTITY: Code = code(404, "NoSuchEntity", "Apus's users have keys, and no passwords.");

/// What goes inside an answer's `Result`, if it has one.
type Fragment = Option<Vec<u8>>;

pub fn is_wanted(request: &Request) -> bool {
    let is_form = |kind: &str| kind.starts_with("application/x-www-form-urlencoded");
    let names_action = |query: &str| query.split('&').any(|pair| pair.starts_with("Action="));
    request.uri().path() == "/"
        && matches!(*request.method(), Method::GET | Method::POST)
        && (request.uri().query().is_some_and(names_action)
            || (request.method() == Method::POST
                && request.headers().text(CONTENT_TYPE).is_some_and(is_form)))
}

pub async fn read_form(body: Body) -> Result<bytes::Bytes> {
    body.read_to_end(FORM_BYTES_MAX).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::FileTooLarge => {
            INVALID.saying(format!("A request has at most {FORM_BYTES_MAX} bytes."))
        }
        _ => error.into(),
    })
}

pub async fn answer(call: &Call<'_>) -> Response {
    act(call).await.unwrap_or_else(|error| refusal(&error, &call.context.transaction))
}

async fn act(call: &Call<'_>) -> Result<Response> {
    let (form, action) = (Form(call), call.query.text("Action"));
    let (namespace, result) = match sessions::ACTIONS.contains(&action) {
        true => (" xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\"", sessions::act(form, action).await?),
        false => (" xmlns=\"https://iam.amazonaws.com/doc/2010-05-08/\"", users::act(form, action).await?),
    };
    let mut document = Vec::new();
    Writer::append_with(&mut document, &format!("{action}Response"), namespace, |xml| {
        result.iter().for_each(|result| xml.element(&format!("{action}Result"), |xml| xml.include(result)));
        xml.element("ResponseMetadata", |xml| xml.text("RequestId", &call.context.transaction));
    });
    Ok(reply::xml(document))
}

pub fn refusal(error: &Error, transaction: &TransactionId) -> Response {
    error.log(transaction);
    let mut response = reply::xml(Writer::bare("ErrorResponse", |xml| {
        xml.element("Error", |xml| {
            xml.text("Type", if error.status().is_server_error() { "Receiver" } else { "Sender" });
            error.write(xml);
        });
        xml.text("RequestId", transaction);
    }));
    *response.status_mut() = error.status();
    response
}

fn fragment(write: impl FnOnce(&mut Writer)) -> Result<Fragment> {
    Ok(Some(Writer::fragment(write)))
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal {
            Refusal::Denied(_) => code(403, "AccessDenied", ""),
            Refusal::Missing(_) => NO_SUCH_ENTITY,
            Refusal::Exists(_) => code(409, "EntityAlreadyExists", ""),
            Refusal::Conflict(_) => code(409, "DeleteConflict", ""),
            Refusal::Invalid(_) => INVALID,
            Refusal::TooMany(_) => code(409, "LimitExceeded", ""),
            Refusal::Policy(_) => code(400, "MalformedPolicyDocument", ""),
            Refusal::Store(error) => return error.into(),
        };
        kind.saying(refusal.to_string())
    }
}
