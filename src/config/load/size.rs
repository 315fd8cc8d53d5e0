//! Measures how large YAML is once its aliases are copied, without making the copies.
//!
//! The measuring is done by the parser that will read the config. Another parser might read the
//! same text differently, and miss an alias.

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

/// The bytes that each value counts as, besides its text.
const BYTES_PER_VALUE: u64 = 16;

/// Whether the YAML in `text` comes to more than `limit` bytes. Measuring stops at the limit, and
/// keeps no value. Text that is not valid YAML counts as far as it can be read.
pub fn exceeds(text: &str, limit: u64) -> bool {
    let size = Cell::new(0);
    let counter = SizeCounter { size: &size, limit };
    // An error is either the limit, which `size` shows, or bad syntax, which the caller will meet.
    let _ = counter.deserialize(serde_yaml::Deserializer::from_str(text));
    size.get() > limit
}

/// A serde visitor that accepts any value, and adds its size to a total. serde takes a visitor by
/// value, so each nested value gets a copy that shares the total.
#[derive(Clone, Copy)]
struct SizeCounter<'a> {
    size: &'a Cell<u64>,
    limit: u64,
}

impl<'de> DeserializeSeed<'de> for SizeCounter<'_> {
    type Value = ();

    /// Runs once for each key and each value.
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.size.update(|size| size + BYTES_PER_VALUE);
        if self.size.get() > self.limit {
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
        self.size.update(|size| size + text.len() as u64);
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
