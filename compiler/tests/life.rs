//! What rules do to an object after it is created.
