//! Reading what other tools write, and keeping secrets.
