//! Shared limits, on real servers: Redis, a cluster, Valkey and workerd. Also on SQLite.

mod scope;

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::conformance::Player;
use crate::{js, python, system, tokio, tools};

const PACKAGES: &[&str] = &[
    "fakeredis[lua]==2.42.1",
    "fastapi",
    "filelock",
    "httpx",
    "limits",
    "pyrate-limiter",
    "pytest",
    "pytest-timeout",
    "redis",
    "uvicorn",
];

/// The three packages, and the programs that they talk to.
#[derive(Clone)]
struct Setup {
    /// Has the servers on its `PATH`.
    sh: Shell,
    python: PathBuf,
}

impl Setup {
    fn new(sh: &Shell) -> Result<Self> {
        system::require(sh, &[system::REDIS])?;
        js::build(sh)?;
        let (sh, python) = (sh.clone(), python::venv(sh, "shared", PACKAGES)?.join("python"));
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

/// The linters of the other parts cover this code too.
pub fn test(sh: &Shell) -> Result<()> {
    let setup = Setup::new(sh)?;
    let Setup { sh, python } = &setup;
    let peer = tokio::peer(sh)?;
    cmd!(sh, "{python} -m pytest --quiet --timeout 120 python/tests/shared")
        .env("TICKGATE_PEER", peer)
        .run()?;
    let cargo = ["cargo", "test", "--quiet", "--package", "tickgate-tokio"];
    setup
        .with_servers(&["redis", "valkey", "cluster"])
        .args(cargo)
        .args(["--test=servers", "--test=example"])
        .run()?;
    setup.with_servers(&["redis"]).args(cargo).arg("--doc").run()?;
    let files = sh.read_dir("wasm/test/shared")?.into_iter();
    let files = files.filter(|path| path.to_string_lossy().ends_with(".test.js"));
    let node = ["node", "--test", "--test-timeout=120000", "--test-reporter=spec"];
    Ok(setup.with_servers(&["redis", "valkey", "cluster"]).args(node).args(files).run()?)
}

pub fn players(sh: &Shell) -> Result<Vec<Player>> {
    let setup = Setup::new(sh)?;
    let python = setup.python.to_string_lossy().into_owned();
    let (python, node) = ([&python, "python/tests/shared/play.py"], ["node", "wasm/test/shared/play.js"]);
    let peer = tokio::peer(sh)?.to_string_lossy().into_owned();
    // The name, the program, the store that it is told, the servers that it needs, and its scopes.
    let players: [(_, _, _, &'static [_], &[_]); 6] = [
        ("Rust through Redis", [&peer, "play"], "redis", &["redis"], &["", "api"]),
        ("Python through Redis", python, "redis", &["redis"], &["", "api"]),
        ("Python through SQLite", python, "sqlite", &[], &["api"]),
        ("JavaScript through Valkey", node, "valkey", &["valkey"], &["", "api"]),
        ("JavaScript through Upstash's client", node, "upstash", &["redis"], &["api"]),
        ("JavaScript through Durable Objects", node, "workerd", &[], &["", "api"]),
    ];
    let mut all = Vec::new();
    for (name, [program, file], store, servers, scopes) in players {
        for &scope in scopes {
            let (setup, command) = (setup.clone(), [program, file, store, scope].map(String::from));
            let name = if scope.is_empty() { name.into() } else { format!("{name}, with a scope") };
            all.push(Player::new(name, move |script| {
                scope::play(&setup.sh, script, !scope.is_empty(), |part| {
                    Ok(setup.with_servers(servers).args(&command).arg(part).read()?)
                })
            }));
        }
    }
    Ok(all)
}

/// Any `args` choose among the parts: `admit`, `flood` and `sqlite`.
pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    let setup = Setup::new(sh)?;
    let Setup { sh, python } = &setup;
    let version = cmd!(sh, "redis-server --version").read()?;
    let version = version.split(' ').find_map(|word| word.strip_prefix("v=")).unwrap_or(&version);
    let is_chosen = |part: &str| args.is_empty() || args.iter().any(|arg| arg == part);
    println!(
        "Decisions a second on Redis {version} over loopback, with fixed windows. Medians of interleaved rounds."
    );
    for (part, title, cost) in [("admit", "Admitting", "Round trips"), ("flood", "A denied flood", "Bytes")] {
        if is_chosen(part) {
            println!("\n{title}:\n");
            println!("| Client | Callers | Keys | Limit | tickgate | {cost} | Peer | Ratio |");
            println!("|---|--:|--:|---|--:|--:|--:|--:|");
            setup.with_servers(&["redis"]).arg(python).args(["python/benches/shared.py", part]).run()?;
            setup.with_servers(&["redis"]).args(["node", "wasm/bench/shared.js", part]).run()?;
        }
    }
    if is_chosen("sqlite") {
        cmd!(sh, "{python} python/benches/sqlite.py").quiet().run()?;
    }
    Ok(())
}
