//! Following a cause past the commit.
