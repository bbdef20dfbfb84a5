//! One key under one operator of a statement's `Condition`.

use std::cmp::Ordering;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::invalid::{Invalid, Result};
use crate::json::Json;
use crate::key::{Fact, Facts, Key};
use crate::pattern::{Pattern, Patterns};

#[derive(Debug)]
pub(crate) struct Condition {
    key: Key,
    test: Test,
    is_negated: bool,
    /// Whether each of a key's values must pass, and not just one.
    needs_all: bool,
    holds_if_absent: bool,
}

/// A request's value passes if it fits any of the policy's.
#[derive(Debug)]
enum Test {
    Text(Vec<Pattern>),
    Caseless(Vec<Pattern>),
    Number(&'static [Ordering], Vec<f64>),
    Time(&'static [Ordering], Vec<i64>),
    Address(Vec<IpNet>),
    /// `Null`, which looks at no value.
    Anything(bool),
}

#[derive(Clone, Copy)]
enum Kind {
    Exact,
    Like,
    Caseless,
    Number(&'static [Ordering]),
    Time(&'static [Ordering]),
    Address,
    Bool,
    Null,
}

/// Those with `Not` in their names are negated.
const OPERATORS: [(&str, Kind); 26] = {
    use Ordering::{Equal, Greater, Less};
    [
        ("ArnEquals", Kind::Like),
        ("ArnLike", Kind::Like),
        ("ArnNotEquals", Kind::Like),
        ("ArnNotLike", Kind::Like),
        ("Bool", Kind::Bool),
        ("DateEquals", Kind::Time(&[Equal])),
        ("DateGreaterThan", Kind::Time(&[Greater])),
        ("DateGreaterThanEquals", Kind::Time(&[Greater, Equal])),
        ("DateLessThan", Kind::Time(&[Less])),
        ("DateLessThanEquals", Kind::Time(&[Less, Equal])),
        ("DateNotEquals", Kind::Time(&[Equal])),
        ("IpAddress", Kind::Address),
        ("NotIpAddress", Kind::Address),
        ("Null", Kind::Null),
        ("NumericEquals", Kind::Number(&[Equal])),
        ("NumericGreaterThan", Kind::Number(&[Greater])),
        ("NumericGreaterThanEquals", Kind::Number(&[Greater, Equal])),
        ("NumericLessThan", Kind::Number(&[Less])),
        ("NumericLessThanEquals", Kind::Number(&[Less, Equal])),
        ("NumericNotEquals", Kind::Number(&[Equal])),
        ("StringEquals", Kind::Exact),
        ("StringEqualsIgnoreCase", Kind::Caseless),
        ("StringLike", Kind::Like),
        ("StringNotEquals", Kind::Exact),
        ("StringNotEqualsIgnoreCase", Kind::Caseless),
        ("StringNotLike", Kind::Like),
    ]
};

impl Condition {
    pub fn read_all(block: &Json, patterns: &mut Patterns) -> Result<Vec<Self>> {
        let mut conditions = Vec::new();
        for (operator, keys) in block.members()? {
            let part = || format!("{operator:.100}");
            let keys = keys.members().map_err(|cause| cause.within(part()))?;
            if keys.is_empty() {
                return Err(Invalid::new("it names no key").within(part()));
            }
            for (key, values) in keys {
                conditions
                    .push(Self::read(operator, key, values, patterns).map_err(|cause| cause.within(part()))?);
            }
        }
        Ok(conditions)
    }

    fn read(operator: &str, key: &str, values: &Json, patterns: &mut Patterns) -> Result<Self> {
        let lower = operator.to_ascii_lowercase();
        let (for_all, name) = match lower.split_once(':') {
            Some(("forallvalues", name)) => (Some(true), name),
            Some(("foranyvalue", name)) => (Some(false), name),
            _ => (None, &*lower),
        };
        let (name, if_exists) = name.strip_suffix("ifexists").map_or((name, false), |name| (name, true));
        let known = OPERATORS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (name, kind) =
            known.ok_or_else(|| Invalid::unknown("operator", operator, OPERATORS.iter().map(|it| it.0)))?;
        let (key, is_negated) = (Key::named(key)?, name.contains("Not"));
        let needs_all = for_all.unwrap_or(is_negated);
        let mut holds_if_absent = if_exists || needs_all;

        let unlike = |text: &str, wanted| Invalid::new(format!("{text:.100} is not {wanted}"));
        let truth =
            |text: &str| text.to_ascii_lowercase().parse::<bool>().map_err(|_| unlike(text, "true or false"));
        let test = match *kind {
            Kind::Exact => Test::Text(values.each_text(|text| patterns.read(text, false))?),
            Kind::Like => Test::Text(values.each_text(|text| patterns.read(text, true))?),
            Kind::Caseless => Test::Caseless(values.each_text(|text| patterns.read(text, false))?),
            Kind::Bool => {
                Test::Text(values.each_text(|text| patterns.read(&truth(text)?.to_string(), false))?)
            }
            Kind::Number(order) => Test::Number(
                order,
                values.each_text(|text| parse_number(text).ok_or_else(|| unlike(text, "a number")))?,
            ),
            Kind::Time(order) => {
                let wanted = "a time such as 2030-01-31T12:00:00Z";
                Test::Time(
                    order,
                    values.each_text(|text| parse_time(text).ok_or_else(|| unlike(text, wanted)))?,
                )
            }
            Kind::Address if key != Key::SourceIp => {
                return Err(Invalid::new("only aws:SourceIp is an address"));
            }
            Kind::Address => {
                let wanted = "an address, or a network such as 10.0.0.0/8";
                Test::Address(
                    values.each_text(|text| parse_network(text).ok_or_else(|| unlike(text, wanted)))?,
                )
            }
            Kind::Null if if_exists || for_all.is_some() => return Err(Invalid::new("write Null by itself")),
            Kind::Null => {
                let wanted = values.each_text(truth)?;
                holds_if_absent = wanted.contains(&true);
                Test::Anything(wanted.contains(&false))
            }
        };
        // It is the same time, and spares each request writing a date and reading it again.
        let key =
            if key == Key::CurrentTime && matches!(test, Test::Time(..)) { Key::EpochTime } else { key };
        Ok(Self { key, test, is_negated, needs_all, holds_if_absent })
    }

    pub fn holds(&self, facts: &dyn Facts, is_for_allow: bool) -> bool {
        let passes = |value: &str| self.test.passes(value, facts) != self.is_negated;
        match (facts.get(&self.key), &self.test) {
            (Fact::JudgedElsewhere, _) => is_for_allow,
            (Fact::Unknown, _) => !is_for_allow,
            (Fact::Address(address), Test::Address(networks)) => {
                networks.iter().any(|network| network.contains(&address.to_canonical())) != self.is_negated
            }
            (Fact::Address(address), _) => passes(&address.to_canonical().to_string()),
            (Fact::One(value), _) => passes(&value),
            (Fact::Many(values), _) if !values.is_empty() => match self.needs_all {
                true => values.iter().all(|value| passes(value)),
                false => values.iter().any(|value| passes(value)),
            },
            (Fact::Absent | Fact::Many(_), _) => self.holds_if_absent,
        }
    }

    /// Whether only known callers, or those of a known network, can meet it. The widths are Amazon's.
    pub fn keeps_out_strangers(&self) -> bool {
        let is_narrow =
            |network: &IpNet| network.prefix_len() >= if network.addr().is_ipv4() { 8 } else { 32 };
        !self.is_negated
            && !self.holds_if_absent
            && match &self.test {
                Test::Address(networks) => networks.iter().all(is_narrow),
                Test::Text(patterns) | Test::Caseless(patterns) => {
                    self.key.names_caller() && patterns.iter().all(Pattern::is_fixed)
                }
                _ => false,
            }
    }
}

impl Test {
    fn passes(&self, value: &str, facts: &dyn Facts) -> bool {
        match self {
            Self::Text(patterns) => patterns.iter().any(|pattern| pattern.matches(value, facts)),
            Self::Caseless(patterns) => {
                patterns.iter().filter_map(|pattern| pattern.expanded(facts)).any(|wanted| {
                    wanted.chars().flat_map(char::to_lowercase).eq(value.chars().flat_map(char::to_lowercase))
                })
            }
            Self::Number(order, bounds) => is_ordered(parse_number(value), order, bounds),
            Self::Time(order, bounds) => is_ordered(parse_time(value), order, bounds),
            Self::Address(networks) => value
                .parse::<IpAddr>()
                .is_ok_and(|address| networks.iter().any(|network| network.contains(&address))),
            Self::Anything(passes) => *passes,
        }
    }
}

fn is_ordered<T: PartialOrd>(value: Option<T>, order: &[Ordering], bounds: &[T]) -> bool {
    value.is_some_and(|value| {
        bounds.iter().filter_map(|bound| value.partial_cmp(bound)).any(|is| order.contains(&is))
    })
}

fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Unix seconds, from those or from ISO 8601. A time without a zone is in UTC.
pub fn parse_time(text: &str) -> Option<i64> {
    let text = text.trim();
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse()
        .ok()
        .or_else(|| text.parse::<jiff::Timestamp>().ok().or_else(in_utc).map(|time| time.as_second()))
}

fn parse_network(text: &str) -> Option<IpNet> {
    text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from)).ok()
}
