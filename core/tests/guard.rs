//! Several limits on a request, and the headers of nested middleware.

#[path = "support/scenario.rs"]
mod scenario;
mod support;

use fastrand::Rng;
use support::{SECOND, Spec, at, keyed};
use tickgate::bindings::Amounts;
use tickgate::bindings::guard::{Guard, Headers, Kind, Passage, Step, Taken, gather, merge};
use tickgate::http::{ClientKeys, HeaderStyle, Report, headers};
use tickgate::{Algorithm, Decision, Growing, KeyedLimiter, Timestamp};

struct Limit {
    name: String,
    limiter: KeyedLimiter<Growing>,
    is_for_all: bool,
    is_dry_run: bool,
    cost: u64,
}

/// One request's calls on a layer, which it makes a step at a time.
struct Request {
    client: String,
    passage: Passage,
    charges: Vec<(usize, Decision)>,
}

impl Limit {
    fn new(name: &str, key: &str, cost: u64, policy: &str) -> Self {
        Self { name: name.into(), limiter: keyed(policy), is_for_all: key == "all", is_dry_run: false, cost }
    }
}

fn plan(limit: &Limit) -> tickgate::bindings::Plan {
    tickgate::bindings::Plan::new(limit.limiter.policy().clone())
}

fn guard_of(limits: &[Limit], style: HeaderStyle, is_remote: bool) -> Guard {
    let mut guard = Guard::new(style, ClientKeys::new().trusted_proxies(1), limits.len()).unwrap();
    for Limit { name, limiter, is_dry_run, .. } in limits {
        let named = name != "-";
        let kind = if is_remote { Kind::Remote(limiter.policy()) } else { Kind::Local(limiter.policy()) };
        guard.add(if named { name } else { "default" }, named, kind, *is_dry_run).unwrap();
    }
    guard
}

impl Request {
    fn new(client: &str, limits: &[Limit]) -> Self {
        let mut passage = Passage::default();
        for limit in limits {
            passage.add(Amounts::to_admit(limit.limiter.policy(), limit.cost.into()).unwrap());
        }
        Self { client: client.into(), passage, charges: Vec::new() }
    }

    /// Whether it is admitted, once that is known.
    fn step(&mut self, guard: &Guard, limits: &mut [Limit], now: Timestamp) -> Option<bool> {
        let key = |limit: &Limit| if limit.is_for_all { "all" } else { self.client.as_str() };
        match self.passage.step(guard) {
            Step::Peek => {
                for (index, limit) in limits.iter().enumerate() {
                    self.passage.answer(
                        index,
                        &plan(limit),
                        &limit.limiter.peek(key(limit), limit.cost, now).unwrap(),
                    );
                }
            }
            Step::Check(index) => {
                let limit = &mut limits[index];
                let decision = limit.limiter.check(key(limit), limit.cost, now).unwrap();
                self.passage.answer(index, &plan(limit), &decision);
                self.charges.push((index, decision));
            }
            Step::Admit => return Some(true),
            Step::Take(_) => unreachable!("every limit is a rate"),
            Step::Deny(..) => {
                for (index, charged_at) in
                    self.charges.iter().filter_map(|(index, each)| Some((index, each.at?)))
                {
                    let limit = &mut limits[*index];
                    limit.limiter.refund(key(limit), limit.cost, charged_at, now).unwrap();
                }
                return Some(false);
            }
        }
        None
    }
}

fn serve(layers: &mut [(HeaderStyle, Vec<Limit>)], address: &str, now: Timestamp) -> (u16, Headers) {
    let [(style, limits), inner @ ..] = layers else {
        return (200, Headers::new());
    };
    let guard = guard_of(limits, *style, false);
    let mut request = Request::new(guard.client("10.0.0.1", Some(address)).0.as_str(), limits);
    let admitted = std::iter::repeat_with(|| request.step(&guard, limits, now)).flatten().next().unwrap();
    let (status, present) = if admitted { serve(inner, address, now) } else { (429, Headers::new()) };
    let own = guard.headers(&request.passage);
    (status, if present.is_empty() { own } else { merge(&present, &own, true) })
}

