//! The user's data stays as it was, and their secrets stay theirs.

mod rich_repository;
mod stored_state;
