#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| faas_federated::properties::lambda::check(input));
