//! What a setting is: its unit, its limits, and how it is read from a number.

use core::fmt;

use enclavelab_paging::PagingPolicy;

use crate::modes::choices;
use crate::{Calling, Runtime};

choices! {
    Unit {
        Nanoseconds "ns",
        NanosecondsPerByte "ns/B",
        Bytes "B",
        Hertz "Hz",
        Count "count",
        Ratio "ratio",
        Flag "flag",
        Choice "choice",
    }
}

choices! {
    /// Who gives a setting its value.
    Group {
        /// The platform file, which must give all of these.
        Platform "platform",
        /// The user's choice of runtime and its options.
        Runtime "runtime",
        /// A knob of one or more calling modes.
        Calling "calling",
    }
}

/// The description of one setting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    pub name: &'static str,
    pub group: Group,
    pub unit: Unit,
    pub min: f64,
    pub max: f64,
    pub meaning: &'static str,
}

impl Spec {
    /// The names of a choice's values, by number. Empty for any other unit.
    pub fn choices(&self) -> &'static [&'static str] {
        match self.name {
            "runtime" => Runtime::NAMES,
            "calling" => Calling::NAMES,
            "paging_policy" => PagingPolicy::NAMES,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingError {
    Unknown,
    OutOfRange(&'static Spec),
}

impl fmt::Display for SettingError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => out.write_str("there is no such setting"),
            Self::OutOfRange(spec) => {
                write!(out, "it must be from {} to {}", spec.min, spec.max)
            }
        }
    }
}

impl core::error::Error for SettingError {}

/// A type that a setting can have. `from_number` gets only numbers within the setting's limits.
pub(crate) trait Value: Copy {
    fn from_number(number: f64) -> Self;
    fn to_number(self) -> f64;
}

macro_rules! values {
    ($($type:ty: |$number:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Value for $type {
            fn from_number($number: f64) -> Self {
                $from
            }

            fn to_number(self) -> f64 {
                let $value = self;
                $to
            }
        }
    )*};
}

values! {
    f64: |number| number, |value| value;
    u32: |number| number as u32, |value| value.into();
    u64: |number| number as u64, |value| value as f64;
    bool: |number| number != 0.0, |value| u8::from(value).into();
    Runtime: |number| Runtime::ALL[number as usize], |value| (value as u8).into();
    Calling: |number| Calling::ALL[number as usize], |value| (value as u8).into();
    PagingPolicy: |number| PagingPolicy::from_number(number as usize).unwrap_or(PagingPolicy::AUTO),
        |value| value.number() as f64;
}

/// Declares `Settings`, its defaults, its specs and its access by name from one list.
macro_rules! settings {
    ($($group:ident {$(
        $(#[doc = $meaning:literal])+
        $name:ident: $type:ty = $default:expr, $unit:ident $min:literal..=$max:expr;
    )*})*) => {
        /// Everything that a price depends on. Plain data, so it can be put in shared memory.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C)]
        pub struct Settings {
            $($($(#[doc = $meaning])+ pub $name: $type,)*)*
            /// The machine's technology. [`Settings::technology`] is the one in use.
            pub platform_technology: $crate::Technology,
        }

        impl Settings {
            /// An enclave that costs nothing, with each knob as its runtime ships it.
            pub const FREE: Settings = Settings {
                $($($name: $default,)*)*
                platform_technology: $crate::Technology::Sgx,
            };

            pub const SPECS: &[$crate::Spec] = &[$($($crate::Spec {
                name: stringify!($name),
                group: $crate::Group::$group,
                unit: $crate::Unit::$unit,
                min: $min as f64,
                max: $max as f64,
                meaning: concat!($($meaning),+).trim_ascii(),
            },)*)*];

            /// A flag is 0 or 1, and a choice is its number.
            pub fn set(&mut self, name: &str, value: f64) -> Result<(), $crate::SettingError> {
                let spec = Self::SPECS.iter().find(|spec| spec.name == name);
                let spec = spec.ok_or($crate::SettingError::Unknown)?;
                if !(spec.min..=spec.max).contains(&value) {
                    return Err($crate::SettingError::OutOfRange(spec));
                }
                match name {
                    $($(stringify!($name) => self.$name = $crate::spec::Value::from_number(value),)*)*
                    _ => return Err($crate::SettingError::Unknown),
                }
                Ok(())
            }

            pub fn get(&self, name: &str) -> Option<f64> {
                match name {
                    $($(stringify!($name) => Some($crate::spec::Value::to_number(self.$name)),)*)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use settings;