#[test]
fn scenarios() {
    let (mut layers, mut now) = (Vec::new(), at(0));
    scenario::play(include_str!("scenarios/guards.txt"), |words| {
        match *words {
            [verb @ ("site" | "inside"), style] => {
                layers.retain(|_| verb == "inside");
                let styles = [HeaderStyle::Draft10, HeaderStyle::XRateLimit, HeaderStyle::RetryAfterOnly];
                let index = ["draft-10", "x-ratelimit", "retry-after"].iter().position(|name| *name == style);
                layers.push((styles[index.unwrap()], Vec::new()));
            }
            ["limit", name, key, cost, ref policy @ ..] => {
                layers.last_mut().unwrap().1.push(Limit::new(
                    name,
                    key,
                    cost.parse().unwrap(),
                    &policy.join(" "),
                ));
            }
            ["dry_run"] => layers.last_mut().unwrap().1.last_mut().unwrap().is_dry_run = true,
            ["request", second, address] => {
                now = at(second.parse::<u64>().unwrap() * SECOND);
                let (status, headers) = serve(&mut layers, address, now);
                let lists = headers.iter().filter(|(name, _)| *name == "RateLimit");
                let mut parts: Vec<_> =
                    lists.flat_map(|(_, list)| list.split(", ")).map(String::from).collect();
                parts.sort();
                let others = headers.iter().filter(|(name, _)| !name.starts_with("RateLimit"));
                parts.extend(others.map(|(name, value)| format!("{name}={value}")));
                parts.insert(0, status.to_string());
                return parts.join(" ");
            }
            ["used", nth, key] => {
                let limit =
                    layers.iter().flat_map(|(_, limits)| limits).nth(nth.parse::<usize>().unwrap() - 1);
                return limit.unwrap().limiter.status(key, now).rules()[0].used.to_string();
            }
            _ => panic!("unknown step {words:?}"),
        }
        String::new()
    });
}

#[test]
fn a_flood_from_one_client_denies_no_other_in_any_order() {
    for seed in 0..50 {
        let rng = &mut Rng::with_seed(seed);
        let mut limits = [
            Limit::new("service", "all", 1, "60/min"),
            Limit::new("client", "client", 1, ["5/min", "60/min leaky_bucket"][seed as usize % 2]),
        ];
        rng.shuffle(&mut limits);
        let guard = guard_of(&limits, HeaderStyle::Draft10, true);
        let clients = (0..200).map(|_| "flood".to_string()).chain((0..50).map(|client| client.to_string()));
        let mut requests: Vec<_> = clients.map(|client| Request::new(&client, &limits)).collect();
        let mut admitted = Vec::new();
        // Each makes one call in a round trip, as over a store.
        while !requests.is_empty() {
            rng.shuffle(&mut requests);
            requests.retain_mut(|request| {
                let verdict = request.step(&guard, &mut limits, at(0));
                admitted.extend(verdict.filter(|&verdict| verdict).map(|_| request.client.clone()));
                verdict.is_none()
            });
        }
        let flood = admitted.iter().filter(|client| *client == "flood").count();
        assert_eq!((flood, admitted.len() - flood), ([5, 1][seed as usize % 2], 50), "seed {seed}");
    }
}

