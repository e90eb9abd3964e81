//! The rules parser, formatter, checker and code generator.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| admitc::internals::rules(text).unwrap());
