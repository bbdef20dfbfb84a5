//! The shape of a settings type, learnt from its `Deserialize`, so that no list of settings is kept by hand.

use serde::de::value::Error;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess,
    Visitor,
};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Shape {
    /// A table with these keys.
    Section(Vec<(&'static str, Shape)>),
    /// A table whose keys the user chooses.
    Map(Box<Shape>),
    List(Box<Shape>),
    Text,
    Switch,
    /// A number, or a type that accepts more than one form.
    Other,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Shape {
        Shape::at::<T>(&[])
    }

    fn at<T: DeserializeOwned>(path: &[&'static str]) -> Shape {
        let mut request = Request::Leaf(Shape::Other);
        // A probe never yields a value: its answer is what `T` asked for at the end of the path.
        let _ = T::deserialize(Probe { path, request: &mut request });
        let below = |step| Shape::at::<T>(&[path, &[step]].concat());
        match request {
            Request::Fields(names) => Shape::Section(names.iter().map(|&name| (name, below(name))).collect()),
            Request::Map => Shape::Map(Box::new(below("key"))),
            Request::List => Shape::List(Box::new(below("item"))),
            Request::Leaf(shape) => shape,
        }
    }

    /// With the keys of both, at every depth.
    pub fn joined(self, other: Shape) -> Shape {
        match (self, other) {
            (Shape::Section(mut fields), Shape::Section(more)) => {
                for (name, shape) in more {
                    match fields.iter_mut().find(|field| field.0 == name) {
                        Some((_, known)) => *known = known.clone().joined(shape),
                        None => fields.push((name, shape)),
                    }
                }
                Shape::Section(fields)
            }
            (Shape::List(item), Shape::List(more)) => Shape::List(Box::new(item.joined(*more))),
            (own, _) => own,
        }
    }

    /// Every setting in this section and those within it, by its dotted name.
    pub fn settings(&self) -> Vec<(String, &Shape)> {
        let Shape::Section(fields) = self else { return Vec::new() };
        let mut found = Vec::new();
        for (name, shape) in fields {
            match shape {
                Shape::Section(_) => {
                    found.extend(
                        shape.settings().into_iter().map(|(rest, it)| (format!("{name}.{rest}"), it)),
                    );
                }
                _ => found.push((name.to_string(), shape)),
            }
        }
        found
    }
}

enum Request {
    Fields(&'static [&'static str]),
    Map,
    List,
    Leaf(Shape),
}

/// Input that holds nothing but one path.
struct Probe<'a> {
    path: &'a [&'static str],
    request: &'a mut Request,
}

impl<'a> Probe<'a> {
    fn note<T>(self, request: Request) -> Result<T, Error> {
        *self.request = request;
        Err(Error::custom("probed"))
    }

    fn step(&mut self) -> Probe<'_> {
        Probe { path: &self.path[1..], request: self.request }
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.note(Request::Leaf(Shape::Other))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.note(Request::Leaf(Shape::Switch))
    }

    fn deserialize_str<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.note(Request::Leaf(Shape::Text))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.path.is_empty() { self.note(Request::List) } else { visitor.visit_seq(self) }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.path.is_empty() { self.note(Request::Map) } else { visitor.visit_map(self) }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.path.is_empty() { self.note(Request::Fields(fields)) } else { visitor.visit_map(self) }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf
        unit unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        seed.deserialize(self.path[0].into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.step())
    }
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        seed.deserialize(self.step()).map(Some)
    }
}
