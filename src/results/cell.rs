//! How the values of a sample are written to its row, and read back.

use crate::base::units::significant;
use crate::workload::key::flag;
use crate::workload::{Warnings, warning};

pub trait Cell: Default + PartialEq {
    /// Empty for a value that is not known. Figures get `digits` significant digits.
    fn to_cell(&self, digits: i32) -> String;

    /// Text that is no such value counts as not known.
    fn from_cell(text: &str) -> Self;

    /// Its value, if it is a number.
    fn figure(&self) -> Option<f64> {
        None
    }
}

impl Cell for String {
    fn to_cell(&self, _digits: i32) -> String {
        self.clone()
    }

    fn from_cell(text: &str) -> Self {
        text.into()
    }
}

impl Cell for Option<f64> {
    fn to_cell(&self, digits: i32) -> String {
        self.filter(|figure| figure.is_finite()).map(|figure| significant(figure, digits)).unwrap_or_default()
    }

    fn from_cell(text: &str) -> Self {
        text.parse().ok().filter(|figure: &f64| figure.is_finite())
    }

    fn figure(&self) -> Option<f64> {
        *self
    }
}

impl Cell for Warnings {
    fn to_cell(&self, _digits: i32) -> String {
        warning::join(self)
    }

    fn from_cell(text: &str) -> Self {
        warning::split(text)
    }
}

/// Makes cells of types that are written as they display.
macro_rules! displayed_cells {
    ($($type:ty => $parse:expr),* $(,)?) => {$(
        impl $crate::results::cell::Cell for Option<$type> {
            fn to_cell(&self, _digits: i32) -> String {
                self.map(|value| value.to_string()).unwrap_or_default()
            }

            fn from_cell(text: &str) -> Self {
                Some(text).filter(|text| !text.is_empty()).and_then(|text| ($parse)(text).ok())
            }

            fn figure(&self) -> Option<f64> {
                self.and_then(|value| value.to_string().parse().ok())
            }
        }
    )*};
}
pub(super) use displayed_cells;

displayed_cells!(u32 => str::parse, u64 => str::parse, bool => flag);
