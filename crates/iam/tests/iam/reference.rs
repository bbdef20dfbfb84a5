//! The evaluator against a tiny one that reads the JSON itself, on seeded policies and requests.

use std::collections::BTreeMap;

use apus_iam::{Action, Effect, Fact, Facts, Key, Policy, Principal, Purpose, Request};
use fastrand::Rng;
use serde_json::{Value, json};

const ACTIONS: [&str; 4] = ["s3:GetObject", "s3:GetObjectAcl", "s3:PutObject", "s3:DeleteObject"];
const ACTION_PATTERNS: [&str; 6] =
    ["*", "s3:Get*", "s3:getobject", "s3:???Object", "s3:*Object", "s3:DeleteObject"];
const USERS: [&str; 3] = ["a", "é", "a*"];
const KEYS: [&str; 3] = ["s3:prefix", "s3:max-keys", "s3:RequestObjectTagKeys"];
const OPERATORS: [&str; 9] = [
    "StringEquals",
    "StringNotEquals",
    "StringLike",
    "StringNotLike",
    "StringEqualsIgnoreCase",
    "NumericLessThan",
    "NumericGreaterThanEquals",
    "NumericNotEquals",
    "Null",
];

struct Case {
    action: &'static str,
    resource: String,
    facts: BTreeMap<&'static str, Vec<String>>,
}

impl Case {
    fn user(&self) -> Option<&str> {
        self.facts["aws:username"].first().map(String::as_str)
    }
}

impl Facts for Case {
    fn get(&self, key: &Key) -> Fact<'_> {
        match &self.facts.iter().find(|(name, _)| Key::named(name).unwrap() == *key).unwrap().1[..] {
            [] => Fact::Absent,
            [one] => Fact::One(one.into()),
            many => Fact::Many(many.iter().map(Into::into).collect()),
        }
    }
}

fn is_like(pattern: &str, text: &str, has_wildcards: bool, user: Option<&str>) -> bool {
    let go_on = |pattern, text| is_like(pattern, text, has_wildcards, user);
    for (written, value) in
        [("${aws:username}", user), ("${aws:username, 'a'}", user.or(Some("a"))), ("${*}", Some("*"))]
    {
        if let Some(rest) = pattern.strip_prefix(written) {
            return value.and_then(|value| text.strip_prefix(value)).is_some_and(|text| go_on(rest, text));
        }
    }
    let (mut pattern_left, mut text_left) = (pattern.chars(), text.chars());
    match (pattern_left.next(), text_left.next()) {
        (Some('*'), found) if has_wildcards => {
            go_on(pattern_left.as_str(), text) || (found.is_some() && go_on(pattern, text_left.as_str()))
        }
        (Some(wanted), Some(found)) => {
            (wanted == found || (has_wildcards && wanted == '?'))
                && go_on(pattern_left.as_str(), text_left.as_str())
        }
        (wanted, found) => wanted == found,
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap())
}

fn holds(operator: &str, wanted: &Value, values: &[String], user: Option<&str>) -> bool {
    if operator == "Null" {
        return texts(wanted).any(|wanted| wanted == values.is_empty().to_string());
    }
    let has = |word| operator.contains(word);
    let fits = |value: &String| {
        texts(wanted).any(|wanted| match (value.parse::<u8>(), wanted.parse::<u8>()) {
            _ if has("IgnoreCase") => is_like(&wanted.to_lowercase(), &value.to_lowercase(), false, user),
            _ if has("String") => is_like(wanted, value, has("Like"), user),
            (Ok(value), Ok(wanted)) if has("LessThan") => value < wanted,
            (Ok(value), Ok(wanted)) if has("GreaterThan") => value >= wanted,
            (value, wanted) => value == wanted,
        })
    };
    match () {
        () if values.is_empty() && has("IfExists") => true,
        () if has("ForAllValues") => values.iter().all(|value| fits(value) != has("Not")),
        () if has("ForAnyValue") => values.iter().any(|value| fits(value) != has("Not")),
        () => values.iter().any(fits) != has("Not"),
    }
}

