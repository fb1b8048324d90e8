//! The services that are simulated, and the loads that they meet.

use fastrand::Rng;

/// A stretch of time in which nothing changes.
#[derive(Clone, Copy)]
pub struct Phase {
    pub seconds: f64,
    /// Arrivals, as a share of what the service can do when whole.
    pub load: f64,
    /// The share of the workers that are up.
    pub workers: f64,
    /// The factor on every service time.
    pub slowdown: f64,
}

impl Phase {
    /// Whether the service can take all of this load, so that any refusal is wrong.
    pub fn is_calm(self) -> bool {
        self.load * self.slowdown < self.workers
    }
}

pub fn phase(seconds: f64, load: f64) -> Phase {
    Phase { seconds, load, workers: 1.0, slowdown: 1.0 }
}

fn shrunk(seconds: f64, load: f64, workers: f64) -> Phase {
    Phase { workers, ..phase(seconds, load) }
}

fn slowed(seconds: f64, load: f64, slowdown: f64) -> Phase {
    Phase { slowdown, ..phase(seconds, load) }
}

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub phases: Vec<Phase>,
    pub workers: u32,
    pub mean_ms: f64,
    /// Of the log-normal service time.
    pub sigma: f64,
    /// The share of requests that take 40 times as long as the rest.
    pub slow_share: f64,
    /// There is no queue, and with n in flight each takes 1 + (n / workers)² times as long.
    pub is_contended: bool,
    /// When a reply is no more use, in mean service times.
    pub deadline: f64,
}

/// 32 workers that take 50 ms, and clients that wait for a second.
pub fn usual(name: &str, phases: &[Phase]) -> Scenario {
    Scenario {
        name: name.into(),
        phases: phases.into(),
        workers: 32,
        mean_ms: 50.0,
        sigma: 0.5,
        slow_share: 0.0,
        is_contended: false,
        deadline: 20.0,
    }
}

fn surge(name: &str) -> Scenario {
    usual(name, &[phase(40.0, 0.7), phase(40.0, 2.0), phase(40.0, 0.7)])
}

fn doubled(name: &str) -> Scenario {
    usual(name, &[phase(20.0, 0.7), phase(100.0, 2.0)])
}

pub fn named() -> Vec<Scenario> {
    vec![
        usual("steady", &[phase(120.0, 0.7)]),
        doubled("2x"),
        usual("10x-cold", &[phase(120.0, 10.0)]),
        usual("halves", &[phase(40.0, 0.8), shrunk(40.0, 0.8, 0.5), phase(40.0, 0.8)]),
        usual("3x-slower", &[phase(40.0, 0.25), slowed(80.0, 0.25, 3.0)]),
        Scenario { sigma: 0.25, slow_share: 0.1, ..surge("bimodal") },
        Scenario { workers: 4, ..surge("W=4") },
        Scenario { workers: 500, mean_ms: 250.0, ..surge("W=500") },
        Scenario { workers: 64, is_contended: true, ..doubled("contended") },
    ]
}

pub fn bursts() -> Scenario {
    usual("bursts", &[phase(4.8, 0.4), phase(0.2, 4.0)].repeat(24))
}

pub fn shapes() -> Vec<Scenario> {
    let ramp: Vec<_> = (0..60).map(|step| phase(2.0, 0.5 + f64::from(step) / 60.0)).collect();
    let long_surge = [phase(400.0, 0.7), phase(400.0, 2.0), phase(400.0, 0.7)];
    vec![
        usual("ramp", &ramp),
        usual("1.05x", &[phase(20.0, 0.7), phase(100.0, 1.05)]),
        usual("0.95x", &[phase(120.0, 0.95)]),
        bursts(),
        usual("stalls", &[phase(9.5, 0.6), shrunk(0.5, 0.6, 0.01)].repeat(12)),
        usual("flapping", &[phase(3.0, 0.5), phase(3.0, 3.0)].repeat(20)),
        Scenario { deadline: 160.0, ..usual("8x-slower", &[phase(40.0, 0.09), slowed(80.0, 0.09, 8.0)]) },
        Scenario { deadline: 3.0, ..doubled("tight") },
        Scenario { workers: 1, mean_ms: 20.0, ..surge("W=1") },
        Scenario { workers: 16, mean_ms: 5000.0, ..usual("slow-api", &long_surge) },
        Scenario { mean_ms: 200.0, ..usual("2x-20min", &[phase(20.0, 0.7), phase(1180.0, 2.0)]) },
    ]
}

/// A scenario with every parameter drawn at random.
pub fn random(index: u64) -> Scenario {
    let rng = &mut Rng::with_seed(index);
    let workers = spread(rng, 2.0, 800.0).round();
    let mean_ms = spread(rng, workers.max(5.0), 1000.0);
    let third = (mean_ms * 0.2).max(40.0);
    let (calm, over, factor) = (0.3 + 0.55 * rng.f64(), spread(rng, 1.1, 6.0), spread(rng, 1.5, 6.0));
    let (shape, phases) = match rng.u8(..7) {
        0 => ("steady", vec![phase(3.0 * third, calm)]),
        1 => ("surge", vec![phase(third, calm), phase(third, over), phase(third, calm)]),
        2 => ("cold", vec![phase(3.0 * third, over)]),
        3 => ("step", vec![phase(third, calm / factor), phase(2.0 * third, calm)]),
        4 => ("shrink", vec![phase(third, calm), shrunk(third, calm, calm / over), phase(third, calm)]),
        5 => ("slower", vec![phase(third, calm / factor), slowed(2.0 * third, calm / factor, factor)]),
        _ => ("both", vec![phase(third, over), slowed(third, over, factor), phase(third, over)]),
    };
    let deadline = spread(rng, 10.0, 50.0) * phases.iter().map(|phase| phase.slowdown).fold(1.0, f64::max);
    let slow_share = [0.0, 0.0, 0.0, 0.02, 0.2][usize::from(rng.u8(..5))];
    let sigma = rng.f64() * if slow_share > 0.0 { 0.5 } else { 1.3 };
    let is_contended = rng.f64() < 0.2 && workers >= 8.0;
    Scenario {
        name: format!("{index}-{shape}"),
        phases,
        workers: workers as u32,
        mean_ms,
        sigma,
        slow_share,
        is_contended,
        deadline: deadline * if slow_share > 0.0 || is_contended { 2.0 } else { 1.0 },
    }
}

/// Uniform in its logarithm.
fn spread(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}
