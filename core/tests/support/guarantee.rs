//! The guarantees of docs/algorithms.md.

use tickgate::Algorithm;

use crate::support::Spec;

/// The most that checks can take from `first` to `last`, both included; `None` if it is not bound.
fn guarantee(spec: &Spec, first: u64, last: u64) -> Option<u64> {
    let Spec { limit, period, burst, slices, .. } = *spec;
    let (span, same_window) = (last - first, first / period == last / period);
    match spec.algorithm {
        Algorithm::TokenBucket => Some(burst + limit * span / period),
        // The last call is left out of the sum.
        Algorithm::LeakyBucket => Some(limit * span / period),
        Algorithm::FixedWindow if spec.aligned && same_window => Some(limit),
        Algorithm::SlidingCounter if same_window => Some(limit),
        Algorithm::FixedWindow | Algorithm::SlidingCounter => (span < period).then_some(2 * limit),
        Algorithm::SlidingWindow if !spec.strict => (span * slices <= period * (slices - 1)).then_some(limit),
        _ => (span < period).then_some(limit),
    }
}

/// How many spans of the `admitted` times and costs reach the guarantee, or the first that passes it.
pub fn spans_at_the_bound(spec: &Spec, admitted: &[(u64, u64)]) -> Result<u32, String> {
    let mut spans = 0;
    for (index, &(first, _)) in admitted.iter().enumerate() {
        let mut sum = 0;
        for &(last, cost) in &admitted[index..] {
            sum += cost;
            let taken = if spec.algorithm == Algorithm::LeakyBucket { sum - cost } else { sum };
            let bound = guarantee(spec, first, last).unwrap_or(u64::MAX);
            if taken > bound {
                return Err(format!("{taken} in {first}..={last}"));
            }
            spans += u32::from(taken == bound && bound > 0);
        }
    }
    Ok(spans)
}
