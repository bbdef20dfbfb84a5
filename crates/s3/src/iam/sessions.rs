//! STS. Apus has no roles: a session has its caller's rights, within any policy that it is given.

use std::time::Duration;

use apus_auth::rights::{Names, Refused, Temporary, Wanted};
use apus_iam::{Action, Policy, Purpose};
use apus_service::directory::Refusal;
use apus_store::Timestamp;

use super::form::Form;
use super::{Fragment, INVALID, fragment};
use crate::error::{ACCESS_DENIED, Error, Result, code};
use crate::time;
use crate::xml::Writer;

pub const ACTIONS: [&str; 4] =
    ["AssumeRole", "AssumeRoleWithWebIdentity", "GetCallerIdentity", "GetSessionToken"];
const POLICY_BYTES_MAX: usize = 2048;

pub async fn act(form: Form<'_>, action: &str) -> Result<Fragment> {
    let (service, requester) = (form.0.service(), form.requester());
    match action {
        "AssumeRole" => {
            form.caller()?;
            // No role's trust rests on an external id, so it has nothing to prove.
            let wanted = wanted(
                form.allow_only("RoleArn RoleSessionName Policy DurationSeconds ExternalId")?,
                [1, 12],
            )?;
            let role = form.get("RoleArn").and_then(|arn| arn.split_once(":role/")).unwrap_or_default().1;
            let session = service.open_session(requester, (Action::AssumeRole, Some(role)), wanted)?;
            fragment(|xml| write_role(xml, &session, wanted))
        }
        "GetSessionToken" => {
            form.caller()?;
            let wanted = wanted(form.allow_only("DurationSeconds")?, [12, 36])?;
            let session = service.open_session(requester, (Action::GetSessionToken, None), wanted)?;
            fragment(|xml| write_credentials(xml, &session))
        }
        "AssumeRoleWithWebIdentity" => {
            let wanted = wanted(
                form.allow_only("RoleArn RoleSessionName Policy DurationSeconds WebIdentityToken")?,
                [1, 12],
            )?;
            let none = || Refused::Invalid("the settings name no provider under oidc".into());
            let account = form.get("RoleArn").and_then(|arn| arn.split(':').nth(4));
            let providers = service.auth().providers().ok_or_else(none)?;
            let who = providers.identify(form.require("WebIdentityToken")?, account).await;
            let who = who.inspect_err(|cause| requester.note_sign_in(None, Some(cause)))?;
            let session = service.open_web_session(requester, who.clone(), wanted)?;
            fragment(|xml| {
                write_role(xml, &session, wanted);
                xml.text("SubjectFromWebIdentityToken", who.claim("sub"));
                xml.text("Audience", who.claim("aud"));
                xml.text("Provider", who.claim("iss"));
            })
        }
        _ => {
            let names = Names::of(form.caller()?);
            fragment(|xml| {
                xml.text("Arn", names.arn());
                xml.optional("UserId", requester.user_id());
                xml.text("Account", names.account);
            })
        }
    }
}

fn wanted(form: Form<'_>, [usual_hours, most_hours]: [u64; 2]) -> Result<Wanted<'_>> {
    let seconds = form.get("DurationSeconds").map_or(Some(usual_hours * 3600), |text| text.parse().ok());
    let seconds = seconds.filter(|seconds| (900..=most_hours * 3600).contains(seconds));
    let seconds = seconds
        .ok_or_else(|| INVALID.saying(format!("DurationSeconds is from 900 to {}.", most_hours * 3600)))?;
    let (name, policy) = (form.get("RoleSessionName").unwrap_or_default(), form.get("Policy"));
    if name.len() > 64 || policy.is_some_and(|text| text.len() > POLICY_BYTES_MAX) {
        return Err(
            INVALID.saying(format!("RoleSessionName has at most 64 bytes, and Policy {POLICY_BYTES_MAX}."))
        );
    }
    policy.map(|text| Policy::parse(text.as_bytes(), Purpose::Caller)).transpose().map_err(Refusal::from)?;
    Ok(Wanted { name, life: Duration::from_secs(seconds), policy })
}

fn write_role(xml: &mut Writer, session: &Temporary, wanted: Wanted<'_>) {
    let names = Names::of(&session.shown);
    write_credentials(xml, session);
    xml.element("AssumedRoleUser", |xml| {
        let role = names.user.trim_end_matches('/');
        xml.text("Arn", format_args!("arn:aws:sts::{}:assumed-role/{role}/{}", names.account, wanted.name));
        xml.text("AssumedRoleId", format_args!("{}:{}", session.access_key, wanted.name));
    });
}

fn write_credentials(xml: &mut Writer, session: &Temporary) {
    xml.element("Credentials", |xml| {
        xml.text("AccessKeyId", &session.access_key);
        xml.text("SecretAccessKey", session.secret.reveal());
        xml.text("SessionToken", &session.token);
        xml.text("Expiration", time::iso(Timestamp::from_seconds(session.expires_seconds)));
    });
}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        match refused {
            // The cause may name a host, and the caller is a stranger. The log has it.
            Refused::Unavailable(_) => {
                code(503, "IDPCommunicationError", "The identity provider can't be asked. Try again later.")
                    .into()
            }
            Refused::Expired => code(400, "ExpiredTokenException", "").saying(refused.to_string()),
            Refused::Invalid(_) => code(400, "InvalidIdentityToken", "").saying(refused.to_string()),
            Refused::NoRule => ACCESS_DENIED.saying(refused.to_string()),
        }
    }
}
