//! What is refused, and how it is said.

use apus_iam::{Policy, Purpose, parse_time};
use serde_json::{Value, json};

/// A sound statement, with `changes` laid over it.
fn with(changes: Value) -> String {
    let mut statement = json!({"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::b/*"});
    for (name, value) in changes.as_object().unwrap() {
        statement[name] = value.clone();
    }
    statement.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

fn parse(text: &str) -> Result<Policy, String> {
    Policy::parse(text.as_bytes(), Purpose::Bucket("b")).map_err(|error| error.to_string())
}

#[test]
fn what_cannot_be_enforced_is_refused_by_name() {
    let when = |condition| with(json!({"Condition": condition}));
    for (text, part) in [
        (
            with(json!({"Action": "s3:GetObjcet"})),
            r#"Action: Apus knows no action "s3:GetObjcet"; did you mean "s3:GetObject""#,
        ),
        (with(json!({"Action": ["s3:GetObject", "kms:*"]})), "kms:*"),
        (with(json!({"Action": []})), "Action: the list is empty"),
        (with(json!({"NotAction": "s3:PutObject"})), "either Action or NotAction"),
        (with(json!({"Effect": "Maybe"})), "Allow or Deny"),
        (with(json!({"Principal": null})), "either Principal or NotPrincipal"),
        (with(json!({"Principal": {"Service": "logging"}})), "Service"),
        (with(json!({"Principal": {"AWS": "arn:aws:iam::shop:role/web"}})), "role/web"),
        (with(json!({"Principal": {"AWS": "arn:aws:iam::shop:user/*"}})), "user/*"),
        (with(json!({"Principal": null, "NotPrincipal": {"AWS": "shop"}})), "NotPrincipal with Allow"),
        (with(json!({"Resource": "b/*"})), "b/* is none of"),
        (with(json!({"Resource": "arn:aws:s3:::bb/*"})), "only b and its objects"),
        (with(json!({"Resource": "arn:aws:s3:::b"})), "s3:GetObject applies to none"),
        (with(json!({"Resource": "arn:aws:s3:::b/${aws:Referer}"})), "is no variable"),
        (with(json!({"Resource": "arn:aws:s3:::b/${aws:username"})), "lacks its }"),
        (with(json!({"Resource": format!("arn:aws:s3:::b/{}", "*a".repeat(1100))})), "at most 2048 bytes"),
        (with(json!({"Sid": "x".repeat(21_000)})), "at most 20480 bytes"),
        (with(json!({"Conditions": {}})), r#"did you mean "Condition""#),
        (
            when(json!({"StringEquals": {"aws:SourceVpce": "x"}})),
            "Condition: StringEquals: Apus knows no condition key",
        ),
        (when(json!({"StringSimilar": {"s3:prefix": "x"}})), "StringSimilar"),
        (when(json!({"StringEquals": {}})), "names no key"),
        (when(json!({"IpAddress": {"aws:SourceIp": "10.0.0.0/33"}})), "10.0.0.0/33 is not an address"),
        (when(json!({"DateLessThan": {"aws:CurrentTime": "soon"}})), "soon is not a time"),
        (when(json!({"NumericLessThan": {"s3:max-keys": "NaN"}})), "NaN is not a number"),
        (when(json!({"Bool": {"aws:SecureTransport": "yes"}})), "yes is not true or false"),
        (
            with(json!({})).replace(r#""Effect":"Allow""#, r#""Effect":"Deny","Effect":"Allow""#),
            "Effect appears twice",
        ),
        (
            with(json!({})).replace(r#""Effect":"Allow""#, r#""effect":"Deny","Effect":"Allow""#),
            "appears twice",
        ),
        (
            with(json!({"Resource": "arn:aws:s3:::b/${aws:username}"})).replace("2012", "2008"),
            "needs \"Version\"",
        ),
        ("[".repeat(10_000), "JSON can't be read"),
        (String::new(), "JSON can't be read"),
    ] {
        let error = parse(&text).unwrap_err();
        assert!(error.contains(part), "{error}");
    }
    let error = Policy::parse(with(json!({})).as_bytes(), Purpose::Caller).unwrap_err();
    assert_eq!(error.to_string(), "statement 1: only a bucket's policy names a Principal");
}

#[test]
fn a_policy_reads_as_people_save_it() {
    let text = r#"{"statement": {"effect": "allow", "principal": {"aws": ["*"]}, "action": ["S3:getobject",
        "s3:RestoreObject"], "resource": "arn:aws:s3:::b/*", "condition": {"bool": {"AWS:securetransport": true}}}}"#;
    assert!(parse(&format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n"))).unwrap().is_public());
}

#[test]
fn a_policy_is_public_unless_it_pins_its_callers_or_their_network() {
    for (changes, is_public) in [
        (json!({}), true),
        (json!({"Effect": "Deny"}), false),
        (json!({"Principal": {"AWS": "arn:aws:iam::shop:root"}}), false),
        (json!({"Condition": {"IpAddress": {"aws:SourceIp": "10.0.0.0/8"}}}), false),
        (json!({"Condition": {"IpAddress": {"aws:SourceIp": ["10.0.0.0/8", "0.0.0.0/1"]}}}), true),
        (json!({"Condition": {"NotIpAddress": {"aws:SourceIp": "10.0.0.0/8"}}}), true),
        (json!({"Condition": {"StringEquals": {"aws:PrincipalAccount": "shop"}}}), false),
        (json!({"Condition": {"StringEqualsIfExists": {"aws:PrincipalAccount": "shop"}}}), true),
        (json!({"Condition": {"StringLike": {"aws:PrincipalAccount": "sh*"}}}), true),
        (json!({"Condition": {"StringEquals": {"aws:Referer": "secret"}}}), true),
    ] {
        assert_eq!(parse(&with(changes.clone())).unwrap().is_public(), is_public, "{changes}");
    }
}

#[test]
fn times_are_read_in_each_usual_form() {
    for text in [
        "2030-01-01T00:00:00Z",
        "2030-01-01T01:00:00.5+01:00",
        "2030-01-01T00:00",
        "2030-01-01",
        "1893456000",
    ] {
        assert_eq!(parse_time(text), Some(1_893_456_000), "{text}");
    }
}
