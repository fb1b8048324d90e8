//! A response's body that holds the request's slots until it has been sent.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum_core::body::Body;
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::response::Parts;
use http_body::{Body as _, Frame, SizeHint};
use tickgate::Outcome;
use tickgate::bindings::guard::outcome_of;

use super::grpc;
use crate::Slot;

/// Marks the 503 of a limit on one route, which says nothing of the whole service.
#[derive(Clone, Copy)]
pub struct Shed;

/// To drop it frees the slots too, and teaches an automatic limit nothing.
struct Holding {
    body: Body,
    slots: Vec<Slot>,
    outcome: Outcome,
    /// A server stops reading a body at its declared length.
    bytes_left: Option<usize>,
}

pub fn holding(body: Body, head: &Parts, slots: Vec<Slot>) -> Body {
    if slots.is_empty() {
        return body;
    }
    let outcome = match head.extensions.get() {
        Some(Shed) => Outcome::Ignored,
        None => outcome_of(grpc::http_status(&head.headers).unwrap_or(head.status.as_u16())),
    };
    let bytes_left = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let mut holding = Holding { body, slots, outcome, bytes_left };
    // Nobody polls a body that is empty.
    holding.free_if(false);
    Body::new(holding)
}

impl Holding {
    fn free_if(&mut self, has_ended: bool) {
        if has_ended || self.bytes_left == Some(0) || self.body.is_end_stream() {
            self.slots.drain(..).for_each(|slot| slot.release(self.outcome));
        }
    }
}

impl http_body::Body for Holding {
    type Data = Bytes;
    type Error = axum_core::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let this = self.get_mut();
        let frame = ready!(Pin::new(&mut this.body).poll_frame(context));
        match &frame {
            None => this.free_if(true),
            Some(Err(_)) => this.slots.clear(),
            Some(Ok(frame)) => {
                this.outcome =
                    frame.trailers_ref().and_then(grpc::http_status).map_or(this.outcome, outcome_of);
                let len = frame.data_ref().map_or(0, Bytes::len);
                this.bytes_left = this.bytes_left.map(|left| left.saturating_sub(len));
                this.free_if(frame.is_trailers());
            }
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
