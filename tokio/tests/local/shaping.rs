//! Streams held to a byte rate.

use futures_util::future::join_all;
use tickgate_tokio::io::{ShapedReader, ShapedWriter};
use tickgate_tokio::{Error, Limiter};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex, sink};
use tokio::time::{Instant, timeout};

use crate::support::{limiter, millis, used};

const RATE: usize = 32_000;

fn bytes(count: usize) -> Vec<u8> {
    (0..count).map(|nth| (nth % 251) as u8).collect()
}

/// Each policy, and the most by which it lets a stream be ahead of the rate.
const POLICIES: [(&str, usize); 5] = [
    ("32k bytes/s", RATE),
    ("32k bytes/s burst=500", 500),
    ("32k bytes/s leaky_bucket", RATE / 50),
    ("32k bytes/s fixed_window", RATE),
    ("32k bytes/s sliding_log; 1,000,000,000 bytes/day", RATE),
];

struct Pace {
    start: Instant,
    lead: usize,
}

impl Pace {
    fn due(&self) -> usize {
        RATE * self.start.elapsed().as_millis() as usize / 1_000
    }

    fn is_kept_by(&self, passed: usize) -> bool {
        passed <= self.lead + self.due()
    }

    fn is_reached_by(&self, passed: usize) -> bool {
        passed * 100 >= self.due() * 98
    }
}

#[tokio::test(start_paused = true)]
async fn a_writer_reaches_the_rate_and_never_passes_it_whatever_its_chunks() {
    for (policy, lead) in POLICIES {
        for chunk in [7, 1_000, 1 << 20] {
            let (all, pace) = (bytes(5 * RATE), Pace { start: Instant::now(), lead });
            let mut writer = ShapedWriter::new(Vec::new(), limiter(policy), "").unwrap();
            while let done = writer.get_ref().len()
                && done < all.len()
            {
                let written = writer.write(&all[done..all.len().min(done + chunk)]).await.unwrap();
                assert!(written > 0 && pace.is_kept_by(done + written), "{policy}, {chunk}: {done}");
            }
            assert!(pace.is_reached_by(all.len()), "{policy}, {chunk}: {}", pace.due());
            assert!(writer.into_inner() == all);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn so_does_a_reader() {
    for (policy, lead) in POLICIES {
        for chunk in [7, 1_000, 1 << 20] {
            let (all, pace) = (bytes(5 * RATE), Pace { start: Instant::now(), lead });
            let mut reader = ShapedReader::new(all.as_slice(), limiter(policy), "").unwrap();
            let (mut got, mut buffer) = (Vec::<u8>::new(), vec![0; chunk]);
            while let count @ 1.. = reader.read(&mut buffer).await.unwrap() {
                got.extend(&buffer[..count]);
                assert!(pace.is_kept_by(got.len()), "{policy}, {chunk}: {}", got.len());
            }
            assert!(pace.is_reached_by(all.len()) && got == all, "{policy}, {chunk}: {}", pace.due());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn streams_of_one_key_share_its_rate_evenly() {
    let (limiter, start) = (&limiter("32k bytes/s leaky_bucket"), Instant::now());
    let upload = async |chunk| {
        let mut writer = ShapedWriter::new(sink(), limiter.clone(), "alice").unwrap();
        for part in bytes(2 * RATE).chunks(chunk) {
            writer.write_all(part).await.unwrap();
        }
        start.elapsed().as_millis()
    };
    let ends = join_all([1_000, 8_192, 1 << 20].map(upload)).await;
    assert!(ends.iter().all(|end| (5_000..=6_050).contains(end)), "{ends:?}");
}

#[tokio::test(start_paused = true)]
async fn only_bytes_that_pass_stay_charged() {
    let limiter = limiter("1k bytes/s leaky_bucket; 1,000,000 bytes/day fixed_window");
    let (near, mut far) = duplex(30);
    let reader = ShapedReader::new(near, limiter.clone(), "in").unwrap();
    let mut socket = ShapedWriter::new(reader, limiter.clone(), "out").unwrap();
    assert!(timeout(millis(1_000), socket.read_u8()).await.is_err());
    assert!(timeout(millis(1_000), socket.write_all(&[0; 100])).await.is_err());
    socket.shutdown().await.unwrap();
    assert_eq!(["in", "out"].map(|key| used(&limiter, key)), [0, 30]);

    // The second turn has not come when its read is cancelled.
    far.write_all(&bytes(30)).await.unwrap();
    let mut buffer = [0; 30];
    assert_eq!(socket.read(&mut buffer).await.unwrap(), 20);
    assert!(timeout(millis(1), socket.read(&mut buffer[20..])).await.is_err());
    assert_eq!(socket.read(&mut buffer[20..25]).await.unwrap(), 5);
    let (_, held) = socket.into_inner().into_parts();
    assert_eq!(([&buffer[..25], &held].concat(), used(&limiter, "in")), (bytes(30), 25));
}

#[tokio::test(start_paused = true)]
async fn a_quota_passes_whole_chunks() {
    let mut writer =
        ShapedWriter::new(sink(), limiter("1,000,000,000 bytes/month fixed_window"), "").unwrap();
    assert_eq!(writer.write(&[0; 16_384]).await.unwrap(), 16_384);
}

#[test]
fn a_policy_that_cannot_count_bytes_is_refused() {
    let shape = |limiter: Limiter| ShapedWriter::new(sink(), limiter, "").unwrap_err();
    assert!(matches!(shape(limiter("0 bytes/s")), Error::NeverFits));
    assert!(matches!(shape(limiter("9/s; 1k bytes/s")), Error::Invalid(_)));
}
