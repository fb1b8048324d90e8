//! Shared limits, on real servers: Redis, a cluster, Valkey and workerd.

mod scope;

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::conformance::Player;
use crate::{js, python, tools};

const PACKAGES: &[&str] = &["fastapi", "httpx", "limits", "pytest", "pytest-timeout", "redis", "uvicorn"];

/// Both packages, and the programs that they talk to.
#[derive(Clone)]
struct Setup {
    /// Has the servers on its `PATH`.
    sh: Shell,
    python: PathBuf,
}

impl Setup {
    fn new(sh: &Shell) -> Result<Self> {
        js::build(sh)?;
        let (sh, python) = (sh.clone(), python::venv(sh, "shared", PACKAGES)?.join("python"));
        tools::debian(&sh, "redis-server", &["redis-server"])?;
        if tools::find("valkey-server").is_none() {
            // Last, since the folder also has Valkey under the name redis-server.
            let (valkey, path) = (tools::conda(&sh, "valkey", &["valkey-server"])?, sh.var("PATH")?);
            sh.set_var("PATH", std::env::join_paths(std::env::split_paths(&path).chain([valkey]))?);
        }
        Ok(Self { sh, python })
    }

    /// Takes a command as further arguments, and runs it with servers of these `kinds`.
    fn with_servers(&self, kinds: &[&str]) -> Cmd<'_> {
        let Self { sh, python } = self;
        cmd!(sh, "{python} python/tests/shared/servers.py {kinds...} --").quiet()
    }
}

/// The linters of the Python and JavaScript parts cover this code too.
pub fn test(sh: &Shell) -> Result<()> {
    let setup = Setup::new(sh)?;
    let Setup { sh, python } = &setup;
    cmd!(sh, "{python} -m pytest --quiet --timeout 120 python/tests/shared").run()?;
    let files = sh.read_dir("wasm/test/shared")?.into_iter();
    let files = files.filter(|path| path.to_string_lossy().ends_with(".test.js"));
    let node = ["node", "--test", "--test-timeout=120000", "--test-reporter=spec"];
    Ok(setup.with_servers(&["redis", "valkey", "cluster"]).args(node).args(files).run()?)
}

pub fn players(sh: &Shell) -> Result<Vec<Player>> {
    let setup = Setup::new(sh)?;
    let python = setup.python.to_string_lossy().into_owned();
    let node = "wasm/test/shared/play.js";
    let players: [(_, &'static [_], _); 3] = [
        ("Python through Redis", &["redis"], [&python, "python/tests/shared/play.py", "redis"]),
        ("JavaScript through Valkey", &["valkey"], ["node", node, "valkey"]),
        ("JavaScript through Durable Objects", &[], ["node", node, "workerd"]),
    ];
    let player = |(name, servers, command): (_, &'static [_], [&str; 3])| {
        let (setup, command) = (setup.clone(), command.map(String::from));
        Player::new(name, move |script| {
            scope::play(&setup.sh, script, |part| {
                Ok(setup.with_servers(servers).args(&command).arg(part).read()?)
            })
        })
    };
    Ok(players.map(player).into())
}

pub fn bench(sh: &Shell, _: &[String]) -> Result<()> {
    let setup = Setup::new(sh)?;
    let version = cmd!(sh, "redis-server --version").read()?;
    let version = version.split(' ').find_map(|word| word.strip_prefix("v=")).unwrap_or(&version);
    println!(
        "Decisions a second on Redis {version} over loopback, with fixed windows. Medians of interleaved rounds.\n"
    );
    println!("| Client | Callers | Rules | Keys | tickgate | Round trips | Peer | Its rate | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|---|--:|--:|");
    setup.with_servers(&["redis"]).arg(&setup.python).arg("python/benches/shared.py").run()?;
    Ok(setup.with_servers(&["redis"]).args(["node", "wasm/bench/shared.js"]).run()?)
}
