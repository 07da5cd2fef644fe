//! Reading what other tools write, and keeping secrets.

mod secrets;
