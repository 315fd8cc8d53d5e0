//! Keeps a long-lived map from growing without end, by removing the values that are no longer
//! needed.

use std::collections::HashMap;
use std::hash::Hash;

/// Call this before each insert. If the map is full, it removes every value for which `is_needed`
/// is false.
///
/// It then reserves room for as many values as remain. The next sweep is therefore at least that
/// many inserts away, and sweeping costs little for each insert.
pub fn make_room<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_needed: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_needed(value));
        map.reserve(map.len());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_map_keeps_the_needed_values_at_a_few_checks_for_each_insert() {
        let mut map = HashMap::new();
        let checks = Cell::new(0);
        for number in 0..10_000 {
            make_room(&mut map, |value| {
                checks.update(|checks| checks + 1);
                *value < 100
            });
            map.insert(number, number);
        }
        assert!((0..100).all(|number| map.contains_key(&number)));
        assert!(map.len() < 500, "{} values are kept", map.len());
        assert!(checks.get() < 30_000, "{} checks were made", checks.get());
    }
}
