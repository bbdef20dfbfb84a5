//! A policy's JSON. A name that an object has twice is refused: dropping either could drop a Deny.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::invalid::{Invalid, Result};

pub(crate) enum Json {
    /// The language takes `true` and `"true"` alike, and so with numbers.
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(Invalid::new("it must be text")) }
    }

    /// One value stands for a list of one.
    pub fn items(&self) -> Result<&[Self]> {
        match self {
            Self::List(items) if items.is_empty() => Err(Invalid::new("the list is empty")),
            Self::List(items) => Ok(items),
            one => Ok(std::slice::from_ref(one)),
        }
    }

    pub fn each_text<T>(&self, mut read: impl FnMut(&str) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.iter().map(|item| read(item.text()?)).collect()
    }

    pub fn members(&self) -> Result<&[(String, Self)]> {
        if let Self::Object(members) = self { Ok(members) } else { Err(Invalid::new("it must be an object")) }
    }

    /// The members of these names, in any letter case. There may be no others.
    pub fn only<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&Self>; N]> {
        let mut found = [None; N];
        for (name, value) in self.members()? {
            let index = names.iter().position(|known| known.eq_ignore_ascii_case(name));
            let index = index.ok_or_else(|| Invalid::unknown("element", name, names.into_iter()))?;
            if found[index].replace(value).is_some() {
                return Err(Invalid::new(format!("{name:?} appears twice")));
            }
        }
        Ok(found)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Reader)
    }
}

struct Reader;

macro_rules! as_text {
    ($($visit:ident $kind:ty),*) => {$(
        fn $visit<E>(self, value: $kind) -> std::result::Result<Json, E> {
            Ok(Json::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a list or an object")
    }

    as_text!(visit_str & str, visit_bool bool, visit_u64 u64, visit_i64 i64, visit_f64 f64);

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Json, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<std::result::Result<_, _>>()
            .map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<Json, A::Error> {
        let (mut members, mut seen) = (Vec::new(), HashSet::new());
        while let Some((name, value)) = object.next_entry::<String, Json>()? {
            if !seen.insert(name.clone()) {
                return Err(A::Error::custom(format!("{name:.100} appears twice in one object")));
            }
            members.push((name, value));
        }
        Ok(Json::Object(members))
    }
}
