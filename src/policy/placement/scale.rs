//! Spreads a function's replicas over its copies.

use crate::openfaas::TextMap;

/// One count for each copy, in their order. `is_single` marks those that run one replica at most.
pub fn spread(total: u64, is_single: &[bool]) -> Vec<u64> {
    let floor = total.min(1);
    let extra = total.saturating_sub(is_single.len() as u64);
    let takers = is_single.iter().filter(|single| !**single).count().max(1) as u64;
    let mut taken = 0;
    let count = |single: &bool| {
        if *single {
            return floor;
        }
        taken += 1;
        floor + extra / takers + u64::from(taken <= extra % takers)
    };
    is_single.iter().map(count).collect()
}

/// How many replicas a cold function wakes with, as a gateway decides it.
pub fn on_waking(labels: &TextMap) -> u64 {
    labels.get("com.openfaas.scale.min").and_then(|min| min.parse().ok()).unwrap_or(1).max(1)
}

/// The most replicas that one copy should have. OpenFaaS's own default is 20 at most.
pub fn most(labels: &TextMap) -> u64 {
    labels.get("com.openfaas.scale.max").and_then(|max| max.parse().ok()).unwrap_or(20)
}

#[cfg(test)]
mod tests {
    use super::spread;

    #[test]
    fn every_copy_keeps_one_unless_the_total_is_zero() {
        assert_eq!(spread(5, &[false, false]), [3, 2]);
        assert_eq!(spread(1, &[false, false]), [1, 1]);
        assert_eq!(spread(0, &[false, true]), [0, 0]);
        assert_eq!(spread(6, &[true, false, false]), [1, 3, 2]);
    }
}
