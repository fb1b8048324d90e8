//! The scenarios of waiting that every language plays.

use std::collections::HashMap;
use std::sync::mpsc::channel;
use std::time::Duration;

use tickgate::Clock;
use tickgate_tokio::Error;
use tokio::time::{Instant, advance, sleep};

use crate::scenario::play;
use crate::support::{limiter, millis, paused, run_tasks, used};

#[test]
fn scenarios() {
    let runtime = paused();
    let _entered = runtime.enter();
    let (mut limited, mut start, mut tasks) = (limiter("1/s"), Instant::now(), HashMap::new());
    let (end, ended) = channel();
    play(include_str!("../../../core/tests/scenarios/waiting.txt"), |words| {
        let number = |index: usize| words[index].parse::<u64>().unwrap();
        match words[0] {
            "policy" => (limited, start) = (limiter(&words[1..].join(" ")), Instant::now()),
            "acquire" => {
                let (limited, end, name, cost) =
                    (limited.clone(), end.clone(), words[1].to_owned(), number(2));
                let timeout = if words.len() > 3 { millis(number(3)) } else { Duration::MAX };
                let task = runtime.spawn(async move {
                    let how = match limited.acquire_timeout("", cost, timeout).await {
                        Ok(_) => "",
                        Err(Error::TimedOut) => ":timeout",
                        Err(Error::NeverFits) => ":never",
                        Err(other) => panic!("{other}"),
                    };
                    end.send(format!("{name}@{}{how}", start.elapsed().as_millis())).unwrap();
                });
                tasks.insert(words[1].to_owned(), task);
            }
            "cancel" => tasks[words[1]].abort(),
            "charge" => limited.charge("", number(1)).unwrap(),
            "refund" => limited.refund("", number(1), tickgate::SystemClock::new().now()).unwrap(),
            "block" => limited.block("", millis(number(1))).unwrap(),
            "reset" => limited.reset(""),
            "advance" => runtime.block_on(sleep(millis(number(1)))),
            "stall" => runtime.block_on(advance(millis(number(1)))),
            "used" => return used(&limited, "").to_string(),
            other => panic!("no step {other}"),
        }
        runtime.block_on(run_tasks());
        ended.try_iter().collect::<Vec<_>>().join(" ")
    });
}