#[test]
fn a_dry_run_changes_no_verdict_and_counts_what_it_would_if_it_alone_were_on() {
    let mut would_have_denied = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let texts: Vec<_> = (0..4).map(|_| format!("{}/min fixed_window", rng.u8(1..20))).collect();
        let limit = |index: usize, is_dry_run| Limit {
            is_dry_run,
            ..Limit::new(&index.to_string(), ["all", "client"][index % 2], 1, &texts[index])
        };
        let mut limits = [limit(0, true), limit(1, false), limit(2, false), limit(3, true)];
        let mut enforced = [limit(1, false), limit(2, false)];
        let mut alone = [limit(0, false), limit(3, false)];
        for second in 0..100 {
            let (client, now, is_remote) = (rng.u8(..3).to_string(), at(second * SECOND), rng.bool());
            let pass = |limits: &mut [Limit]| {
                let guard = guard_of(limits, HeaderStyle::Draft10, is_remote);
                let mut request = Request::new(&client, limits);
                let admitted = std::iter::repeat_with(|| request.step(&guard, limits, now)).flatten().next();
                let slack = request.passage.binding(&guard).unwrap().slack;
                (admitted.unwrap(), guard.headers(&request.passage), slack)
            };
            let outcome = pass(&mut limits);
            assert_eq!(outcome, pass(&mut enforced), "seed {seed}");
            for (dry_run, alone) in [&limits[0], &limits[3]].into_iter().zip(&mut alone) {
                would_have_denied += usize::from(outcome.0 && !pass(std::slice::from_mut(alone)).0);
                let key = if alone.is_for_all { "all" } else { &client };
                let used = |limit: &Limit| limit.limiter.status(key, now).rules()[0].used;
                assert_eq!(used(dry_run), used(alone), "seed {seed}");
            }
        }
    }
    assert!(would_have_denied > 100);
}

#[test]
fn slack_puts_denials_first_and_dry_runs_last() {
    let slacks = [false, true].into_iter().flat_map(|is_dry_run| {
        ["0/s", "1/s", "999999999999999/s"].map(|policy| {
            let limits = &mut [Limit { is_dry_run, ..Limit::new("-", "all", 1, policy) }];
            let (guard, mut request) =
                (guard_of(limits, HeaderStyle::Draft10, false), Request::new("", limits));
            while request.step(&guard, limits, at(0)).is_none() {}
            request.passage.binding(&guard).unwrap().slack
        })
    });
    assert!(slacks.chain([1 << 53]).is_sorted_by(|first, second| first < second));
}

#[test]
fn t_is_the_first_second_at_which_more_remains() {
    let mut seen = Vec::new();
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let text = support::text(&Spec::several(rng, 600 * SECOND));
        let mut limiter = keyed(&text);
        let mut now = 0;
        for _ in 0..30 {
            now += rng.u64(..100 * SECOND);
            let decision = limiter.check("", rng.u64(..3), at(now)).unwrap();
            let reports = [Report::new("", limiter.policy(), &decision).unwrap()];
            let list = headers(HeaderStyle::Draft10, &reports).nth(1).unwrap().to_string();
            let waits =
                list.split(", ").map(|item| item.rsplit_once("t=").unwrap().1.parse::<u64>().unwrap());
            for ((index, rule), wait) in limiter.policy().rules().enumerate().zip(waits) {
                let left = |after| limiter.status("", at(now + after * SECOND)).rules()[index].remaining;
                if let (false, Some(retry_after)) = (decision.allowed, decision.retry_after_ns) {
                    assert!(wait <= retry_after.div_ceil(SECOND), "seed {seed}: {text}: {list}");
                } else if decision.allowed && wait > 0 && !text.contains("caps") {
                    assert!(left(wait) > left(0) && left(wait - 1) == left(0), "seed {seed}: {text}: {list}");
                    seen.push(rule.algorithm());
                }
            }
        }
    }
    assert!(
        Algorithm::ALL.iter().all(|algorithm| seen.iter().filter(|each| *each == algorithm).count() > 100)
    );
}

