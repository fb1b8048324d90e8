//! What the two Lua scripts do, in virtual time.

pub const MILLI: u64 = 1_000_000;

/// One key, kept as the scripts keep it.
#[derive(Default)]
pub struct Store {
    pub log: String,
    stamp: u64,
    pub expires_at_ms: u64,
}

impl Store {
    pub fn append(&mut self, request: &str, now: u64) -> String {
        let [magic, digest, generation, keep, extra, line] = request.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("malformed: {request}");
        };
        let live = self.expires_at_ms > now / MILLI;
        let log = if live { self.log.clone() } else { format!("{magic} {digest} {generation}\n") };
        self.stamp = (now / 1_000).max(self.stamp + 1);
        let reply = format!("{log}{line} {}\n", self.stamp);
        if keep != "0" {
            let kept = self.expires_at_ms.max(now / MILLI + keep.parse::<u64>().unwrap());
            (self.log, self.expires_at_ms) = (reply.clone(), kept + extra.parse::<u64>().unwrap());
        }
        reply
    }

    pub fn fold(&mut self, request: &str) {
        let (expires_at_ms, folded) = request.split_once(' ').unwrap();
        let same_generation = self.log.lines().next() == folded.lines().next();
        if let Some((_, rest)) = self.log.split_once(&folded[folded.len() - 18..]).filter(|_| same_generation)
        {
            if rest.is_empty() {
                self.expires_at_ms = expires_at_ms.parse().unwrap();
            }
            self.log = format!("{folded}{rest}");
        }
    }
}
