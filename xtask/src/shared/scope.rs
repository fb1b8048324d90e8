//! The steps of a conformance script that a shared limiter promises to decide as a local one does.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use tickgate::{Algorithm, Policy, Rule};
use xshell::Shell;

/// Has `play` answer a script of those steps, and answers `skip` to the others.
pub fn play(
    sh: &Shell,
    script: &Path,
    is_scoped: bool,
    play: impl Fn(&Path) -> Result<String>,
) -> Result<String> {
    // A store is its own snapshot.
    let text = sh.read_file(script)?.replace("\ncarry ", "\nset_policy ");
    let steps: Vec<_> = text.split_terminator('\n').collect();
    let cases = steps.chunk_by(|_, next| !next.starts_with("policy ") && !next.starts_with("same "));
    let in_scope: Vec<_> = (cases.map(|case| (case.len(), steps_in_scope(case, is_scoped))))
        .flat_map(|(len, kept)| (0..len).map(move |index| index < kept))
        .collect();
    let kept = steps.iter().zip(&in_scope).filter(|&(_, &kept)| kept);
    let folder = sh.create_temp_dir()?;
    let part = folder.path().join("script.txt");
    sh.write_file(&part, kept.map(|(step, _)| format!("{step}\n")).collect::<String>())?;
    let output = play(&part)?;
    let mut answers = output.lines();
    let merged =
        in_scope.iter().map(|&kept| if kept { answers.next().unwrap_or("no answer") } else { "skip" });
    Ok(merged.collect::<Vec<_>>().join("\n"))
}

/// A store keeps time for each key, so a case ends where a timestamp goes back behind another key's. It
/// also ends where its policy changes, if the limiter has no scope.
fn steps_in_scope(case: &[&str], is_scoped: bool) -> usize {
    if !case[0].strip_prefix("policy ").is_some_and(can_be_shared) {
        return 0;
    }
    let (mut latest, mut latest_by_key) = (0, HashMap::new());
    let agreeing = case[1..].iter().take_while(|step| {
        let words: Vec<_> = step.split(' ').collect();
        if let Some(("set_policy" | "with_policy", policy)) = step.split_once(' ') {
            return is_scoped && can_be_shared(policy);
        }
        let [verb, now, key, ..] = words[..] else { return true };
        let own = latest_by_key.entry(key).or_insert(0);
        let time = now.parse::<u64>().unwrap_or(0).max(*own);
        let agrees = time >= latest;
        if verb != "peek" {
            (*own, latest) = (time, time);
        }
        agrees
    });
    1 + agreeing.count()
}

fn can_be_shared(policy: &str) -> bool {
    let too_long = |rule: Rule<'_>| rule.algorithm() == Algorithm::SlidingLog && rule.rate().limit() > 1_000;
    policy.parse::<Policy>().is_ok_and(|policy| !policy.rules().any(too_long))
}
