//! Image references, which a backend may spell otherwise than it was sent them.

/// A form that every spelling of one image shares.
///
/// faasd adds Docker Hub's host and the tag `latest`.
pub fn short(image: &str) -> &str {
    let image = image.trim();
    let on_hub = image.strip_prefix("docker.io/").unwrap_or(image);
    let official = on_hub.strip_prefix("library/").unwrap_or(on_hub);
    let reference = official.strip_suffix(":latest").unwrap_or(official);
    // A digest decides alone, and containerd drops the tag beside it.
    reference.split_once('@').map_or(reference, |(_, digest)| digest)
}

#[cfg(test)]
mod tests {
    use super::short;

    #[test]
    fn spellings_of_one_image_agree() {
        assert_eq!(short("docker.io/library/alpine:latest"), short("alpine"));
        assert_eq!(short("docker.io/shop/pay@sha256:01"), short("shop/pay:1@sha256:01"));
        assert_ne!(short("ghcr.io/shop/pay:1"), short("shop/pay:1"));
    }
}
