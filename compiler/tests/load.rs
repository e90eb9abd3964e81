//! Large and awkward input.
