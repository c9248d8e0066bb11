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

/// The copy is never older than [`Reading::head`], and may be newer in some records. A write
/// succeeds only if that head is still the table's, and the copy is then exact.
pub struct Mirror {
    table: Table,
    contents: watch::Sender<Contents>,
    /// Held during each read or write of the table, so that requests share a read.
    last_reading: Mutex<Reading>,
}

/// The last time that the copy was compared with the table.
struct Reading {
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
            last_reading: Mutex::new(Reading { head, began, result: Ok(()) }),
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

    /// Gives the copy every write that is more than `max_age` old. If nothing has changed, that
    /// costs one read of the table at most.
    pub async fn refresh(&self, max_age: Duration) -> Result<(), TableError> {
        let asked = Instant::now();
        let mut reading = self.last_reading.lock().await;
        if reading.began + max_age < asked {
            self.read(&mut reading).await;
        }
        reading.result.clone()
    }

    /// Makes the edits that `decide` chooses from the table's latest contents, all at once. If
    /// another replica writes first, `decide` is asked again.
    pub async fn write<E: From<TableError>>(
        &self,
        mut decide: impl FnMut(&Contents) -> Result<Vec<Edit>, E>,
    ) -> Result<(), E> {
        for attempt in 0..MAX_ATTEMPTS {
            let asked = Instant::now();
            let mut reading = self.last_reading.lock().await;
            if reading.began < asked {
                self.read(&mut reading).await;
            }
            reading.result.clone()?;
            let edits = self.peek(&mut decide)?;
            if edits.is_empty() {
                return Ok(());
            }
            if let Some(head) = self.table.commit(&reading.head, &edits).await? {
                reading.head = head;
                self.apply(edits);
                return Ok(());
            }
            drop(reading);
            let longest_pause = LONGEST_PAUSE_MS.min(10 << attempt);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest_pause))).await;
        }
        Err(TableError::Contended.into())
    }

    async fn read(&self, reading: &mut Reading) {
        let began = Instant::now();
        reading.result = self.catch_up(&mut reading.head).await;
        reading.began = began;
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
