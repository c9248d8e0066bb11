//! The DynamoDB table: one item for each record, and one more for the [`Head`].
//!
//! Every write is a transaction that also replaces the head, on condition that the head is still the
//! one that the writer has read. So all replicas' writes fall into one order, and a reader learns
//! from one small item whether anything has changed.

use std::collections::HashMap;
use std::time::Duration;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{BuildError, ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, AttributeValue, BillingMode, Delete, KeySchemaElement, KeyType, Put,
    ScalarAttributeType, TransactWriteItem,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Edit, Key, Record};
use crate::lambda::aws::AwsError;

/// The partition key. It holds the provider's prefix, so that several providers can share a table.
const PROVIDER: &str = "provider";
/// The sort key. It holds a [`Key`], or [`HEAD`].
const RECORD: &str = "record";
const FORMAT: &str = "format";
const JSON: &str = "json";
const HEAD: &str = "head";
const FORMAT_VERSION: &str = "1";

/// How many writes the head remembers. With so few, one read unit usually covers it.
const REMEMBERED_WRITES: usize = 16;
const CREATION_POLLS: u32 = 120;
const CREATION_POLL_PAUSE: Duration = Duration::from_millis(500);

type Item = HashMap<String, AttributeValue>;

pub struct Table {
    client: Client,
    name: String,
    prefix: String,
}

