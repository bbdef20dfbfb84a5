//! A bucket as a website. Its visitors sign nothing, and get pages in place of XML.

use apus_gateway::Response;
use apus_gateway::header::{self, Headers};
use apus_gateway::web::{self, Folder};
use http::header::{ALLOW, HOST, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::utf8_percent_encode;

use crate::address::{RESERVED_IN_PATH, key_name};
use crate::bucket::website::{NO_WEBSITE, Redirect, Website};
use crate::call::Call;
use crate::error::{ACCESS_DENIED, Error, METHOD_NOT_ALLOWED, NO_SUCH_KEY, Result};
use crate::object::{self, REDIRECT_HEADER};
use crate::reply;

struct Site<'a> {
    call: &'a Call<'a>,
    settings: Website,
    /// What the visitor asks for. It is empty for the root.
    key: &'a str,
}

pub async fn serve<'a>(call: &'a Call<'a>) -> Result<Response> {
    let outcome = async { Site::load(call).await?.answer().await };
    Ok(outcome.await.unwrap_or_else(|error| {
        error.log(format_args!("{} {} {}", call.context.transaction, call.method, call.uri.path()));
        error.into_page(&call.context.transaction, call.method == Method::HEAD)
    }))
}

impl<'a> Site<'a> {
    async fn load(call: &'a Call<'a>) -> Result<Self> {
        if !matches!(call.method, Method::GET | Method::HEAD) {
            return Err(
                Error::from(METHOD_NOT_ALLOWED).with_header(ALLOW, HeaderValue::from_static("GET, HEAD"))
            );
        }
        let container = match call.find((call.bucket()?, None)).await {
            Err(error) if error.is(ACCESS_DENIED) => None,
            found => found?.container,
        };
        let settings = container.as_ref().and_then(Website::of).ok_or(NO_WEBSITE)?;
        Ok(Self { call, settings, key: call.address.key.as_deref().unwrap_or_default() })
    }

    async fn answer(&self) -> Result<Response> {
        if let Some(redirect) = self.redirect_by_rule(None) {
            return Ok(redirect);
        }
        let error = match self.open().await {
            Ok(mut page) => {
                let location = page.headers_mut().remove(REDIRECT_HEADER);
                return Ok(
                    location.map_or(page, |location| redirect(StatusCode::MOVED_PERMANENTLY, location))
                );
            }
            Err(error) => error,
        };
        match self.redirect_by_rule(Some(error.status())) {
            Some(redirect) => {
                error.log(&self.call.context.transaction);
                Ok(redirect)
            }
            None => web::error_page(self, error.status()).await.ok_or(error),
        }
    }

    /// The object that has the key, or else the index of the folder that has.
    async fn open(&self) -> Result<Response> {
        let mut absence = None;
        if web::prefix_of(self.key) != self.key {
            match web::Site::page(self, self.key).await {
                Err(error) if <Self as web::Site>::is_absence(&error) => absence = Some(error),
                outcome => return outcome,
            }
        }
        match web::open_folder(self, self.key).await? {
            Folder::Index(index) => Ok(index),
            Folder::NeedsSlash => {
                Ok(redirect(StatusCode::FOUND, header::value(self.path_to(&format!("{}/", self.key)))))
            }
            Folder::NoIndex(refusal) => Err(absence.or(refusal).unwrap_or_else(|| NO_SUCH_KEY.into())),
        }
    }

    /// By the first rule for the key that is about this failure, or with `None` about none.
    fn redirect_by_rule(&self, failure: Option<StatusCode>) -> Option<Response> {
        let fits = |rule: &&Redirect| rule.after == failure && self.key.starts_with(&rule.prefix);
        let (rule, context) = (self.settings.rules.iter().find(fits)?, &self.call.context);
        let protocol = rule.protocol.as_deref().unwrap_or(if context.secure { "https" } else { "http" });
        let host = rule.host.as_deref().or(self.call.headers.text(HOST)).unwrap_or_default();
        // What the rule says stands as it is, since sites write `#` and `?` there.
        let path = match (&rule.new_key, &rule.new_prefix) {
            (Some(key), _) => format!("/{key}"),
            (_, Some(prefix)) => {
                format!("/{prefix}{}{}", encode(&self.key[rule.prefix.len()..]), self.query())
            }
            _ => self.path_to(self.key),
        };
        let location = header::value(format!("{protocol}://{host}{path}"));
        Some(redirect(rule.status.unwrap_or(StatusCode::MOVED_PERMANENTLY), location))
    }

    /// With the visitor's query. Two slashes at its start would read as another host.
    fn path_to(&self, key: &str) -> String {
        let (slash, rest) = key.strip_prefix('/').map_or(("", key), |rest| ("%2F", rest));
        format!("/{slash}{}{}", encode(rest), self.query())
    }

    fn query(&self) -> String {
        self.call.uri.query().map(|query| format!("?{query}")).unwrap_or_default()
    }

    async fn get(&self, name: &str, headers: HeaderMap) -> Result<Response> {
        object::get(&self.call.for_key(key_name(name)?, self.call.method.clone(), headers)).await
    }
}

impl web::Site for Site<'_> {
    type Refusal = Error;

    fn index_name(&self) -> Option<&str> {
        self.settings.index.as_deref()
    }

    fn error_name(&self, status: StatusCode) -> Option<String> {
        self.settings
            .error
            .clone()
            .filter(|_| [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].contains(&status))
    }

    /// A visitor who may not list the bucket isn't told which of the two it is.
    fn is_absence(error: &Error) -> bool {
        error.is(NO_SUCH_KEY) || error.is(ACCESS_DENIED)
    }

    async fn page(&self, name: &str) -> Result<Response> {
        self.get(name, self.call.headers.clone()).await
    }

    async fn whole_page(&self, name: &str) -> Result<Response> {
        self.get(name, HeaderMap::new()).await
    }
}

fn encode(key: &str) -> impl std::fmt::Display {
    utf8_percent_encode(key, RESERVED_IN_PATH)
}

fn redirect(status: StatusCode, location: HeaderValue) -> Response {
    let mut response = reply::empty(status);
    response.headers_mut().insert(LOCATION, location);
    response
}
