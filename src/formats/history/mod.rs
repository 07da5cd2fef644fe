//! Past results for `--history`: CSV or JSON, as CI systems and spreadsheets export them.

mod columns;
mod outcomes;
mod rows;
#[cfg(test)]
mod tests;
mod values;

pub use outcomes::read;
pub use values::read_values;
