//! MinIO reads Amazon's language in its own way. A translation grants what MinIO granted, and where it can't, less.

use apus_iam::{Action, Policy, Purpose};
use serde_json::{Value, json};

use crate::tally::Tally;

/// A policy under which nothing is allowed.
pub const NOTHING: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*"}]}"#;
const STORED: &str = "arn:aws:s3:::";
/// An action of Apus's, and another that MinIO takes for it.
const STAND_INS: [(Action, Action); 15] = [
    (Action::GetObject, Action::GetObjectVersion),
    (Action::GetObjectVersion, Action::GetObject),
    (Action::GetObjectVersionAttributes, Action::GetObjectAttributes),
    (Action::DeleteObjectVersion, Action::DeleteObject),
    (Action::ListBucketVersions, Action::ListBucket),
    (Action::GetObjectVersionTagging, Action::GetObjectTagging),
    (Action::PutObjectVersionTagging, Action::PutObjectTagging),
    (Action::DeleteObjectVersionTagging, Action::DeleteObjectTagging),
    (Action::PutBucketAcl, Action::PutBucketPolicy),
    (Action::GetBucketAcl, Action::GetBucketPolicy),
    (Action::GetObjectAcl, Action::GetBucketPolicy),
    (Action::GetObjectVersionAcl, Action::GetBucketPolicy),
    (Action::GetBucketCORS, Action::GetBucketPolicy),
    (Action::GetBucketWebsite, Action::GetBucketPolicy),
    (Action::GetBucketLogging, Action::GetBucketPolicy),
];

/// The tally, and what it calls the policy.
type Report<'a> = (&'a Tally, &'a str);

/// For a user or a key. `None` if nothing of it is about S3.
pub fn user_policy(policy: &Value, report: Report<'_>) -> Option<String> {
    let actions = || items(&policy["Statement"]).iter().flat_map(|statement| texts(&statement["Action"]));
    if actions().any(|action| action.starts_with("admin:") || action.starts_with("kms:")) {
        report.0.note(report.1, "its admin: and kms: actions mean nothing here");
    }
    let statements = (1..).zip(items(&policy["Statement"]));
    let translated =
        statements.filter_map(|(number, it)| checked(translate(it)?, Purpose::Caller, (report, number)));
    document(translated.collect()).map(|document| document.to_string())
}

/// MinIO asks a bucket's policy only about callers who haven't signed in. `None` if nothing is left of it.
pub fn bucket_policy(policy: &Value, bucket: &str, report: Report<'_>) -> Option<Value> {
    let has_deny = items(&policy["Statement"]).iter().any(|statement| statement["Effect"] != "Allow");
    let translated = (1..).zip(items(&policy["Statement"])).filter_map(|(number, statement)| {
        let principal = &statement["Principal"];
        if !texts(principal).chain(texts(&principal["AWS"])).any(|name| name == "*") {
            let why = "names users, which does nothing at MinIO, so it is left out";
            report.0.note(report.1, format!("statement {number} of its policy {why}"));
            return None;
        }
        let mut statement = translate(statement)?;
        statement["Principal"] = "*".into();
        let mut statement = checked(statement, Purpose::Bucket(bucket), (report, number))?;
        // Otherwise whoever has signed in gains only what anyone has.
        if has_deny || asks_who_calls(&statement) {
            statement["Condition"]["StringEquals"]["aws:PrincipalType"] = "Anonymous".into();
        }
        Some(statement)
    });
    document(translated.collect())
}

fn asks_who_calls(statement: &Value) -> bool {
    let text = statement.to_string().to_ascii_lowercase();
    ["aws:user", "aws:principal", "jwt:"]
        .into_iter()
        .any(|key| text.replace("aws:useragent", "").contains(key))
}

fn document(statements: Vec<Value>) -> Option<Value> {
    (!statements.is_empty()).then(|| json!({"Version": "2012-10-17", "Statement": statements}))
}

/// `None` if it is about nothing that Apus does.
fn translate(statement: &Value) -> Option<Value> {
    let is_deny = statement["Effect"] != "Allow";
    let is_negated = !items(&statement["NotAction"]).is_empty();
    let patterns = &statement[if is_negated { "NotAction" } else { "Action" }];
    let is_named = |action: Action| texts(patterns).any(|it| fits(it.as_bytes(), action.name().as_bytes()));
    let has_stand_in = |action| STAND_INS.iter().any(|(own, other)| *own == action && is_named(*other));
    let (covered, others): (Vec<_>, Vec<_>) = Action::all()
        .filter(|action| action.name().starts_with("s3:"))
        .partition(|action| (is_named(*action) || has_stand_in(*action)) != is_negated);
    let actions =
        if others.is_empty() { vec!["s3:*"] } else { covered.into_iter().map(Action::name).collect() };

    let side = if items(&statement["NotResource"]).is_empty() { "Resource" } else { "NotResource" };
    let stored = Vec::from_iter(texts(&statement[side]).filter(|it| *it == "*" || it.starts_with(STORED)));
    let is_narrowing = is_deny == (side == "Resource");
    let buckets = stored.iter().filter_map(|pattern| bucket_in(pattern, is_narrowing));
    let mut resources = Vec::from_iter(stored.iter().copied().chain(buckets));
    resources.sort_unstable();
    resources.dedup();
    if actions.is_empty() || resources.is_empty() {
        return None;
    }
    let mut translated =
        json!({"Effect": if is_deny { "Deny" } else { "Allow" }, "Action": actions, side: resources});
    if statement["Sid"].as_str().is_some_and(|sid| !sid.is_empty()) {
        translated["Sid"] = statement["Sid"].clone();
    }
    if statement["Condition"].as_object().is_some_and(|block| !block.is_empty()) {
        translated["Condition"] = statement["Condition"].clone();
    }
    Some(translated)
}

