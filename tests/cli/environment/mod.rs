//! The probe tests the checkout, with the user's dependencies.
