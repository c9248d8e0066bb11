//! An OpenFaaS provider that runs its functions on AWS Lambda.
//!
//! One DynamoDB table says what should run. A write is stored there first, and whichever replica
//! holds the lease then takes Lambda through the steps. Each deploy becomes a numbered version of
//! a Lambda function. Calls go to the version that the table names, so one write to the table
//! switches a function's code, settings and list of secrets together.
//!
//! | File | Job |
//! |---|---|
//! | `start` | Connects to AWS, and starts the listener and the loops. |
//! | `state` | What the handlers and the loops share. |
//! | `store` | Answers the routes under `/system/` from the records. |
//! | `invoke` | Turns a call into one `Invoke`, and its result into an answer. `upload` reads its body. |
//! | `logs` | Reads a function's log from CloudWatch. |
//! | `leader` | Holds the lease while there is work, and runs the jobs. |
//! | `job` | Finds the deploys and removals that are due, and writes down how each went. |
//! | `publish` | The steps from a deploy to a version that is known to start. |
//! | `upkeep` | Notices versions that have gone, and keeps idle versions active. |
//! | `records` | The table's records, and each replica's copy of them. |
//! | `aws` | The requests to Lambda, and what its errors mean. |
//! | `spec` | Turns a deploy request into Lambda's settings, or refuses it. |
//! | `envelope` | The event and the reply that pass between the provider and the shim. |

mod aws;
pub mod envelope;
mod invoke;
mod job;
mod leader;
mod logs;
mod publish;
pub mod records;
mod spec;
mod start;
mod state;
mod store;
mod upkeep;
mod upload;

pub use start::{LambdaOptions, LambdaServer, StartError};