/// At MinIO `photos/*` covers the bucket too. A pattern such as `*-logs` would also fit other buckets' objects, which
/// will do only if that `is_narrowing`.
fn bucket_in(pattern: &str, is_narrowing: bool) -> Option<&str> {
    let bucket = pattern.trim_end_matches('*').strip_suffix('/').filter(|bucket| !bucket.contains('/'))?;
    (is_narrowing || !bucket.trim_end_matches('*').contains(['*', '?'])).then_some(bucket)
}

/// An Allow that Apus can't enforce is left out, and a Deny loses its conditions, or else its resources.
fn checked(
    mut statement: Value,
    purpose: Purpose<'_>,
    ((tally, path), number): (Report<'_>, u32),
) -> Option<Value> {
    let refusal = |statement: &Value| {
        Policy::parse(document(vec![statement.clone()])?.to_string().as_bytes(), purpose).err()
    };
    let is_deny = statement["Effect"] == "Deny";
    if let Some(cause) = refusal(&statement) {
        let outcome = if is_deny { "denies more than it did" } else { "is left out" };
        let cause = cause.to_string();
        let cause = cause.trim_start_matches("statement 1: ").escape_debug();
        tally.fail(path, &format_args!("statement {number} {outcome}: {cause}"));
        let fields = statement.as_object_mut().filter(|_| is_deny)?;
        fields.remove("Condition");
        if refusal(&statement).is_some() {
            statement.as_object_mut()?.remove("NotResource");
            statement["Resource"] = "*".into();
        }
    }

    Some(statement)
}

/// An element may be one item or a list.
fn items(element: &Value) -> &[Value] {
    match element {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn texts(element: &Value) -> impl Iterator<Item = &str> {
    items(element).iter().filter_map(Value::as_str)
}

/// Whether a name fits a pattern with `*` and `?`.
fn fits(pattern: &[u8], name: &[u8]) -> bool {
    // Whether the pattern so far fits the name's first bytes, for each number of those.
    let mut fitting = Vec::from_iter((0..=name.len()).map(|length| length == 0));
    for &symbol in pattern {
        let before = fitting.clone();
        fitting[0] &= symbol == b'*';
        for (index, byte) in name.iter().enumerate() {
            fitting[index + 1] = match symbol {
                b'*' => before[index + 1] || fitting[index],
                _ => before[index] && (symbol == b'?' || symbol == *byte),
            };
        }
    }
    fitting[name.len()]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Tally, bucket_policy, user_policy};

    fn translated(statement: &Value) -> (Value, bool) {
        let tally = Tally::default();
        let text = user_policy(&json!({"Statement": [statement]}), (&tally, "policy"));
        let policy: Value = text.map(|text| text.parse().unwrap()).unwrap_or_default();
        (policy["Statement"][0].clone(), tally.has_failures())
    }

    #[test]
    fn what_cannot_be_enforced_grants_less_and_is_named() {
        let statement = |effect| {
            json!({"Effect": effect, "Action": "s3:PutObject", "Resource": "arn:aws:s3:::a/b",
                   "Condition": {"StringEquals": {"ldap:user": "x"}}})
        };
        assert_eq!(translated(&statement("Allow")), (Value::Null, true));
        let wider = json!({"Effect": "Deny", "Action": ["s3:PutObject"], "Resource": ["arn:aws:s3:::a/b"]});
        assert_eq!(translated(&statement("Deny")), (wider, true));
    }

    #[test]
    fn whoever_may_not_set_a_policy_may_not_set_a_buckets_acl() {
        let (statement, _) =
            translated(&json!({"Effect": "Deny", "Action": "s3:PutBucketPolicy", "Resource": "*"}));
        assert!(statement["Action"].to_string().contains("s3:PutBucketAcl"), "{statement}");
    }

    #[test]
    fn a_buckets_policy_gives_nothing_to_users_by_their_names() {
        let condition = |resource: &str| {
            let statement =
                json!({"Effect": "Allow", "Principal": "*", "Action": "s3:PutObject", "Resource": resource});
            let policy =
                bucket_policy(&json!({"Statement": [statement]}), "home", (&Tally::default(), "home"));
            policy.unwrap()["Statement"][0]["Condition"].clone()
        };
        let anonymous = json!({"StringEquals": {"aws:PrincipalType": "Anonymous"}});
        assert_eq!(condition("arn:aws:s3:::home/${aws:username}/*"), anonymous);
        assert_eq!(condition("arn:aws:s3:::home/drop/*"), Value::Null);
    }

    #[test]
    fn no_wildcard_reaches_further_than_it_did() {
        let (statement, _) =
            translated(&json!({"Effect": "Allow", "Action": "*", "Resource": "arn:aws:s3:::*-logs/*"}));
        assert_eq!(
            statement,
            json!({"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*-logs/*"]})
        );
        let (statement, _) =
            translated(&json!({"Effect": "Allow", "NotAction": "s3:Delete?bject", "Resource": "*"}));
        let actions = statement["Action"].to_string();
        assert!(actions.contains("s3:PutObject") && !actions.contains("iam:"), "{actions}");
        assert!(
            !actions.contains("s3:DeleteObject\"") && !actions.contains("s3:DeleteObjectVersion\""),
            "{actions}"
        );
    }
}