#[test]
fn a_key_that_many_clients_may_share_comes_with_a_warning() {
    let warning = |proxies, peer, forwarded_for| {
        let guard = Guard::new(HeaderStyle::Draft10, ClientKeys::new().trusted_proxies(proxies), 1).unwrap();
        guard.client(peer, Some(forwarded_for)).1.unwrap_or("")
    };
    assert!(["", "/run/app.sock"].iter().all(|peer| warning(0, peer, "").contains("no client address")));
    for peer in ["10.0.0.1", "127.0.0.1:80", "100.64.0.1", "::1", "fd00::1", "::ffff:192.168.0.1"] {
        assert!(warning(0, peer, "1.2.3.4").contains("X-Forwarded-For"), "{peer}");
        assert!(warning(2, peer, "1.2.3.4").contains("X-Forwarded-For"), "{peer}");
        assert_eq!([warning(0, peer, ""), warning(1, peer, "1.2.3.4"), warning(0, peer, peer)], [""; 3]);
    }
    assert_eq!([warning(0, "1.2.3.4", "6.6.6.6"), warning(1, "", "1.2.3.4")], [""; 2]);
}

#[test]
fn merging_leaves_what_it_cannot_read_and_the_applications_own_wait() {
    let own = gather([("ratelimit", r#""a,b";r=0;t=90"#), ("Retry-After", "90"), ("Server", "x")]);
    let merged = |present: &[(&str, &str)]| {
        let merged = merge(&gather(present.iter().copied()), &own, true);
        merged.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" | ")
    };
    assert_eq!(merged(&[("RateLimit", r#""a,b";r=5;t=9"#)]), r#""a,b2";r=5;t=9, "a,b";r=0;t=90 | 90"#);
    assert_eq!(merged(&[("RateLimit", "limit=9"), ("RATELIMIT", "x")]), r#"limit=9, x, "a,b";r=0;t=90 | 90"#);
    assert_eq!(merged(&[("Retry-After", "5")]), r#""a,b";r=0;t=5 | 5"#);
    assert_eq!(merged(&[("Retry-After", "tomorrow")]), r#""a,b";r=0;t=90 | tomorrow"#);
}

#[test]
fn a_slot_is_taken_only_if_the_rates_would_admit_and_before_they_are_charged() {
    let play = |policy: &str, taken| {
        let rate = Limit::new("-", "all", 1, policy);
        let mut guard = Guard::new(HeaderStyle::Draft10, ClientKeys::new(), 3).unwrap();
        let (mut passage, mut steps) = (Passage::default(), Vec::new());
        for (kind, is_dry_run) in
            [(Kind::InFlight, true), (Kind::Remote(rate.limiter.policy()), false), (Kind::InFlight, false)]
        {
            guard.add("limit", false, kind, is_dry_run).unwrap();
            passage.add(Amounts::to_admit(rate.limiter.policy(), 1.into()).unwrap());
        }
        while !matches!(steps.last(), Some(Step::Admit | Step::Deny(..))) {
            steps.push(passage.step(&guard));
            match steps[steps.len() - 1] {
                Step::Take(index) => passage.take(index, if index == 0 { Taken::Full } else { taken }),
                _ => passage.answer(1, &plan(&rate), &rate.limiter.peek("", 1, at(0)).unwrap()),
            }
        }
        let names: Vec<_> = guard.headers(&passage).into_iter().map(|(name, _)| name).collect();
        (steps, passage.binding(&guard).unwrap().limit, names.join(" "))
    };
    use Step::{Admit, Check, Deny, Peek, Take};
    let of_rate = || String::from("RateLimit-Policy RateLimit");
    assert_eq!(play("1/s", Taken::Yes), (vec![Peek, Take(2), Check(1), Take(0), Admit], 1, of_rate()));
    assert_eq!(play("0/s", Taken::Yes), (vec![Peek, Deny(1, 429)], 1, of_rate()));
    assert_eq!(play("1/s", Taken::Full), (vec![Peek, Take(2), Deny(2, 503)], 2, "Retry-After".into()));
    assert_eq!(play("1/s", Taken::KeyLimit), (vec![Peek, Take(2), Deny(2, 429)], 2, "Retry-After".into()));
}
