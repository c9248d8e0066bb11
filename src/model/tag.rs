//! Image tags as revisions: their order, and their names on the backends.

use std::borrow::Cow;

use crate::config::short_hash;

use crate::openfaas::name;

/// The revision of an image with no tag. It lives under the function's own name.
pub const LATEST: &str = "latest";
pub const CURRENT: &str = "current";
pub const DEV: &str = "dev";
/// `TAG+first` names the revision of a tag that has no suffix of its own. It is never stored.
pub const FIRST: &str = "+first";

/// As in a container registry.
const MAX_TAG: usize = 128;
/// Git abbreviates a commit to seven characters, which are sometimes all digits.
const SHORTEST_SHA: usize = 7;
const DIGEST_CHARACTERS: usize = 12;
/// How many hexadecimal digits follow the `+` in `TAG+SUFFIX`.
pub const SUFFIX_DIGITS: usize = 8;
const HASH_BYTES: usize = 4;

/// The revision that an image reference stands for. A tag wins over a digest.
pub fn of_image(image: &str) -> Cow<'_, str> {
    let (reference, digest) = image.trim().split_once('@').unwrap_or((image.trim(), ""));
    // A colon before the last slash is a registry's port.
    let repository = reference.rsplit('/').next().unwrap_or(reference);
    match (repository.split_once(':'), digest.split_once(':')) {
        (Some((_, tag)), _) => tag.into(),
        (None, Some((algorithm, hex))) => {
            let start: String = hex.chars().take(DIGEST_CHARACTERS).collect();
            format!("{algorithm}-{start}").into()
        }
        (None, None) => LATEST.into(),
    }
}

/// Whether a registry would take this tag. Such a tag is safe in a path, a header or a label.
pub fn is_valid(tag: &str) -> bool {
    tag.len() <= MAX_TAG && name::is_routable(tag) && !tag.starts_with(['.', '-'])
}

/// Whether a revision may have this name: `TAG`, or `TAG+SUFFIX` for a further revision of that
/// tag. This is a stored format.
pub fn is_revision(name: &str) -> bool {
    let Some((tag, suffix)) = name.split_once('+') else { return is_valid(name) };
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    is_valid(tag) && suffix.len() == SUFFIX_DIGITS && suffix.bytes().all(is_digit)
}

/// The tag in a revision's name.
pub fn without_suffix(name: &str) -> &str {
    name.split_once('+').map_or(name, |(tag, _)| tag)
}

/// Whether a revision's name is `TAG+SUFFIX`.
pub fn has_suffix(name: &str) -> bool {
    without_suffix(name) != name
}

/// Whether an image reference is expected to mean other code each time that it is deployed.
pub fn is_floating(image: &str) -> bool {
    of_image(image) == LATEST && !image.contains('@')
}

/// Whether both revisions are stable versions, and the first is the higher.
pub fn is_higher(name: &str, other: &str) -> bool {
    height(name).zip(height(other)).is_some_and(|(height, other)| height > other)
}

/// The numbers of a revision that is a stable version, filled up so that `2` equals `2.0.0`.
pub fn height(name: &str) -> Option<[u64; 4]> {
    let version = stable_version(without_suffix(name))?;
    Some([0, 1, 2, 3].map(|index| version.get(index).copied().unwrap_or(0)))
}

/// The numbers of a stable version, such as `1.10.0` or `v2`.
pub fn stable_version(tag: &str) -> Option<Vec<u64>> {
    if tag.len() >= SHORTEST_SHA && tag.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // `parse` alone would take `+1` for a number.
    let number = |text: &str| if text.starts_with('+') { None } else { text.parse().ok() };
    let numbers = tag.strip_prefix(['v', 'V']).unwrap_or(tag).split('.');
    numbers.map(number).collect::<Option<Vec<u64>>>().filter(|numbers| numbers.len() <= 4)
}

/// A revision's name on the backends. This is a stored format.
///
/// Dashes stand for dots, so a tag that has dashes of its own, or loses anything else, gets a
/// hash too. Two revisions of one function then never share a name.
pub fn slot(function: &str, revision: Option<&str>) -> String {
    let Some(tag) = revision.filter(|tag| *tag != LATEST) else {
        return function.to_owned();
    };
    let dashed = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' => letter.to_ascii_lowercase(),
        _ => '-',
    };
    let readable: String = function.chars().chain(['-']).chain(tag.chars()).map(dashed).collect();
    let is_lossless = tag.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.'))
        && !tag.ends_with('.')
        && !tag.contains("..")
        && !tag.rsplit('.').next().is_some_and(looks_like_hash);
    if is_lossless && readable.len() <= name::MAX_WITH_SECRETS {
        return readable;
    }
    let hash = short_hash(format!("{function}:{tag}").as_bytes(), HASH_BYTES);
    let room = name::MAX_WITH_SECRETS - "-h".len() - hash.len();
    // faasd allows no run of dashes.
    let words: Vec<&str> = readable.split('-').filter(|word| !word.is_empty()).collect();
    let start: String = words.join("-").chars().take(room).collect();
    format!("{}-h{hash}", start.trim_end_matches('-'))
}

fn looks_like_hash(word: &str) -> bool {
    word.strip_prefix('h').is_some_and(|hex| {
        hex.len() == 2 * HASH_BYTES && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
