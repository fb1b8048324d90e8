//! Streams that are held to a byte rate, whatever the size of their chunks.
//!
//! Streams that are given one limiter and key share its rate, in turns. Each wrapper passes the other
//! direction through, so a socket can have both.
//!
//! ```
//! use tickgate_tokio::Limiter;
//! use tickgate_tokio::io::ShapedWriter;
//! use tokio::io::AsyncWriteExt;
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (limiter, start) = (Limiter::new("32k bytes/s".parse()?), tokio::time::Instant::now());
//! let mut upload = ShapedWriter::new(tokio::io::sink(), limiter, "alice")?;
//! upload.write_all(&vec![0; 1 << 20]).await?;
//! assert_eq!(start.elapsed().as_secs(), 31); // after a burst of 32 kB
//! # Ok(())
//! # }
//! ```

mod credit;
mod reader;
mod writer;

pub use reader::ShapedReader;
pub use writer::ShapedWriter;
