//! What a search is told about the failure, and the `suspects` command.
