//! One replica's copy of the table, which calls read without any request to AWS.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::table::Head;
use super::{Contents, Edit, Table, TableError};

/// How often a write is tried while other replicas' writes keep coming first.
const MAX_ATTEMPTS: u32 = 30;
const LONGEST_PAUSE_MS: u64 = 250;

/// The copy has every write up to [`LastSync::head`], and perhaps parts of later ones. A write
/// commits only if there are no later ones.
pub struct Mirror {
    table: Table,
    contents: watch::Sender<Contents>,
    /// Held during each read or write of the table, so that requests share a read.
    last_sync: Mutex<LastSync>,
}

/// The last time that the copy was compared with the table.
struct LastSync {
    /// The head that the copy agrees with.
    head: Head,
    began: Instant,
    result: Result<(), TableError>,
}

impl Mirror {
    pub async fn load(table: Table) -> Result<Self, TableError> {
        let began = Instant::now();
        let head = table.head().await?;
        let contents = watch::Sender::new(read_whole(&table).await?);
        Ok(Self {
            table,
            contents,
            last_sync: Mutex::new(LastSync { head, began, result: Ok(()) }),
        })
    }

    /// Reads the copy as it is, even while the table cannot be reached.
    pub fn peek<T>(&self, look: impl FnOnce(&Contents) -> T) -> T {
        look(&self.contents.borrow())
    }

    /// Tells of each change to the copy.
    pub fn subscribe(&self) -> watch::Receiver<Contents> {
        self.contents.subscribe()
    }

    /// Reads the table, unless it was read within `max_age`. If nothing has changed, that is one read.
    pub async fn refresh(&self, max_age: Duration) -> Result<(), TableError> {
        let asked = Instant::now();
        let mut sync = self.last_sync.lock().await;
        if sync.began + max_age < asked {
            self.read(&mut sync).await;
        }
        sync.result.clone()
    }

    /// Makes the edits that `decide` chooses from the table's latest contents, all at once. If
    /// another replica writes first, `decide` is asked again.
    pub async fn write<E: From<TableError>>(
        &self,
        mut decide: impl FnMut(&Contents) -> Result<Vec<Edit>, E>,
    ) -> Result<(), E> {
        for attempt in 0..MAX_ATTEMPTS {
            let asked = Instant::now();
            let mut sync = self.last_sync.lock().await;
            if sync.began < asked {
                self.read(&mut sync).await;
            }
            sync.result.clone()?;
            let edits = self.peek(&mut decide)?;
            if edits.is_empty() {
                return Ok(());
            }
            if let Some(head) = self.table.commit(&sync.head, &edits).await? {
                sync.head = head;
                self.apply(edits);
                return Ok(());
            }
            drop(sync);
            let longest_pause = LONGEST_PAUSE_MS.min(10 << attempt);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest_pause))).await;
        }
        Err(TableError::Contended.into())
    }

    async fn read(&self, sync: &mut LastSync) {
        let began = Instant::now();
        sync.result = self.catch_up(&mut sync.head).await;
        sync.began = began;
    }

    async fn catch_up(&self, known: &mut Head) -> Result<(), TableError> {
        let head = self.table.head().await?;
        if head == *known {
            return Ok(());
        }
        match head.keys_since(known) {
            Some(keys) => {
                let reads = keys.into_iter().map(|key| self.table.current(key));
                self.apply(try_join_all(reads).await?);
            }
            None => drop(self.contents.send_replace(read_whole(&self.table).await?)),
        }
        *known = head;
        Ok(())
    }

    fn apply(&self, edits: Vec<Edit>) {
        self.contents.send_modify(|contents| {
            for edit in edits {
                contents.apply(edit);
            }
        });
    }
}

async fn read_whole(table: &Table) -> Result<Contents, TableError> {
    let mut contents = Contents::default();
    for record in table.all_records().await? {
        contents.apply(Edit::Put(record));
    }
    Ok(contents)
}
