//! The whole Rust API of the first release, as a program that uses all of it would spell it. The test is that
//! this compiles, so nothing here is ever changed or removed.
//!
//! Each function names one type: its struct literal or exhaustive match, its traits, and its methods. A new field
//! or variant, another signature, or a trait that is lost is therefore an error.

// None of it runs, and its spelling is the release's.
#![allow(dead_code, deprecated, clippy::all)]

macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {{
        fn check<T: $($bounds)+>() {}
        check::<$type>();
    }};
}

mod auth;
mod gateway;
mod root;
mod s3;
mod store;
mod swift;

fn any<T>() -> T {
    unreachable!("this is only compiled")
}

fn is<T>(_: &T) {}

fn gives<T>(_: impl Future<Output = T> + Send) {}
