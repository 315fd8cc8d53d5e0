//! Measures how large YAML is once its aliases are copied, without making the copies.
//!
//! The measuring is done by the parser that will read the config. Another parser might read the
//! same text differently, and miss an alias.

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

/// The largest that a config may be, with its aliases written out.
pub const MAX_MEBIBYTES: usize = 16;
/// Reading a config takes up to a kilobyte of memory for each key and each value.
pub const MAX_VALUES: usize = 200_000;

/// Every value but the first stands next to one of these characters. Names, URLs and comments
/// have them too, so a config may have more of them than of values.
const SEPARATORS: [char; 6] = [',', ':', '-', '?', '[', '{'];
const MAX_SEPARATORS: usize = 3 * MAX_VALUES;

/// Whether the YAML in `text` is past a limit. Measuring stops at the limit, and keeps no value.
/// Text that is not valid YAML counts as far as it can be read.
pub fn is_too_large(text: &str) -> bool {
    // The parser holds all of a text's values before it hands over the first.
    if text.matches(SEPARATORS).count() > MAX_SEPARATORS {
        return true;
    }
    let size = Size::default();
    let counter = SizeCounter { size: &size };
    // An error is either a limit, which `size` shows, or bad syntax, which the caller will meet.
    let _ = counter.deserialize(serde_yaml::Deserializer::from_str(text));
    size.is_too_large()
}

#[derive(Default)]
struct Size {
    text_bytes: Cell<usize>,
    values: Cell<usize>,
}

impl Size {
    fn is_too_large(&self) -> bool {
        self.text_bytes.get() > MAX_MEBIBYTES << 20 || self.values.get() > MAX_VALUES
    }
}

/// A serde visitor that accepts any value, and adds its size to a total. serde takes a visitor by
/// value, so each nested value gets a copy that shares the total.
#[derive(Clone, Copy)]
struct SizeCounter<'a> {
    size: &'a Size,
}

impl<'de> DeserializeSeed<'de> for SizeCounter<'_> {
    type Value = ();

    /// Runs once for each key and each value.
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.size.values.update(|count| count + 1);
        if self.size.is_too_large() {
            return Err(Error::custom("too large"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for SizeCounter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.size.text_bytes.update(|count| count + text.len());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    /// The parser presents a value with a YAML tag, such as `!secret text`, as an enum.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let (_tag, value) = tagged.variant_seed(self)?;
        value.newtype_variant_seed(self)
    }
}
