//! Plays a file of `tests/scenarios`, whose first lines say what its steps are.

/// `answer` gets the words of each step, and gives what should follow its `=>`.
pub fn play(file: &str, mut answer: impl FnMut(&[&str]) -> String) {
    let steps = file.lines().enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let mut count = 0;
    for (index, line) in steps {
        let (step, expected) = line.split_once(" => ").unwrap_or((line, ""));
        assert_eq!(answer(&step.split(' ').collect::<Vec<_>>()), expected, "line {}: {step}", index + 1);
        count += 1;
    }
    assert!(count > 50);
}
