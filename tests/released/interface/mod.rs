//! Code that a user of the released library crates could have written. It is compiled and never run, so a public item
//! that is removed, or whose type, fields, variants or traits change, fails the build.
//!
//! The items are those that rustdoc lists at the released commit. Never edit a line to follow a change: keep the old
//! name in the crate's `released.rs`. `parlens-stm` exports only its C interface, which its own tests hold.

#![allow(dead_code, deprecated, reason = "naming the items is the test")]
#![allow(clippy::type_complexity, reason = "the types are written as they were released")]

/// These fields can be read, and have these types.
macro_rules! fields {
    ($owner:ty { $($field:tt: $ty:ty),* }) => {
        $(let _: &$ty = &super::any::<$owner>().$field;)*
    };
}

/// And they are all that it takes to make one.
macro_rules! literal {
    ($owner:ident { $($field:tt: $ty:ty),* }) => {
        let _ = $owner { $($field: super::any::<$ty>()),* };
    };
}

macro_rules! implements {
    ($owner:ty: $($bounds:tt)*) => {{
        fn holds<T: $($bounds)*>() {}
        holds::<$owner>();
    }};
}

mod analysis;
mod model;
mod probe;
mod profile;
mod runner;
mod syntax;

/// A type of the user's, for the traits.
struct Own;

fn any<T>() -> T {
    unreachable!("this code is only compiled")
}

fn is<T>(_: T) {}
