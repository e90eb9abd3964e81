//! What other tools make of our output.
