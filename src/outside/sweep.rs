//! Keeps a long-lived map no larger than what is still of use in it.

use std::collections::HashMap;
use std::hash::Hash;

/// Sweeping only when the map would grow, and leaving as much room again, costs little for each insert.
pub fn make_room<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_of_use: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_of_use(value));
        map.reserve(map.len());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_map_keeps_what_is_of_use_at_a_few_looks_for_each_insert() {
        let (mut map, looks) = (HashMap::new(), Cell::new(0));
        for number in 0..10_000 {
            make_room(&mut map, |value| {
                looks.update(|looks| looks + 1);
                *value < 100
            });
            map.insert(number, number);
        }
        assert!((0..100).all(|number| map.contains_key(&number)));
        assert!(
            map.len() < 500 && looks.get() < 30_000,
            "{} kept after {} looks",
            map.len(),
            looks.get()
        );
    }
}
