//! Reads single copies, where a listing is too slow or is not to be trusted.

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::cache::{Listing, Omissions};
use crate::backend::{BackendError, Client};
use crate::model::{BackendNamespace, Instance, Keyring};

const CONCURRENT_READS: usize = 16;
/// How many disappearances one round confirms. The rest wait for the next.
const MAX_CONFIRMATIONS: usize = 512;

type Found = Result<Option<Arc<Instance>>, BackendError>;

/// Only a stamped copy counts as found, since some providers make up a status for any name.
pub async fn read(
    client: &Client,
    at: &BackendNamespace,
    keys: &Keyring,
    names: Vec<Arc<str>>,
) -> Vec<(Arc<str>, Found)> {
    let read = |name: Arc<str>| async move {
        let status = client.status(at, &name).await;
        let stamped_copy = |status| {
            let instance = Instance::read(at, status, keys, None);
            instance.stamp().is_some().then(|| Arc::new(instance))
        };
        (name, status.map(|status| status.and_then(stamped_copy)))
    };
    let reads: Vec<_> = names.into_iter().map(read).collect();
    stream::iter(reads).buffer_unordered(CONCURRENT_READS).collect().await
}

/// Of the copies that a listing has left out, those that are not confirmed to have gone. Also
/// says why the listing cannot be believed, if it cannot.
pub async fn confirm(
    client: &Client,
    at: &BackendNamespace,
    keys: &Keyring,
    mut missing: Omissions,
) -> (Listing, Option<String>) {
    let mut doubt = (missing.len() > MAX_CONFIRMATIONS).then(|| {
        format!("{} copies have left its listing, and are being asked for", missing.len())
    });
    let names = missing.keys().take(MAX_CONFIRMATIONS).cloned().collect();
    for (name, found) in read(client, at, keys, names).await {
        match found {
            Ok(None) => {
                missing.remove(&name);
            }
            Ok(Some(instance)) => {
                let Some(omitted) = missing.get_mut(&name) else { continue };
                // Another federator may have removed it before the listing, and deployed it since.
                let is_later_deploy = instance.generation() > omitted.instance.generation();
                if !omitted.is_new && !is_later_deploy {
                    // Others that we have never seen may be left out as well.
                    doubt = Some("its listing leaves out a function that it has".to_owned());
                }
                omitted.instance = instance;
            }
            Err(error) => {
                let cause = error.in_public_terms(at);
                doubt = Some(format!(
                    "a function has left its listing, and cannot be asked for: {cause}"
                ));
            }
        }
    }
    let kept = missing.into_iter().map(|(name, omitted)| (name, omitted.instance));
    (kept.collect(), doubt)
}
