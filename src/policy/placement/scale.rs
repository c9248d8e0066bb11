//! Spreads a function's replicas over its copies.

use crate::openfaas::TextMap;

/// One count for each copy, in their order. `is_single` marks those that run one replica at most.
///
/// Unless `total` is zero, every copy gets one replica. The other copies share what is left evenly,
/// and the first of them get the remainder: 6 over a single copy and two others is 1, 3 and 2.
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
        let cases: [(&str, u64, &[bool], &[u64]); 4] = [
            ("the first copy gets the remainder", 5, &[false, false], &[3, 2]),
            ("fewer replicas than copies", 1, &[false, false], &[1, 1]),
            ("no replicas", 0, &[false, true], &[0, 0]),
            ("a copy that runs only one", 6, &[true, false, false], &[1, 3, 2]),
        ];
        for (case, total, is_single, expected) in cases {
            assert_eq!(spread(total, is_single), expected, "{case}");
        }
    }
}
