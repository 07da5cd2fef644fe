//! Reading what other tools write, and keeping secrets.

mod marks;
mod reproducing;
mod secrets;
