//! How large YAML is once its aliases are copied. The config's own parser measures it, so none reads it otherwise.

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

/// What a value counts as, besides its text.
const VALUE_BYTES: u64 = 16;

/// It stops at the limit, and keeps nothing. Text that is no YAML counts as far as it can be read.
pub fn exceeds(text: &str, limit: u64) -> bool {
    let size = Cell::new(0);
    let _ = Meter { size: &size, limit }.deserialize(serde_yaml::Deserializer::from_str(text));
    size.get() > limit
}

#[derive(Clone, Copy)]
struct Meter<'a> {
    size: &'a Cell<u64>,
    limit: u64,
}

impl<'de> DeserializeSeed<'de> for Meter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.size.update(|size| size + VALUE_BYTES);
        if self.size.get() > self.limit {
            Err(Error::custom("too large"))
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

macro_rules! accept {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Meter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    accept!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_f64(f64),
        visit_i64(i64),
        visit_u64(u64)
    );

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

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
