use crate::invalid::{Invalid, Result};
use crate::json::Json;
use crate::pattern::Patterns;
use crate::principal::Principal;
use crate::statement::{Effect, Request, Statement};

pub const POLICY_BYTES_MAX: usize = 20 * 1024;

#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// For the bucket of this name. Each statement names its principals.
    Bucket(&'a str),
    /// For a user, a key or a session.
    Caller,
}

#[derive(Debug)]
pub struct Policy {
    statements: Vec<Statement>,
    is_public: bool,
}

impl Policy {
    pub fn parse(text: &[u8], purpose: Purpose<'_>) -> Result<Self> {
        if text.len() > POLICY_BYTES_MAX {
            return Err(Invalid::new(format!("a policy has at most {POLICY_BYTES_MAX} bytes")));
        }
        let document: Json = serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
            .map_err(|error| Invalid::new(format!("the policy's JSON can't be read: {error}")))?;
        let [version, _, statements] =
            document.only(["Version", "Id", "Statement"]).map_err(|cause| cause.within("the policy"))?;
        let mut patterns = Patterns::new(match version.map(Json::text) {
            Some(Ok("2012-10-17")) => true,
            None | Some(Ok("2008-10-17")) => false,
            Some(_) => return Err(Invalid::new("the policy's Version must be 2012-10-17")),
        });
        let statements = statements.ok_or_else(|| Invalid::new("the policy has no Statement"))?;
        let bucket = if let Purpose::Bucket(name) = purpose { Some(name) } else { None };
        let statements = statements.items().map_err(|cause| cause.within("Statement"))?.iter().zip(1..);
        let statements = statements.map(|(element, number)| {
            Statement::read(element, number, bucket, &mut patterns)
                .map_err(|cause| cause.within(format_args!("statement {number}")))
        });
        let statements = statements.collect::<Result<Vec<_>>>()?;
        Ok(Self { is_public: statements.iter().any(Statement::is_public), statements })
    }

    /// Its one statement has this label.
    pub fn denying_all(label: &str) -> Self {
        Self { statements: vec![Statement::denying_all(label)], is_public: false }
    }

    /// The first statement with this effect that applies. `is_caller` is asked only about a bucket's principals.
    pub fn find(
        &self,
        effect: Effect,
        request: &Request<'_>,
        is_caller: impl Fn(&Principal) -> bool,
    ) -> Option<&Statement> {
        self.statements
            .iter()
            .find(|statement| statement.effect == effect && statement.applies(request, &is_caller))
    }

    pub fn is_public(&self) -> bool {
        self.is_public
    }

    /// Whether it can let in a caller who signs nothing, under any condition.
    pub fn allows_anonymous(&self) -> bool {
        self.statements.iter().any(Statement::allows_everyone)
    }

    pub fn denies_anything(&self) -> bool {
        self.statements.iter().any(|statement| statement.effect == Effect::Deny)
    }
}
