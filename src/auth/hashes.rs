//! Checks passwords against Argon2 hashes, at a cost that no caller can raise.
//!
//! One low-priority thread hashes, taking users in turn, so a flood against one delays another by
//! one hash. Once a user's right password has been seen, a keyed digest of it settles every
//! attempt, right or wrong, until the configured hash changes.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use aws_lc_rs::{hmac, rand};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use super::LoginError;
use crate::config::Secret;
use crate::config::Users;
use crate::vital::Vital;

const MAX_PASSWORD_BYTES: usize = 1024;
pub(super) const MAX_WAITING_PER_USER: usize = 32;
const MAX_WAITING_PER_PASSWORD: usize = 256;
const MAX_WAITING_USERS: usize = 1024;

/// Why [`hash_password`] has made no hash.
#[derive(Debug, thiserror::Error)]
pub enum HashError {
    #[error("a password must have 1 to {MAX_PASSWORD_BYTES} bytes")]
    Length,
    #[error("cannot hash the password: {0}")]
    Argon2(argon2::password_hash::Error),
}

/// An Argon2id hash for `password_hash`, with a random salt.
pub fn hash_password(password: &str) -> Result<String, HashError> {
    if password.is_empty() || password.len() > MAX_PASSWORD_BYTES {
        return Err(HashError::Length);
    }
    let hash = Argon2::default().hash_password(password.as_bytes()).map_err(HashError::Argon2)?;
    Ok(hash.to_string())
}

/// What is known of each user's hashed password, and the queue to the hashing thread. Making one
/// starts that thread, and dropping it lets the thread end.
pub struct Hashes {
    accounts: Mutex<HashMap<Arc<str>, Arc<Account>>>,
    /// Carries an account when its first attempt starts to wait.
    queue: SyncSender<Arc<Account>>,
    computed: Arc<AtomicU64>,
}

impl Default for Hashes {
    fn default() -> Self {
        let (queue, arrivals) = sync_channel(MAX_WAITING_USERS);
        let computed = Arc::<AtomicU64>::default();
        let counter = computed.clone();
        let hasher = thread::Builder::new().name("passwords".into());
        if let Err(error) = hasher.spawn(move || hash_in_turn(&arrivals, &counter)) {
            tracing::error!(%error, "cannot start a thread, so hashed passwords cannot be checked");
        }
        Self { accounts: Mutex::default(), queue, computed }
    }
}

impl Hashes {
    pub fn computed(&self) -> u64 {
        self.computed.load(Ordering::Relaxed)
    }

    pub async fn check(
        &self,
        users: &Users,
        name: &Arc<str>,
        hash: &Secret,
        password: &[u8],
    ) -> Result<bool, LoginError> {
        if password.len() > MAX_PASSWORD_BYTES {
            return Ok(false);
        }
        let mut verdict = self.account(users, name, hash)?.ask(password, &self.queue)?;
        let verdict = verdict.wait_for(Option::is_some).await.map_err(|_| LoginError::Internal)?;
        Ok(*verdict == Some(true))
    }

    fn account(
        &self,
        users: &Users,
        name: &Arc<str>,
        hash: &Secret,
    ) -> Result<Arc<Account>, LoginError> {
        let mut accounts = self.accounts.lock();
        if let Some(account) = accounts.get(name).filter(|account| account.hash == *hash) {
            return Ok(account.clone());
        }
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &rand::SystemRandom::new());
        let key = key.map_err(|_| LoginError::Internal)?;
        let account = Arc::new(Account { hash: hash.clone(), key, state: Mutex::default() });
        accounts.retain(|name, _| users.contains_key(name));
        accounts.insert(name.clone(), account.clone());
        Ok(account)
    }
}

/// One user under one hash.
struct Account {
    hash: Secret,
    key: hmac::Key,
    state: Mutex<AccountState>,
}

#[derive(Default)]
struct AccountState {
    /// The digest of the right password, once it has been seen.
    right: Option<hmac::Tag>,
    /// The passwords to hash, each only once. The first stays here while it is hashed, so that
    /// other logins with the same password can wait for its verdict.
    waiting: VecDeque<PendingLogin>,
}

struct PendingLogin {
    password: Vec<u8>,
    digest: hmac::Tag,
    verdict: watch::Sender<Option<bool>>,
}

impl Account {
    fn ask(
        self: &Arc<Self>,
        password: &[u8],
        queue: &SyncSender<Arc<Self>>,
    ) -> Result<watch::Receiver<Option<bool>>, LoginError> {
        let digest = hmac::sign(&self.key, password);
        let mut state = self.state.lock();
        if let Some(right) = &state.right {
            let (_, settled) = watch::channel(Some(same(right, &digest)));
            return Ok(settled);
        }
        if let Some(twin) = state.waiting.iter().find(|check| same(&check.digest, &digest)) {
            if twin.verdict.receiver_count() >= MAX_WAITING_PER_PASSWORD {
                let busy = LoginError::Busy("logins with this password", MAX_WAITING_PER_PASSWORD);
                return Err(busy);
            }
            return Ok(twin.verdict.subscribe());
        }
        match state.waiting.len() {
            0 => queue
                .try_send(self.clone())
                .map_err(|_| LoginError::Busy("users' logins", MAX_WAITING_USERS))?,
            MAX_WAITING_PER_USER.. => {
                return Err(LoginError::Busy("logins of this user", MAX_WAITING_PER_USER));
            }
            _ => {}
        }
        let (verdict, answer) = watch::channel(None);
        state.waiting.push_back(PendingLogin { password: password.to_vec(), digest, verdict });
        Ok(answer)
    }

    /// Settles the first waiting password. Returns whether more are waiting.
    fn hash_next(&self, computed: &AtomicU64) -> bool {
        let Some(password) = self.next_password() else { return false };
        let is_right = Argon2::default().verify_password(&password, self.hash.expose()).is_ok();
        computed.fetch_add(1, Ordering::Relaxed);

        let mut state = self.state.lock();
        let Some(check) = state.waiting.pop_front() else { return false };
        check.verdict.send_replace(Some(is_right));
        if is_right {
            state.right = Some(check.digest);
            for other in state.waiting.drain(..) {
                other.verdict.send_replace(Some(false));
            }
        }
        !state.waiting.is_empty()
    }

    fn next_password(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        // Callers that hung up cost no hash.
        state.waiting.retain(|check| !check.verdict.is_closed());
        state.waiting.front().map(|check| check.password.clone())
    }
}

fn same(one: &hmac::Tag, other: &hmac::Tag) -> bool {
    one.as_ref().ct_eq(other.as_ref()).into()
}

/// Runs until [`Hashes`] is dropped.
fn hash_in_turn(arrivals: &Receiver<Arc<Account>>, computed: &AtomicU64) {
    let _vital = Vital("the thread that checks passwords");
    // Only on Linux does this affect one thread, and not the process.
    if cfg!(target_os = "linux") {
        const NICENESS: i32 = 10;
        let _ = rustix::process::nice(NICENESS);
    }
    let mut turns = VecDeque::new();
    while let Some(account) = turns.pop_front().or_else(|| arrivals.recv().ok()) {
        let has_more = account.hash_next(computed);
        turns.extend(arrivals.try_iter());
        if has_more {
            turns.push_back(account);
        }
    }
}
