//! A request's parameters.

use apus_auth::Identity;
use apus_auth::rights::Names;
use apus_service::Requester;
use apus_service::directory::Directory;

use super::{Fragment, INVALID, fragment};
use crate::call::Call;
use crate::error::{NOT_IMPLEMENTED, Result, code};
use crate::xml::Writer;

#[derive(Clone, Copy)]
pub struct Form<'a>(pub &'a Call<'a>);

impl<'a> Form<'a> {
    /// A parameter that asks for what Apus lacks is refused, and never passed over.
    pub fn allow_only(self, known: &str) -> Result<Self> {
        let is_known = |name: &str| {
            let name = name.split('.').next().unwrap_or(name);
            matches!(name, "Action" | "Version")
                || name.starts_with("X-Amz-")
                || known.split(' ').any(|known| known == name)
        };
        match self.0.query.iter().find(|(name, value)| !value.is_empty() && !is_known(name)) {
            Some((name, _)) => {
                Err(INVALID.saying(format!("{name:.100} is not supported here; leave it out.")))
            }
            None => Ok(self),
        }
    }

    pub fn get(self, name: &str) -> Option<&'a str> {
        self.0.query.get(name).filter(|value| !value.is_empty())
    }

    pub fn require(self, name: &str) -> Result<&'a str> {
        self.get(name).ok_or_else(|| INVALID.saying(format!("{name} is missing.")))
    }

    /// The values of `LIST.member.N` followed by `field`, in order.
    pub fn members(self, list: &'a str, field: &'a str) -> impl Iterator<Item = &'a str> {
        (1..=100).map_while(move |number| self.0.query.get(&format!("{list}.member.{number}{field}")))
    }

    pub fn requester(self) -> &'a Requester {
        &self.0.requester
    }

    pub fn caller(self) -> Result<&'a Identity> {
        Ok(self.requester().identity().ok_or(code(403, "MissingAuthenticationToken", "Sign the request."))?)
    }

    pub fn directory(self) -> Result<&'a Directory> {
        let office = self
            .0
            .service()
            .office()
            .ok_or_else(|| NOT_IMPLEMENTED.saying("This server manages no users."))?;
        Ok(&office.directory)
    }

    pub fn account(self) -> Result<&'a str> {
        Ok(Names::of(self.caller()?).account)
    }

    /// The user that the request names in the caller's account, or else the caller, as `ACCOUNT:USER`.
    pub fn user(self) -> Result<String> {
        let names = Names::of(self.caller()?);
        Ok(format!("{}:{}", names.account, self.get("UserName").unwrap_or(names.user)))
    }

    /// One page of `items`, which are in order of the names that come with them.
    pub fn page<T>(
        self,
        list: &str,
        items: Vec<(String, T)>,
        write: impl Fn(&mut Writer, &str, &T),
    ) -> Result<Fragment> {
        let limit = self.0.query.count("MaxItems")?.unwrap_or(100).clamp(1, 1000);
        let rest = &items[items.partition_point(|(name, _)| Some(&**name) <= self.get("Marker"))..];
        let page = &rest[..rest.len().min(limit)];
        fragment(|xml| {
            xml.element(list, |xml| {
                page.iter().for_each(|(name, item)| xml.element("member", |xml| write(xml, name, item)))
            });
            xml.text("IsTruncated", rest.len() > limit);
            xml.optional("Marker", page.last().filter(|_| rest.len() > limit).map(|(name, _)| name));
        })
    }
}
