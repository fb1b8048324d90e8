//! Writes, which are charged before they are made.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tickgate::Key;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::credit::Credit;
use crate::{Error, Limiter};

/// A writer that passes no more bytes than a limiter admits. It buffers nothing, and large writes are short.
///
/// What it has been charged for and has not written is given back at `shutdown`, or when it is dropped.
#[derive(Debug)]
pub struct ShapedWriter<W> {
    inner: W,
    credit: Credit,
}

impl<W> ShapedWriter<W> {
    /// Each byte costs `key` 1. Fails if the policy counts several units, or admits nothing.
    pub fn new(inner: W, limiter: Limiter, key: impl Into<Key>) -> Result<Self, Error> {
        Ok(Self { inner, credit: Credit::new(limiter, key.into())? })
    }

    /// The writer that it wraps.
    pub fn get_ref(&self) -> &W {
        &self.inner
    }

    /// Unwraps the writer.
    pub fn into_inner(self) -> W {
        self.inner
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for ShapedWriter<W> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Self { inner, credit } = self.get_mut();
        let allowed = if bytes.is_empty() { 0 } else { ready!(credit.poll(context, bytes.len()))? };
        Pin::new(inner).poll_write(context, &bytes[..allowed]).map_ok(|written| {
            credit.spend(written);
            written
        })
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.credit.close();
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

impl<W: AsyncRead + Unpin> AsyncRead for ShapedWriter<W> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, out)
    }
}
