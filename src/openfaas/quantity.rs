//! Kubernetes quantities, as far as memory needs them.

/// `128Mi`, `1.5G` or `1e6` in bytes, rounded up.
pub fn bytes(text: &str) -> Option<u64> {
    const UNITS: [(&str, f64); 13] = [
        ("Ki", (1u64 << 10) as f64),
        ("Mi", (1u64 << 20) as f64),
        ("Gi", (1u64 << 30) as f64),
        ("Ti", (1u64 << 40) as f64),
        ("Pi", (1u64 << 50) as f64),
        ("Ei", (1u64 << 60) as f64),
        ("m", 1e-3),
        ("k", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("T", 1e12),
        ("P", 1e15),
        ("E", 1e18),
    ];
    let text = text.trim();
    let (number, unit) = UNITS
        .iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))
        .unwrap_or((text, 1.0));
    let amount = number.parse::<f64>().ok()? * unit;
    (amount.is_finite() && amount >= 0.0).then(|| amount.ceil() as u64)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_binary_decimal_and_exponent_forms() {
        for (case, text, expected) in [
            ("a binary unit", "128Mi", Some(128 << 20)),
            ("a fraction", "1.5Gi", Some(3 << 29)),
            ("a decimal unit", "64M", Some(64_000_000)),
            ("an exponent", "1e3", Some(1000)),
            ("zero", "0", Some(0)),
            ("a word", "lots", None),
            ("a negative amount", "-1Mi", None),
            ("infinity", "inf", None),
            ("an unknown unit", "1GB", None),
        ] {
            assert_eq!(super::bytes(text), expected, "{case}: {text}");
        }
    }
}
