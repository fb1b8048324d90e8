//! Somebody's API, and clients that call it through a `Pacer`, in virtual time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use fastrand::Rng;
use tickgate::bindings::follow::{Attempt, Costs, Pacer, Poll, Reading, Settings};
use tickgate::http::{HeaderStyle, Report, headers};
use tickgate::{Cost, Decision, Growing, Key, KeyedLimiter, TableOptions, Timestamp};

const SECOND: u64 = 1_000_000_000;
const MILLI: u64 = 1_000_000;
const EPOCH: u64 = 1_800_000_000 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Draft10,
    XRateLimit,
    Draft7,
    GitHub,
    OpenAi,
    Anthropic,
    RetryAfter,
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Setup {
    /// One rule, which counts requests or tokens.
    pub policy: String,
    pub style: Style,
    pub jobs: usize,
    pub clients: usize,
    /// How many jobs each client has under way at once.
    pub workers: usize,
    /// In milliseconds.
    pub latency: (u64, u64),
    /// What the server counts for a call, if it counts tokens.
    pub tokens: (u64, u64),
    /// What the client says of that, in percent.
    pub stated: Option<u64>,
    /// How far the server's clock is ahead, in milliseconds.
    pub skew: i64,
    pub rounds_down: bool,
    /// How many milliseconds the first call takes to leave, as it does while an event loop starts 500 tasks.
    pub stall: u64,
    /// The most milliseconds for which each call keeps its client busy.
    pub busy: u64,
}

