//! The routes that users and owners may use too. The directory says how far each gets.

use apus_gateway::{Request, Response};
use apus_service::Requester;
use apus_service::directory::UserChange;

use super::users::{NewGroups, NewUserPolicy};
use super::{Refusal, Result, explain, json, keys, parameter, read, users};
use crate::shared::Shared;

pub(super) const ROOTS: [&str; 3] = ["explain", "keys", "users"];

pub(super) async fn answer(
    admin: &Shared,
    caller: &Requester,
    route: (&str, &[&str]),
    request: Request,
) -> Result<Response> {
    let directory = &admin.office.directory;
    let change = async |name, change| json(users::change(admin, caller, name, change).await);
    match route {
        ("GET", ["users"]) => {
            json(users::list(admin, caller, parameter(&request, "account").as_deref()).await)
        }
        ("POST", ["users"]) => {
            let user = read(request).await.map_err(|refusal| match caller.is_reseller_admin() {
                true => refusal,
                false => refusal
                    .forbidding("only an admin adds users outside its own account, and this names none"),
            })?;
            json(users::add(admin, caller, user).await)
        }
        ("DELETE", ["users", name]) => json(Ok(directory.remove_user(caller, name, false).await?)),
        ("POST", ["users", name, "key"]) => {
            json(users::rotate(admin, caller, name, read(request).await?).await)
        }
        ("POST", ["users", name, "groups"]) => {
            change(name, UserChange::Groups(read::<NewGroups>(request).await?.groups)).await
        }
        ("POST", ["users", name, step @ ("disable" | "enable")]) => {
            change(name, UserChange::Disabled(*step == "disable")).await
        }
        ("GET", ["users", name, "policies"]) => json(users::policies(admin, caller, name).await),
        ("POST", ["users", name, "policies", policy]) => {
            let text = read::<NewUserPolicy>(request).await?.policy;
            change(name, UserChange::Policy((*policy).into(), Some(text))).await
        }
        ("DELETE", ["users", name, "policies", policy]) => {
            change(name, UserChange::Policy((*policy).into(), None)).await
        }
        ("GET", ["keys"]) => {
            json(keys::list(directory, caller, parameter(&request, "user").as_deref()).await)
        }
        ("POST", ["keys"]) => json(keys::add(directory, caller, read(request).await?).await),
        ("POST", ["keys", id, step @ ("disable" | "enable")]) => {
            json(Ok(directory.disable_key(caller, (id, None), *step == "disable").await?))
        }
        ("DELETE", ["keys", id]) => json(Ok(directory.remove_key(caller, (id, None)).await?)),
        ("POST", ["explain"]) => json(explain::explain(admin, caller, read(request).await?).await),
        _ => Err(Refusal::no_route()),
    }
}
