//! Which test and which number a run is judged by.