impl Setup {
    pub fn new(policy: &str, style: Style) -> Self {
        Self {
            policy: policy.into(),
            style,
            jobs: 500,
            clients: 1,
            workers: 500,
            latency: (5, 20),
            tokens: (1, 1),
            stated: None,
            skew: 0,
            rounds_down: false,
            stall: 0,
            busy: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// What got through, over what the limit's rate allows in that time. A first burst takes it above 100.
    pub rate: f64,
    /// Percent of all requests.
    pub refused: f64,
    pub lost: usize,
}

struct Server {
    limiter: KeyedLimiter<Growing>,
    setup: Setup,
}

type Lines = Vec<(String, String)>;

impl Server {
    fn answer(&mut self, cost: u64, now: u64) -> (u16, Lines) {
        let now = now.saturating_add_signed(self.setup.skew * MILLI as i64);
        let decision = self.limiter.check("", cost, Timestamp::from_nanos(now).unwrap()).unwrap();
        let mut lines = self.figures(&decision, now);
        let date = jiff::Timestamp::from_second((now / SECOND) as i64).unwrap();
        lines.push(("Date".into(), date.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()));
        (if decision.allowed { 200 } else { 429 }, lines)
    }

    fn figures(&self, decision: &Decision, now: u64) -> Lines {
        let policy = self.limiter.policy();
        let own = |style| {
            let reports = [Report::new("api", policy, decision).unwrap()];
            headers(style, &reports)
                .map(|header| (header.name().into(), header.to_string()))
                .collect::<Lines>()
        };
        let rule = policy.rules().next().unwrap();
        let (unit, limit, left, wait) =
            (rule.unit(), rule.rate().limit(), decision.remaining, decision.reset_after_ns);
        let whole = |nanos: u64| if self.setup.rounds_down { nanos / SECOND } else { nanos.div_ceil(SECOND) };
        let triple = |name: &dyn Fn(&str) -> String, left: u64, reset: String| {
            vec![
                (name("limit"), limit.to_string()),
                (name("remaining"), left.to_string()),
                (name("reset"), reset),
            ]
        };
        let figures = match self.setup.style {
            Style::Draft10 => return own(HeaderStyle::Draft10),
            Style::XRateLimit => return own(HeaderStyle::XRateLimit),
            Style::Nothing => return Vec::new(),
            Style::RetryAfter => Vec::new(),
            Style::Draft7 => {
                vec![("RateLimit".into(), format!("limit={limit}, remaining={left}, reset={}", whole(wait)))]
            }
            Style::GitHub => {
                triple(&|field| format!("x-ratelimit-{field}"), left, whole(now + wait).to_string())
            }
            Style::OpenAi => triple(
                &|field| format!("x-ratelimit-{field}-{unit}"),
                left,
                format!("{}ms", wait.div_ceil(MILLI)),
            ),
            Style::Anthropic => triple(
                &|field| format!("anthropic-ratelimit-{unit}-{field}"),
                if unit == "tokens" { (left + 500) / 1_000 * 1_000 } else { left },
                jiff::Timestamp::from_second(whole(now + wait) as i64).unwrap().to_string(),
            ),
        };
        figures.into_iter().chain(own(HeaderStyle::RetryAfterOnly)).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// With the number of the sleep that it ends.
    Poll(u64),
    Arrive,
    Land,
}

#[derive(Default)]
struct Job {
    cost: u64,
    sleep: u64,
    retries: u32,
    reply: (u16, Lines),
}

/// Job `n` belongs to client `n % clients`.
pub fn play(setup: &Setup, seed: u64) -> Score {
    let (mut rng, key) = (Rng::with_seed(seed), Key::from("host"));
    let limiter = KeyedLimiter::new(setup.policy.parse().unwrap(), TableOptions::new()).unwrap();
    let mut server = Server { limiter, setup: setup.clone() };
    let settings =
        |seed| Settings { has_policy: false, retries: 3, max_wait: 300 * SECOND, is_isolated: false, seed };
    let mut pacers: Vec<_> = (0..setup.clients).map(|_| Pacer::new(settings(rng.u64(..)))).collect();
    let new_job = |_| Job { cost: rng.u64(setup.tokens.0..=setup.tokens.1), ..Job::default() };
    let mut jobs: Vec<_> = (0..setup.jobs).map(new_job).collect();
    let start = EPOCH + rng.u64(..60 * SECOND);
    let at_once = (setup.workers * setup.clients).min(setup.jobs);
    let mut events: BinaryHeap<_> = (0..at_once).map(|job| Reverse((start, job, Event::Poll(0)))).collect();
    let mut unstarted: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (at_once..setup.jobs).rev().for_each(|job| unstarted.entry(job % setup.clients).or_default().push(job));
    let mut busy_until = vec![start + setup.stall * MILLI; setup.clients];
    let (mut end, mut requests, mut refusals, mut lost) = (start, 0, 0, 0);
    while let Some(Reverse((now, number, event))) = events.pop() {
        let (pacer, job) = (&mut pacers[number % setup.clients], &mut jobs[number]);
        let ticket = (number + job.retries as usize * setup.jobs) as u64;
        let mut then = |time, job, event| events.push(Reverse((time, job, event)));
        match event {
            Event::Poll(sleep) if sleep != job.sleep => {}
            Event::Poll(_) => {
                job.sleep += 1;
                match pacer.poll(key, ticket, now) {
                    Poll::Unknown => {
                        let stated: Vec<_> =
                            setup.stated.iter().map(|share| ("tokens", job.cost * share / 100)).collect();
                        pacer.join(key, ticket, Costs::new(None, Cost::Named(&stated)).unwrap(), now);
                        then(now, number, Event::Poll(job.sleep));
                    }
                    Poll::Sleep(until) => then(until + rng.u64(..MILLI), number, Event::Poll(job.sleep)),
                    Poll::Cleared if pacer.depart(key, ticket, now) => {
                        let sent = &mut busy_until[number % setup.clients];
                        *sent = now.max(*sent) + rng.u64(..=setup.busy * MILLI);
                        then(*sent + rng.u64(MILLI..4 * MILLI), number, Event::Arrive)
                    }
                    Poll::Cleared => then(now, number, Event::Poll(job.sleep)),
                }
            }
            Event::Arrive => {
                job.reply = server.answer(job.cost, now);
                (requests, refusals) = (requests + 1, refusals + usize::from(job.reply.0 == 429));
                let (least, most) = if job.reply.0 == 429 { (1, 5) } else { setup.latency };
                then(now + rng.u64(least * MILLI..=most * MILLI), number, Event::Land);
                end = now;
            }
            Event::Land => {
                let lines = job.reply.1.iter().map(|(name, value)| (name.as_str(), value.as_str()));
                let reading = Reading::new(job.reply.0, lines, now, pacer.latency(key, ticket, now));
                let attempt =
                    Attempt { retries: job.retries, method: "POST", is_replayable: true, deadline: u64::MAX };
                job.retries += 1;
                if let Some(time) = pacer.land(key, ticket, &reading, attempt, now).retry_at {
                    then(time, number, Event::Poll(job.sleep));
                } else {
                    lost += usize::from(job.reply.0 == 429);
                    let next = unstarted.get_mut(&(number % setup.clients)).and_then(Vec::pop);
                    next.into_iter().for_each(|next| then(now, next, Event::Poll(0)));
                }
            }
        }
        while let Some(woken) = pacer.next_to_wake() {
            let woken = woken as usize % setup.jobs;
            then(now + rng.u64(..MILLI), woken, Event::Poll(jobs[woken].sleep));
        }
    }
    let rate = server.limiter.policy().rules().next().unwrap().rate();
    let (total, limit) = (jobs.iter().map(|job| job.cost).sum::<u64>() as f64, rate.limit() as f64);
    let allowed = limit * (end - start - setup.stall * MILLI) as f64 / rate.period_ns() as f64;
    let refused = 100.0 * refusals as f64 / requests as f64;
    Score { rate: 100.0 * total / allowed, refused, lost }
}
