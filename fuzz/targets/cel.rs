//! The CEL checker and evaluator.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| admitc::internals::expression(text));
