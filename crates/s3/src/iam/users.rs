//! Users, their tags and their inline policies.

use std::collections::BTreeMap;

use apus_iam::Action;
use apus_service::directory::{UserChange, UserRecord};
use apus_store::users::Profile;
use percent_encoding::utf8_percent_encode;

use super::form::Form;
use super::{Fragment, INVALID, NO_SUCH_ENTITY, fragment, keys};
use crate::address::RESERVED;
use crate::error::{Result, code};
use crate::time;
use crate::xml::Writer;

/// What Apus's users never have, and tools ask about before they delete one. Each comes with its list's name.
const LACKING: [(&str, &str); 7] = [
    ("ListAttachedUserPolicies", "AttachedPolicies"),
    ("ListGroupsForUser", "Groups"),
    ("ListMFADevices", "MFADevices"),
    ("ListServiceSpecificCredentials", "ServiceSpecificCredentials"),
    ("ListSigningCertificates", "Certificates"),
    ("ListSSHPublicKeys", "SSHPublicKeys"),
    ("ListVirtualMFADevices", "VirtualMFADevices"),
];

pub async fn act(form: Form<'_>, action: &str) -> Result<Fragment> {
    let (directory, caller, user) = (form.directory()?, form.requester(), form.user()?);
    let read = async |action| directory.user(caller, action, &user).await;
    let change = async |known, change| {
        form.allow_only(known)?.require("UserName")?;
        Result::<_>::Ok(directory.change_user(caller, &user, change).await.map(|_| None)?)
    };
    let policy_name = || form.require("PolicyName").map(String::from);
    match action {
        "CreateUser" => {
            let name = form.allow_only("UserName Path Tags")?.require("UserName")?;
            if name.len() > 64
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_+=.@-".contains(&byte))
            {
                return Err(INVALID.saying("A user's name has up to 64 letters, digits and any of _+=.@-"));
            }
            if form.get("Path").is_some_and(|path| path != "/") {
                return Err(INVALID.saying("The only Path is /."));
            }
            let profile = Profile { tags: tags(form).collect(), ..Profile::default() };
            let record = directory.add_user(caller, (&user, None), (Vec::new(), profile)).await?;
            fragment(|xml| xml.element("User", |xml| write(xml, &record)))
        }
        "GetUser" => read(Action::GetUser)
            .await
            .map(|it| fragment(|xml| xml.element("User", |xml| write(xml, &it))))?,
        "ListUsers" => {
            let mut users = directory
                .users(caller, Some(form.allow_only("PathPrefix Marker MaxItems")?.account()?))
                .await?;
            users.retain(|_| form.get("PathPrefix").is_none_or(|start| start == "/"));
            form.page(
                "Users",
                users.into_iter().map(|it| (it.user.name.clone(), it)).collect(),
                |xml, _, it| write(xml, it),
            )
        }
        "DeleteUser" => {
            form.allow_only("UserName")?.require("UserName")?;
            Ok(directory.remove_user(caller, &user, true).await.map(|()| None)?)
        }
        "TagUser" => {
            change("UserName Tags", UserChange::Tags(tags(form).map(|(key, it)| (key, Some(it))).collect()))
                .await
        }
        "UntagUser" => {
            change(
                "UserName TagKeys",
                UserChange::Tags(form.members("TagKeys", "").map(|key| (key.into(), None)).collect()),
            )
            .await
        }
        "ListUserTags" => form.page(
            "Tags",
            Vec::from_iter(read(Action::ListUserTags).await?.profile.tags),
            |xml, key, it| write_tag(xml, key, it),
        ),
        "PutUserPolicy" => {
            let policy = UserChange::Policy(policy_name()?, Some(form.require("PolicyDocument")?.into()));
            change("UserName PolicyName PolicyDocument", policy).await
        }
        "DeleteUserPolicy" => change("UserName PolicyName", UserChange::Policy(policy_name()?, None)).await,
        "GetUserPolicy" => {
            let (record, name) = (read(Action::GetUserPolicy).await?, policy_name()?);
            let text = record
                .profile
                .policies
                .get(&name)
                .ok_or_else(|| NO_SUCH_ENTITY.saying("The user has no such policy."))?;
            fragment(|xml| {
                xml.text("UserName", bare(&user));
                xml.text("PolicyName", &name);
                xml.text("PolicyDocument", utf8_percent_encode(text, RESERVED));
            })
        }
        "ListUserPolicies" => {
            let policies = read(Action::ListUserPolicies).await?.profile.policies;
            form.page("PolicyNames", Vec::from_iter(policies), |xml, name, _| xml.content(name))
        }
        "GetLoginProfile" | "DeleteLoginProfile" => Err(NO_SUCH_ENTITY.into()),
        _ if action.contains("AccessKey") => keys::act(form, action).await,
        _ => {
            let (_, list) =
                LACKING.iter().find(|(known, _)| *known == action).ok_or_else(|| unknown(action))?;
            read(Action::GetUser).await?;
            form.page(list, Vec::<(String, ())>::new(), |_, _, ()| {})
        }
    }
}

pub fn unknown(action: &str) -> crate::error::Error {
    let has = "It has users, their inline policies and access keys, and temporary credentials.";
    code(400, "InvalidAction", "").saying(format!("Apus has no action {action:.100}. {has}"))
}

/// A user's name without its account.
pub fn bare(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, user)| user)
}

fn tags(form: Form<'_>) -> impl Iterator<Item = (String, String)> {
    let value = move |number| form.get(&format!("Tags.member.{number}.Value")).unwrap_or_default().to_owned();
    form.members("Tags", ".Key").zip(1..).map(move |(key, number): (_, u32)| (key.to_owned(), value(number)))
}

fn write(xml: &mut Writer, UserRecord { user, key_set, profile }: &UserRecord) {
    xml.text("Path", "/");
    xml.text("UserName", bare(&user.name));
    xml.text("UserId", &user.name);
    xml.text("Arn", format_args!("arn:aws:iam::{}", user.name.replacen(':', ":user/", 1)));
    xml.text("CreateDate", time::iso(profile.created.or(*key_set).unwrap_or_default()));
    if profile.tags != BTreeMap::new() {
        xml.element("Tags", |xml| {
            profile.tags.iter().for_each(|(key, it)| xml.element("member", |xml| write_tag(xml, key, it)))
        });
    }
}

fn write_tag(xml: &mut Writer, key: &str, value: &str) {
    xml.text("Key", key);
    xml.text("Value", value);
}
