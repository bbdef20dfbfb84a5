//! A browser's way to an OpenID Connect provider and back, by an authorization code with PKCE.

use std::time::Duration;

use apus_auth::rights::{Journey, Provider, Refused, Wanted};
use apus_gateway::{Context, Response};
use http::header::{HOST, LOCATION};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::cookie::{self, HOME};
use crate::api::{self, Refusal, Result};
use crate::shared::{Shared, random_secret};

/// Holds the provider's name and the journey's verifier.
pub(super) const COOKIE: &str = "apus-sign-in";
const SESSION_LIFE: Duration = Duration::from_hours(12);

pub(super) fn offered(admin: &Shared) -> impl Iterator<Item = &Provider> {
    admin
        .node
        .auth
        .providers()
        .into_iter()
        .flat_map(|all| all.iter())
        .filter(|provider| provider.settings.console)
}

pub(super) async fn leave(
    admin: &Shared,
    name: &str,
    headers: &HeaderMap,
    context: &Context,
) -> Result<Response> {
    let provider =
        offered(admin).find(|provider| provider.settings.name == name).ok_or_else(Refusal::no_route)?;
    let verifier = [random_secret(), random_secret()]
        .into_iter()
        .collect::<std::io::Result<String>>()
        .map_err(Refusal::internal)?;
    let journey = Journey { redirect: &home_url(headers, context), verifier: &verifier };
    let url = provider.authorization_url(&journey).await.map_err(refusal)?;
    let mut response = api::text(StatusCode::FOUND, "");
    response.headers_mut().insert(LOCATION, HeaderValue::try_from(url).map_err(Refusal::internal)?);
    cookie::set(&mut response, (COOKIE, Some(&format!("{name}.{verifier}"))), context)?;
    Ok(response)
}

/// The token of a browser that the provider has sent back with this query.
pub(super) async fn arrive(
    admin: &Shared,
    query: &str,
    headers: &HeaderMap,
    context: &Context,
) -> Result<String> {
    let field = |wanted| {
        form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == wanted).unwrap_or_default().1
    };
    let redirect = &home_url(headers, context);
    let mut begun = cookie::all(headers, COOKIE).filter_map(|value| {
        let (name, verifier) = value.split_once('.')?;
        Some((
            offered(admin).find(|provider| provider.settings.name == name)?,
            Journey { redirect, verifier },
        ))
    });
    let begun = begun.find(|(_, journey)| journey.state() == field("state")).zip(admin.node.auth.providers());
    let ((provider, journey), providers) = begun
        .ok_or_else(|| Refusal::bad_request("this sign-in was not begun in this browser; begin again"))?;
    if field("code").is_empty() {
        return Err(Refusal::bad_request(format!(
            "the provider refused the sign-in: {:.100}",
            field("error")
        )));
    }
    let stranger = api::requester(admin, context);
    // Either way the answer is the console's page.
    stranger.conclude(StatusCode::OK.as_u16());
    let who = providers.redeem(provider, &field("code"), &journey).await;
    let who = who.inspect_err(|cause| stranger.note_sign_in(None, Some(cause))).map_err(refusal)?;
    let wanted = Wanted { name: "console", life: SESSION_LIFE, policy: None };
    let session = admin.service.open_web_session(&stranger, who, wanted);
    Ok(session.map_err(|cause| Refusal::new(StatusCode::FORBIDDEN, cause))?.bearer.reveal().to_owned())
}

/// The provider sends browsers only to addresses that are registered with it, whatever host a client names.
fn home_url(headers: &HeaderMap, context: &Context) -> String {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    format!("{}://{host}{HOME}", if context.secure { "https" } else { "http" })
}

fn refusal(refused: Refused) -> Refusal {
    match refused {
        // The cause may name a host, and the caller is a stranger.
        Refused::Unavailable(_) => {
            tracing::error!("{refused}");
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the identity provider can't be asked; the server's log says why",
            )
        }
        _ => Refusal::new(StatusCode::FORBIDDEN, refused),
    }
}
