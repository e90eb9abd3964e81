//! Findings about values that may be absent.
