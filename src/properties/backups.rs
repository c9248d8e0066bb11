//! Backups. The input's lines are a position and a patch, which alter a sound backup.

use super::{lines, tampered};
use crate::model::Backup;

const SOUND: &str = include_str!("../../tests/fixtures/formats-v7/backup.json");

pub fn check(input: &[u8]) {
    let [position, patch] = lines(input);
    let rewritten = |text: &str| Some(Backup::read(text).ok()?.write().unwrap());
    if let Some(accepted) = rewritten(&tampered(SOUND, &position, &patch)) {
        assert_eq!(Some(accepted), rewritten(SOUND), "an edit has changed what is restored");
    }
}
