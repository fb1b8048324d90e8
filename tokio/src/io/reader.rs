//! Reads, which are charged once their size is known. So a stream that is idle holds no quota.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tickgate::Key;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::credit::Credit;
use crate::{Error, Limiter};

/// A reader that gives no more bytes than a limiter admits.
///
/// It reads at most one turn's bytes ahead, and keeps them until that turn. A read that is cancelled loses
/// none.
#[derive(Debug)]
pub struct ShapedReader<R> {
    inner: R,
    credit: Credit,
    held: VecDeque<u8>,
}

impl<R> ShapedReader<R> {
    /// Each byte costs `key` 1. Fails if the policy counts several units, or admits nothing.
    pub fn new(inner: R, limiter: Limiter, key: impl Into<Key>) -> Result<Self, Error> {
        Ok(Self { inner, credit: Credit::new(limiter, key.into())?, held: VecDeque::new() })
    }

    /// The reader that it wraps.
    pub fn get_ref(&self) -> &R {
        &self.inner
    }

    /// Unwraps the reader, and the bytes that have been read from it and not yet given.
    pub fn into_parts(self) -> (R, Vec<u8>) {
        (self.inner, self.held.into())
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for ShapedReader<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { inner, credit, held } = self.get_mut();
        if out.remaining() == 0 {
            return Poll::Ready(Ok(()));
        }
        if held.is_empty() {
            let mut fresh = ReadBuf::new(out.initialize_unfilled_to(out.remaining().min(credit.most())));
            ready!(Pin::new(inner).poll_read(context, &mut fresh))?;
            if fresh.filled().is_empty() {
                credit.close();
                return Poll::Ready(Ok(()));
            }
            held.extend(fresh.filled());
        }
        let allowed = ready!(credit.poll(context, held.len()))?.min(out.remaining());
        held.read_exact(out.initialize_unfilled_to(allowed))?;
        out.advance(allowed);
        credit.spend(allowed);
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncWrite + Unpin> AsyncWrite for ShapedReader<R> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
