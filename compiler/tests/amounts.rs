//! Quantities and numbers in rules.
