//! x
#![allow(dead_code, unused_imports)]
mod cel;
mod object;
mod schema;
