//! What each commit of a range changes.