/// The table's last writes, the newest last. It is empty before the first write.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head(Vec<Write>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Write {
    /// A random number. A counter would repeat itself after a table is restored from a backup.
    id: u64,
    /// The records that the write put or deleted.
    keys: Vec<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum TableError {
    #[error(transparent)]
    Aws(#[from] AwsError),
    // The item's text is left out, since it may hold a secret.
    #[error("the table's record `{0}` is damaged, or was written by a later release")]
    Unreadable(String),
    #[error("a request to the table cannot be built: {0}")]
    Unbuilt(String),
    #[error("other replicas kept writing to the table first")]
    Contended,
}

impl From<BuildError> for TableError {
    fn from(error: BuildError) -> Self {
        Self::Unbuilt(error.to_string())
    }
}

impl Head {
    /// The records that were written after `earlier`. `None` if this head does not reach back so far.
    pub fn keys_since(&self, earlier: &Self) -> Option<Vec<Key>> {
        let known = earlier.0.last()?;
        let position = self.0.iter().position(|write| write.id == known.id)?;
        let keys = self.0[position + 1..].iter().flat_map(|write| &write.keys);
        let mut keys: Vec<Key> = keys.map(|key| Key::parse(key)).collect::<Option<_>>()?;
        keys.sort();
        keys.dedup();
        Some(keys)
    }

    fn after(&self, edits: &[Edit]) -> Self {
        let forgotten = self.0.len().saturating_sub(REMEMBERED_WRITES - 1);
        let mut writes = self.0[forgotten..].to_vec();
        let keys = edits.iter().map(|edit| edit.key().to_string()).collect();
        writes.push(Write { id: fastrand::u64(..), keys });
        Self(writes)
    }
}

impl Table {
    pub fn new(client: Client, name: String, prefix: String) -> Self {
        Self { client, name, prefix }
    }

    /// Creates the table unless it exists, and waits until it can be read.
    pub async fn create_if_missing(&self) -> Result<(), TableError> {
        if !self.is_missing().await? {
            return Ok(());
        }
        let mut request = self
            .client
            .create_table()
            .table_name(&self.name)
            .billing_mode(BillingMode::PayPerRequest);
        for (name, key_type) in [(PROVIDER, KeyType::Hash), (RECORD, KeyType::Range)] {
            let attribute = AttributeDefinition::builder().attribute_name(name);
            let key = KeySchemaElement::builder().attribute_name(name).key_type(key_type);
            request = request
                .attribute_definitions(attribute.attribute_type(ScalarAttributeType::S).build()?)
                .key_schema(key.build()?);
        }
        match request.send().await {
            Ok(_) => {
                tracing::info!(table = self.name, "the table was missing, and is being created")
            }
            // Another replica has just created it.
            Err(error) if error.code() == Some("ResourceInUseException") => {}
            Err(error) => return Err(AwsError::of("dynamodb:CreateTable", &error).into()),
        }
        for _ in 0..CREATION_POLLS {
            if !self.is_missing().await? {
                break;
            }
            tokio::time::sleep(CREATION_POLL_PAUSE).await;
        }
        Ok(())
    }

    async fn is_missing(&self) -> Result<bool, TableError> {
        match self.head().await {
            Ok(_) => Ok(false),
            Err(TableError::Aws(error)) if error.is_not_found() => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub async fn head(&self) -> Result<Head, TableError> {
        Ok(self.get(HEAD).await?.unwrap_or_default())
    }

    /// A record as it is now: a `Put` if it exists, and a `Delete` if it does not.
    pub async fn current(&self, key: Key) -> Result<Edit, TableError> {
        let record = self.get(&key.to_string()).await?;
        Ok(record.map_or(Edit::Delete(key), Edit::Put))
    }

    pub async fn all_records(&self) -> Result<Vec<Record>, TableError> {
        let query = self
            .client
            .query()
            .table_name(&self.name)
            .consistent_read(true)
            .key_condition_expression("#provider = :prefix")
            .expression_attribute_names("#provider", PROVIDER)
            .expression_attribute_values(":prefix", AttributeValue::S(self.prefix.clone()));
        let items = query.into_paginator().items().send().try_collect().await;
        let items = items.map_err(|error| AwsError::of("dynamodb:Query", &error))?;
        items.iter().filter(|item| text(item, RECORD) != HEAD).map(decode).collect()
    }

    /// Makes all of the edits or none. Returns the new head, or `None` if another write has come
    /// since `head` was read.
    pub async fn commit(&self, head: &Head, edits: &[Edit]) -> Result<Option<Head>, TableError> {
        let next_head = head.after(edits);
        let put_head = Put::builder()
            .table_name(&self.name)
            .set_item(Some(self.item(HEAD, &next_head)))
            .expression_attribute_names("#json", JSON);
        let put_head = if head.0.is_empty() {
            put_head.condition_expression("attribute_not_exists(#json)")
        } else {
            put_head
                .condition_expression("#json = :read")
                .expression_attribute_values(":read", json(head))
        };
        let mut request = self.client.transact_write_items();
        request =
            request.transact_items(TransactWriteItem::builder().put(put_head.build()?).build());
        for edit in edits {
            request = request.transact_items(self.action(edit)?);
        }
        match request.send().await {
            Ok(_) => Ok(Some(next_head)),
            Err(error) if has_lost_a_race(&error) => Ok(None),
            Err(error) => Err(AwsError::of("dynamodb:TransactWriteItems", &error).into()),
        }
    }

    fn action(&self, edit: &Edit) -> Result<TransactWriteItem, BuildError> {
        let (action, key) = (TransactWriteItem::builder(), edit.key().to_string());
        let action = match edit {
            Edit::Put(record) => {
                let put = Put::builder().table_name(&self.name);
                action.put(put.set_item(Some(self.item(&key, record))).build()?)
            }
            Edit::Delete(_) => {
                let delete = Delete::builder().table_name(&self.name);
                action.delete(delete.set_key(Some(self.item_key(&key))).build()?)
            }
        };
        Ok(action.build())
    }

    async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, TableError> {
        let request = self.client.get_item().table_name(&self.name).consistent_read(true);
        let found = request.set_key(Some(self.item_key(key))).send().await;
        let found = found.map_err(|error| AwsError::of("dynamodb:GetItem", &error))?;
        found.item().map(decode).transpose()
    }

    fn item_key(&self, key: &str) -> Item {
        Item::from([
            (PROVIDER.to_owned(), AttributeValue::S(self.prefix.clone())),
            (RECORD.to_owned(), AttributeValue::S(key.to_owned())),
        ])
    }

    fn item(&self, key: &str, value: &impl Serialize) -> Item {
        let mut item = self.item_key(key);
        item.insert(FORMAT.to_owned(), AttributeValue::S(FORMAT_VERSION.to_owned()));
        item.insert(JSON.to_owned(), json(value));
        item
    }
}

fn has_lost_a_race(error: &SdkError<TransactWriteItemsError>) -> bool {
    let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
        error.as_service_error()
    else {
        return false;
    };
    let mut codes = cancelled.cancellation_reasons().iter().filter_map(|reason| reason.code());
    codes.any(|code| matches!(code, "ConditionalCheckFailed" | "TransactionConflict"))
}

fn json(value: &impl Serialize) -> AttributeValue {
    AttributeValue::S(serde_json::json!(value).to_string())
}

fn decode<T: DeserializeOwned>(item: &Item) -> Result<T, TableError> {
    let unreadable = || TableError::Unreadable(text(item, RECORD).to_owned());
    if text(item, FORMAT) != FORMAT_VERSION {
        return Err(unreadable());
    }
    serde_json::from_str(text(item, JSON)).map_err(|_| unreadable())
}

/// An attribute that is missing, or is no string, reads as empty.
fn text<'a>(item: &'a Item, attribute: &str) -> &'a str {
    match item.get(attribute) {
        Some(AttributeValue::S(text)) => text,
        _ => "",
    }
}
