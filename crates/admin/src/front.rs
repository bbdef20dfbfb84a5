//! The outermost step of every request.

use std::sync::Arc;

use apus_gateway::{Api, Context, Pipeline, Request, Response};

use crate::shared::Shared;
use crate::traffic::Protocol;

/// A pipeline with [`Admin`](crate::Admin) around it.
pub struct Front<A> {
    pub(crate) admin: Arc<Shared>,
    pub(crate) inner: Arc<Pipeline<A>>,
}

impl<A: Api> Front<A> {
    /// Has the inner pipeline answer.
    pub(crate) async fn pass(&self, mut request: Request, context: Context) -> Response {
        let mut visit = self.admin.observer.begin(&mut request, &context);
        let noted = visit.as_mut().filter(|_| self.admin.observer.log.is_some()).map(|it| &mut it.caller);
        let response = self.inner.handle_noting(request, context, noted).await;
        match visit {
            Some(visit) => visit.end(Protocol::of(&response), response),
            None => response,
        }
    }
}
