use crate::action::{Action, Actions, Target};
use crate::condition::Condition;
use crate::invalid::{Invalid, Result};
use crate::json::Json;
use crate::key::Facts;
use crate::pattern::Patterns;
use crate::principal::Principal;
use crate::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Allow,
    Deny,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub action: Action,
    /// What follows `arn:aws:s3:::` or `arn:aws:iam::`.
    pub resource: &'a str,
    pub facts: &'a dyn Facts,
}

#[derive(Debug)]
pub struct Statement {
    /// Its `Sid`, or else its number from 1.
    pub label: String,
    pub effect: Effect,
    actions: Actions,
    resources: Listed<Resource>,
    /// A policy that is attached to its caller has none.
    principals: Option<Listed<Principal>>,
    conditions: Vec<Condition>,
}

/// An element, or its `Not` form.
#[derive(Debug)]
struct Listed<T> {
    items: Vec<T>,
    is_negated: bool,
}

impl<T> Listed<T> {
    fn read(
        name: &str,
        forms: [Option<&Json>; 2],
        read: impl FnOnce(&Json) -> Result<Vec<T>>,
    ) -> Result<Self> {
        let (element, is_negated) = match forms {
            [Some(element), None] => (element, false),
            [None, Some(element)] => (element, true),
            _ => return Err(Invalid::new(format!("it needs either {name} or Not{name}"))),
        };
        let part = format!("{}{name}", if is_negated { "Not" } else { "" });
        Ok(Self { items: read(element).map_err(|cause| cause.within(part))?, is_negated })
    }

    fn has(&self, fits: impl Fn(&T) -> bool) -> bool {
        self.items.iter().any(fits) != self.is_negated
    }
}

impl Statement {
    /// `bucket` is the one whose policy this is, if any.
    pub(crate) fn read(
        element: &Json,
        number: usize,
        bucket: Option<&str>,
        patterns: &mut Patterns,
    ) -> Result<Self> {
        let [sid, effect, principal, not_principal, action, not_action, resource, not_resource, condition] =
            element.only([
                "Sid",
                "Effect",
                "Principal",
                "NotPrincipal",
                "Action",
                "NotAction",
                "Resource",
                "NotResource",
                "Condition",
            ])?;
        let sid = sid.map(Json::text).transpose().map_err(|cause| cause.within("Sid"))?;
        let label =
            sid.filter(|sid| !sid.is_empty()).map_or_else(|| number.to_string(), |sid| format!("{sid:.100}"));
        let effect = match effect.and_then(|effect| effect.text().ok()) {
            Some(text) if text.eq_ignore_ascii_case("Allow") => Effect::Allow,
            Some(text) if text.eq_ignore_ascii_case("Deny") => Effect::Deny,
            _ => return Err(Invalid::new("its Effect must be Allow or Deny")),
        };
        let principals = match (bucket, principal.or(not_principal)) {
            (None, None) => None,
            (None, Some(_)) => return Err(Invalid::new("only a bucket's policy names a Principal")),
            (Some(_), _) if effect == Effect::Allow && not_principal.is_some() => {
                return Err(Invalid::new(
                    "NotPrincipal with Allow would let in every stranger; use Principal",
                ));
            }
            (Some(_), _) => Some(Listed::read("Principal", [principal, not_principal], Principal::read_all)?),
        };
        let named = Listed::read("Action", [action, not_action], |list| {
            Ok(vec![Actions::matching(&list.each_text(|name| Ok(name.to_owned()))?)?])
        })?;
        let actions = if named.is_negated { named.items[0].complement() } else { named.items[0] };
        let resources = Listed::read("Resource", [resource, not_resource], |list| {
            list.each_text(|text| Resource::read(text, patterns))
        })?;
        let conditions = condition.map(|block| Condition::read_all(block, patterns)).transpose();
        let conditions = conditions.map_err(|cause| cause.within("Condition"))?.unwrap_or_default();
        let statement = Self { label, effect, actions, resources, principals, conditions };
        bucket.map_or(Ok(()), |bucket| statement.check_reach(bucket)).map(|()| statement)
    }

    pub(crate) fn denying_all(label: &str) -> Self {
        Self {
            label: label.into(),
            effect: Effect::Deny,
            actions: Actions::default().complement(),
            resources: Listed { items: Vec::new(), is_negated: true },
            principals: None,
            conditions: Vec::new(),
        }
    }

    /// A statement that can never apply is a slip, and as a Deny a dangerous one.
    fn check_reach(&self, bucket: &str) -> Result<()> {
        if self.resources.is_negated {
            return Ok(());
        }
        let is_near =
            |it: &Resource| it.may_be_in(bucket, Target::Bucket) || it.may_be_in(bucket, Target::Object);
        if !self.resources.items.iter().all(is_near) {
            return Err(Invalid::new(format!(
                "Resource: this policy can name only {bucket} and its objects"
            )));
        }
        let applies =
            |action: Action| self.resources.has(|resource| resource.may_be_in(bucket, action.target()));
        match self.actions.iter().next() {
            Some(first) if !self.actions.iter().any(applies) => Err(Invalid::new(format!(
                "{} applies to none of its resources; the bucket is arn:aws:s3:::{bucket}, and its objects are \
                 arn:aws:s3:::{bucket}/*",
                first.name()
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn applies(&self, request: &Request<'_>, is_caller: impl Fn(&Principal) -> bool) -> bool {
        let Request { action, resource, facts } = *request;
        self.actions.contains(action)
            && self.principals.as_ref().is_none_or(|principals| principals.has(is_caller))
            && self.resources.has(|listed| listed.covers(action.target(), resource, facts))
            && self.conditions.iter().all(|condition| condition.holds(facts, self.effect == Effect::Allow))
    }

    /// Whether it lets in strangers.
    pub fn is_public(&self) -> bool {
        self.allows_everyone() && !self.conditions.iter().any(Condition::keeps_out_strangers)
    }

    pub(crate) fn allows_everyone(&self) -> bool {
        self.effect == Effect::Allow
            && self.principals.as_ref().is_some_and(|it| it.items.contains(&Principal::Everyone))
    }
}
