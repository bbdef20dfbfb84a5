//! Users' access keys.

use apus_service::directory::{KeySummary, NewKey};

use super::form::Form;
use super::users::{bare, unknown};
use super::{Fragment, INVALID, fragment};
use crate::error::Result;
use crate::time;
use crate::xml::Writer;

pub async fn act(form: Form<'_>, action: &str) -> Result<Fragment> {
    let (directory, caller, user) = (form.directory()?, form.requester(), form.user()?);
    let key = |known| Result::<_>::Ok((form.allow_only(known)?.require("AccessKeyId")?, Some(&*user)));
    match action {
        "CreateAccessKey" => {
            form.allow_only("UserName")?;
            let made = directory.add_key(caller, &user, NewKey::default()).await?;
            fragment(|xml| {
                xml.element("AccessKey", |xml| {
                    write(xml, &made);
                    xml.text("SecretAccessKey", &made.key.secret);
                })
            })
        }
        "ListAccessKeys" => {
            let keys = directory.keys(caller, Some(&user)).await?;
            form.page(
                "AccessKeyMetadata",
                keys.into_iter().map(|it| (it.id.clone(), it)).collect(),
                |xml, _, it| write(xml, it),
            )
        }
        "UpdateAccessKey" => {
            let is_disabled = match form.require("Status")? {
                "Active" => false,
                "Inactive" => true,
                _ => return Err(INVALID.saying("Status is Active or Inactive.")),
            };
            Ok(directory
                .disable_key(caller, key("UserName AccessKeyId Status")?, is_disabled)
                .await
                .map(|()| None)?)
        }
        "DeleteAccessKey" => {
            Ok(directory.remove_key(caller, key("UserName AccessKeyId")?).await.map(|()| None)?)
        }
        "GetAccessKeyLastUsed" => {
            let KeySummary { key, last_used, .. } = directory.key(caller, key("AccessKeyId")?.0).await?;
            fragment(|xml| {
                xml.text("UserName", bare(&key.user));
                xml.element("AccessKeyLastUsed", |xml| {
                    xml.optional("LastUsedDate", last_used.map(time::iso));
                    xml.text("ServiceName", last_used.map_or("N/A", |_| "s3"));
                    xml.text("Region", last_used.map_or("N/A", |_| &form.0.shared.settings.region));
                });
            })
        }
        _ => Err(unknown(action)),
    }
}

fn write(xml: &mut Writer, KeySummary { id, key, .. }: &KeySummary) {
    xml.text("UserName", bare(&key.user));
    xml.text("AccessKeyId", id);
    xml.text("Status", if key.is_disabled { "Inactive" } else { "Active" });
    xml.text("CreateDate", time::iso(key.created));
}
