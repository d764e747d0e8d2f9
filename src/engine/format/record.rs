//! Declares a stored type beside the working type that it is converted to and from.

/// Implements `From` both ways by one expression, in which `$source` names the converted type.
macro_rules! both_ways {
    ($a:ty, $b:ty, |$value:ident: $source:ident| $body:expr) => {
        both_ways!(@from $a, $b, $value, $source, $body);
        both_ways!(@from $b, $a, $value, $source, $body);
    };
    (@from $from:ty, $to:ty, $value:ident, $source:ident, $body:expr) => {
        impl From<$from> for $to {
            fn from($value: $from) -> Self {
                type $source = $from;
                $body
            }
        }
    };
}

/// Declares a stored struct. A field is converted by the function after `=>`, if it has one.
macro_rules! record {
    ($name:ident for $working:ident {
        $($(#[$meta:meta])* $field:ident: $kind:ty $(=> $convert:expr)?),* $(,)?
    }) => {
        #[derive(Debug, Clone, Default, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$meta])* pub $field: $kind),*
        }

        both_ways!($name, $working, |value: Fields| {
            let Fields { $($field),* } = value;
            Self { $($field: $($convert)?($field)),* }
        });
    };
}

/// Converts the value of each `(name, value)` pair.
pub(super) fn convert_named<A, B: From<A>, Out: FromIterator<(String, B)>>(
    all: impl IntoIterator<Item = (String, A)>,
) -> Out {
    all.into_iter().map(|(name, value)| (name, value.into())).collect()
}

pub(super) use {both_ways, record};