fn applies(statement: &Value, case: &Case) -> bool {
    let lists = |name: &str, fits: &dyn Fn(&Value) -> bool| match statement.get(name) {
        Some(list) => fits(list),
        None => !fits(&statement[format!("Not{name}")]),
    };
    let (user, arn) = (case.user(), format!("arn:aws:s3:::{}", case.resource));
    let is_caller =
        |name: &str| name == "*" || (user.is_some() && name.strip_prefix("arn:aws:iam::shop:user/") == user);
    lists("Action", &|list| {
        texts(list).any(|it| is_like(&it.to_lowercase(), &case.action.to_lowercase(), true, None))
    }) && lists("Resource", &|list| texts(list).any(|pattern| is_like(pattern, &arn, true, user)))
        && lists("Principal", &|list| texts(&list["AWS"]).any(is_caller))
        && statement["Condition"].as_object().unwrap().iter().all(|(operator, keys)| {
            keys.as_object()
                .unwrap()
                .iter()
                .all(|(key, wanted)| holds(operator, wanted, &case.facts[&**key], user))
        })
}

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

fn some<T>(random: &mut Rng, count: std::ops::RangeInclusive<usize>, make: impl Fn(&mut Rng) -> T) -> Vec<T> {
    (0..random.usize(count)).map(|_| make(random)).collect()
}

fn text(random: &mut Rng) -> String {
    some(random, 0..=3, |random| pick(random, &["a", "a", "A", "é", "/", "*", "1", "2"])).concat()
}

fn pattern(random: &mut Rng) -> String {
    let pieces =
        ["a", "a", "é", "/", "1", "*", "*", "*", "?", "${*}", "${aws:username}", "${aws:username, 'a'}"];
    some(random, 1..=4, |random| pick(random, &pieces)).concat()
}

fn statement(random: &mut Rng) -> Value {
    let effect = pick(random, &["Allow", "Deny"]);
    let mut statement = json!({"Effect": effect, "Condition": {}});
    let principals = ["*", "*", "arn:aws:iam::shop:user/a", "arn:aws:iam::shop:user/é"];
    for (name, list) in [
        ("Action", json!(some(random, 1..=2, |random| pick(random, &ACTION_PATTERNS)))),
        ("Resource", json!(some(random, 1..=2, |random| format!("arn:aws:s3:::b/{}", pattern(random))))),
        ("Principal", json!({"AWS": some(random, 1..=2, |random| pick(random, &principals))})),
    ] {
        let is_negated = random.u8(..4) == 0 && (name, effect) != ("Principal", "Allow");
        statement[format!("{}{name}", if is_negated { "Not" } else { "" })] = list;
    }
    for _ in 0..random.usize(..3) {
        let mut operator = pick(random, &OPERATORS).to_owned();
        let values = some(random, 1..=2, |random| match &operator[..3] {
            "Str" => pattern(random),
            "Num" => pick(random, &["1", "2", "12"]).to_owned(),
            _ => random.bool().to_string(),
        });
        if operator != "Null" {
            let set = pick(random, &["", "", "ForAllValues:", "ForAnyValue:"]);
            operator = format!("{set}{operator}{}", pick(random, &["", "", "IfExists"]));
        }
        statement["Condition"][operator][pick(random, &KEYS)] = json!(values);
    }
    statement
}

#[test]
fn the_evaluator_agrees_with_the_reference() {
    let mut outcomes = [0; 2];
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let statements = some(random, 1..=4, statement);
        let document = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
        let policy = Policy::parse(document.as_bytes(), Purpose::Bucket("b")).unwrap();
        for _ in 0..20 {
            let mut facts = BTreeMap::from(KEYS.map(|key| (key, some(random, 0..=2, text))));
            facts.insert("aws:username", some(random, 0..=1, |random| pick(random, &USERS).to_owned()));
            let case =
                Case { action: pick(random, &ACTIONS), resource: format!("b/{}", text(random)), facts };
            let request = Request {
                action: Action::named(case.action).unwrap(),
                resource: &case.resource,
                facts: &case,
            };
            let is_caller = |principal: &Principal| match principal {
                Principal::User { name, .. } => Some(&**name) == case.user(),
                other => *other == Principal::Everyone,
            };
            for (effect, word) in [(Effect::Allow, "Allow"), (Effect::Deny, "Deny")] {
                let expected = statements.iter().position(|it| it["Effect"] == word && applies(it, &case));
                assert_eq!(
                    policy.find(effect, &request, is_caller).map(|statement| statement.label.clone()),
                    expected.map(|index| (index + 1).to_string()),
                    "seed {seed}: {word} {} on {} with {:?} under {document}",
                    case.action,
                    case.resource,
                    case.facts
                );
                outcomes[usize::from(expected.is_some())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count > 2500), "too few requests end one way: {outcomes:?}");
}
