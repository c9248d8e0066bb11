//! Runs the control plane's background work, and stops it all together.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::vital;

type Executor = dyn Fn(BoxFuture<'static, ()>) + Send + Sync;

/// A group of background tasks that stop together. A clone is a handle on the same group.
#[derive(Clone)]
pub struct Tasks {
    executor: Arc<Executor>,
    stop: CancellationToken,
}

impl Tasks {
    /// A task that panics takes the process down: nothing would do its work again.
    pub fn on_runtime(runtime: Handle) -> Self {
        Self::on(move |task| drop(runtime.spawn(vital::run("a task of the control plane", task))))
    }

    pub fn on(executor: impl Fn(BoxFuture<'static, ()>) + Send + Sync + 'static) -> Self {
        Self { executor: Arc::new(executor), stop: CancellationToken::new() }
    }

    /// A group that stops with this one, or sooner.
    pub fn child(&self) -> Self {
        Self { executor: self.executor.clone(), stop: self.stop.child_token() }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        (self.executor)(Box::pin(async move {
            // Checked first, so that a task which has been stopped takes no further step.
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                () = task => {}
            }
        }));
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// `None` if the group stops first.
    pub async fn until_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stop.run_until_cancelled(work).await
    }
}
