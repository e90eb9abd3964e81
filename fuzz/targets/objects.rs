//! The YAML and JSON readers, and the YAML writer.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| admitc::internals::objects(bytes).unwrap());
