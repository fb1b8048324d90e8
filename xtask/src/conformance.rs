//! Plays vector files in every language, and compares the answers in one place.

#[path = "../../core/tests/support/script.rs"]
mod script;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xshell::Shell;

use crate::tools;

/// The answer to each step of a case that a player is documented not to cover.
const SKIP: &str = "skip";

type Play = dyn Fn(&Path) -> Result<String>;

/// One language on one runtime.
pub struct Player {
    name: String,
    play: Box<Play>,
}

impl Player {
    /// `play` takes the path of a script, and returns one line for each of its steps.
    pub fn new(name: impl Into<String>, play: impl Fn(&Path) -> Result<String> + 'static) -> Self {
        Self { name: name.into(), play: Box::new(play) }
    }
}

pub fn rust_player() -> Player {
    Player::new("Rust", |path| {
        let mut player = script::Player::default();
        Ok(std::fs::read_to_string(path)?.lines().map(|step| player.answer(step) + "\n").collect())
    })
}

/// Vector files, written out as one script.
pub struct Vectors {
    steps: Vec<(PathBuf, script::Step)>,
    script: PathBuf,
    _folder: xshell::TempDir,
}

impl Vectors {
    /// Reads `files`, or the project's own if there are none.
    pub fn read(sh: &Shell, files: &[PathBuf]) -> Result<Self> {
        let own = sh.read_dir(tools::root().join("core/tests/vectors"))?;
        let mut steps = Vec::new();
        for file in if files.is_empty() { &own } else { files } {
            let text =
                std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
            let found = script::steps(&text, file.extension().is_some_and(|extension| extension == "tsv"));
            ensure!(!found.is_empty(), "{} has no steps", file.display());
            steps.extend(found.into_iter().map(|step| (file.clone(), step)));
        }
        let folder = sh.create_temp_dir()?;
        let script = folder.path().join("script.txt");
        sh.write_file(&script, steps.iter().map(|(_, step)| format!("{}\n", step.text)).collect::<String>())?;
        Ok(Self { steps, script, _folder: folder })
    }

    /// Prints a count for each player, or fails at the first answer that differs.
    pub fn check(&self, players: Vec<Player>) -> Result<()> {
        for Player { name, play } in players {
            let output = play(&self.script).with_context(|| format!("{name} could not play the vectors"))?;
            let (mut answers, mut skipped) = (output.lines(), 0);
            for (file, step) in &self.steps {
                match answers.next().unwrap_or("no answer") {
                    SKIP => skipped += 1,
                    answer if answer == step.expected => {}
                    answer => bail!(
                        "{}:{}: {name} differs\n  step:     {}\n  expected: {}\n  got:      {answer}",
                        file.display(),
                        step.line,
                        step.text,
                        step.expected
                    ),
                }
            }
            ensure!(answers.next().is_none(), "{name} gave more answers than there are steps");
            let note = if skipped > 0 { format!(", {skipped} out of its scope") } else { String::new() };
            println!("{name}: {} steps agree{note}", self.steps.len() - skipped);
        }
        Ok(())
    }
}
