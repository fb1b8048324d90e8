//! Flash, RAM, stack and instructions on Cortex-M, beside a plain C token bucket.

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

use super::machine::{M0, M4, Machine, memory};
use super::package;
use crate::tools::output_of;

/// The C that ffi/bench/probe.c takes as STATE, SET_UP and ASK.
struct Case {
    name: String,
    code: [String; 3],
}

/// The two ways to ask, and where each puts its answer.
const VERBS: [(&str, &str); 2] = [("allow", "decision.allowed"), ("check", "decision")];

fn case(name: &str, code: [&str; 3]) -> Case {
    Case { name: name.into(), code: code.map(Into::into) }
}

fn cases() -> Vec<Case> {
    let plain = ["static struct plain_bucket self", "plain_init(&self, LIMIT, 1000, LIMIT)"];
    let mut cases = vec![case(
        "plain C token bucket",
        [plain[0], plain[1], "decision.allowed = plain_allow(&self, 1, now_ms)"],
    )];
    let window = "TICKGATE_SLIDING_WINDOW_WORDS(10)";
    for (kind, words, options) in [
        ("token_bucket", None, ", 0"),
        ("leaky_bucket", None, ""),
        ("fixed_window", None, ", 0"),
        ("extended_window", None, ", 0, PERIOD, 0, 0"),
        ("sliding_window", Some(window), ", 10, 0, NULL, 0, STORAGE"),
        ("sliding_log", Some("TICKGATE_SLIDING_LOG_WORDS(LIMIT)"), ", STORAGE"),
        ("sliding_counter", None, ""),
    ] {
        let storage = words.map(|words| format!("; static uint64_t storage[{words}]")).unwrap_or_default();
        let state = format!("static tickgate_{kind} self{storage}");
        let set_up = format!("tickgate_{kind}_init(&self, LIMIT, PERIOD{options})");
        for (verb, output) in VERBS {
            let ask = format!("tickgate_{kind}_{verb}(&self, 1, now, &{output})");
            cases.push(case(&format!("`{kind}_{verb}`"), [&state, &set_up, &ask]));
        }
    }
    let saved = "TICKGATE_SNAPSHOT_SIZE(1, TICKGATE_TOKEN_BUCKET_WORDS, 1)";
    cases.push(case(
        "`token_bucket_allow`, saved and resumed",
        [
            &format!(
                "static tickgate_token_bucket self; static uint8_t saved[{saved}]; static size_t length"
            ),
            "tickgate_token_bucket_init(&self, LIMIT, PERIOD, 0); \
             tickgate_token_bucket_snapshot(&self, saved, sizeof saved, &length); \
             tickgate_token_bucket_resume(&self, saved, length, PERIOD, 0)",
            "tickgate_token_bucket_allow(&self, 1, now, &decision.allowed)",
        ],
    ));
    for (kind, words, options) in [
        ("token_bucket", "TOKEN_BUCKET_WORDS", "0"),
        ("extended_window", "EXTENDED_WINDOW_WORDS", "0, PERIOD, 0, 0"),
    ] {
        let storage = format!("static uint64_t storage[TICKGATE_TABLE_WORDS(TICKGATE_{words}, 16)]");
        let state = format!("static tickgate_{kind}_table self; {storage}");
        let set_up = format!(
            "tickgate_{kind}_table_init(&self, LIMIT, PERIOD, {options}, STORAGE, TICKGATE_ON_FULL_EVICT)"
        );
        for (verb, output) in VERBS {
            // Every fourth call is a new key's, which reads all the others.
            let ask = format!("tickgate_{kind}_table_{verb}(&self, call % 4 ? 0 : call, 1, now, &{output})");
            cases.push(case(&format!("`{kind}_table_{verb}`, 16 keys"), [&state, &set_up, &ask]));
        }
    }
    let structs = "static const tickgate_rule rule = {.limit = LIMIT, .period_ns = PERIOD}; \
                   tickgate_policy_init(&policy, &rule, 1)";
    let text = "tickgate_policy_parse(&policy, \"10/s\", TICKGATE_TOKEN_BUCKET)";
    for (name, kind, words, policy, options, key) in [
        ("policy from structs", "limiter", "LIMITER_WORDS(2)", structs, "", ""),
        ("policy from text", "limiter", "LIMITER_WORDS(2)", text, "", ""),
        ("from structs, 16 keys", "keyed", "KEYED_WORDS(2, 16)", structs, ", 0, 1", "\"peer\", 4,"),
    ] {
        let state = format!(
            "static tickgate_policy policy; static tickgate_{kind} self; static uint64_t storage[TICKGATE_{words}]"
        );
        let set_up = format!("{policy}; tickgate_{kind}_init(&self, &policy, STORAGE{options})");
        let ask = format!("tickgate_{kind}_check(&self, {key} 1, now, &decision)");
        cases.push(case(&format!("`{kind}_check`, {name}"), [&state, &set_up, &ask]));
    }
    cases
}

struct Figures {
    flash: u64,
    ram: u64,
    set_up_stack: u64,
    stack: u64,
    /// For each call, from its first instruction to its return.
    instructions: Vec<u64>,
}

impl Figures {
    fn mean(&self) -> f64 {
        self.instructions.iter().sum::<u64>() as f64 / self.instructions.len() as f64
    }
}

/// Builds the probe, and returns its path and footprint.
fn build(
    sh: &Shell,
    machine: &Machine,
    case: &Case,
    flags: &[&str],
) -> Result<(std::path::PathBuf, (u64, u64))> {
    let [state, set_up, ask] = &case.code;
    let defines = [format!("-DSTATE={state}"), format!("-DSET_UP={set_up}"), format!("-DASK={ask}")];
    let memory = memory(256 << 10, 16 << 10, 8 << 10);
    let common = ["-Os", "-ffunction-sections", &memory, "ffi/bench/probe.c", "ffi/bench/plain.c"];
    let inputs = [&common[..], &defines.each_ref().map(String::as_str), flags].concat();
    let probe = machine.link(sh, "probe", &inputs)?;
    let footprint = machine.package.footprint(sh, &probe)?;
    Ok((probe, footprint))
}

fn measure(sh: &Shell, machine: &Machine, case: &Case, empty: (u64, u64)) -> Result<Figures> {
    let (probe, (flash, ram)) = build(sh, machine, case, &[])?;
    let trace = machine.program("trace.txt");
    let is_recent = cmd!(sh, "qemu-system-arm -help").read()?.contains("one-insn-per-tb");
    let one_by_one: &[_] = if is_recent { &["-accel", "tcg,one-insn-per-tb=on"] } else { &["-singlestep"] };
    let printed = output_of(
        machine.runner(sh, &probe).args(one_by_one).args(["-d", "exec,nochain", "-D"]).arg(&trace),
    )?;
    let numbers: Vec<u64> = printed.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    let [set_up_stack, stack, admitted] = numbers[..] else { bail!("the probe printed {printed}") };

    // A line an instruction, ending in its function's name. A call is a run outside `measured`.
    let trace = sh.read_file(trace)?;
    let lines: Vec<_> = (trace.lines().skip_while(|line| !line.ends_with(" measured")))
        .take_while(|line| !line.ends_with(" print_stack_used"))
        .collect();
    let calls = lines.split(|line| line.ends_with(" measured")).filter(|run| !run.is_empty());
    let instructions: Vec<_> = calls.map(|run| run.len() as u64).collect();
    ensure!(
        (1..instructions.len() as u64).contains(&admitted),
        "{} must admit some calls, not all",
        case.name
    );
    Ok(Figures { flash: flash - empty.0, ram: ram - empty.1, set_up_stack, stack, instructions })
}

/// The version of the compiler that built the library, which need not be the host's.
fn built_by(sh: &Shell, machine: &Machine) -> Result<String> {
    let (readelf, archive) = (machine.package.tool("readelf"), machine.package.archive());
    let comment = cmd!(sh, "{readelf} --string-dump=.comment {archive}").read()?;
    let version = comment.split("rustc version ").nth(1).and_then(|rest| rest.split(' ').next());
    Ok(version.context("the library does not name its compiler")?.into())
}

/// Measures the cases whose names hold `only`.
pub fn run(sh: &Shell, only: &str) -> Result<()> {
    let mut rustc = String::new();
    for board in [&M0, &M4] {
        let machine = Machine::emulated(sh, board)?;
        rustc = built_by(sh, &machine)?;
        let nothing = case("", ["struct unused", "", ""]);
        let (_, empty) = build(sh, &machine, &nothing, &[])?;
        println!(
            "\n| {} | Flash | vs C | RAM | Stack: call, set-up | Instructions: mean, most | vs C |",
            board.name
        );
        println!("|---|--:|--:|--:|--:|--:|--:|");
        let mut plain = None;
        for (_, case) in
            cases().iter().enumerate().filter(|(index, case)| *index == 0 || case.name.contains(only))
        {
            let figures = measure(sh, &machine, case, empty)?;
            let (Figures { flash, ram, set_up_stack, stack, .. }, mean) = (&figures, figures.mean());
            let (plain_flash, plain_mean) = *plain.get_or_insert((*flash as f64, mean));
            let most = figures.instructions.iter().max().context("no calls")?;
            println!(
                "| {} | {flash} | {:.1}x | {ram} | {stack}, {set_up_stack} | {mean:.0}, {most} | {:.1}x |",
                case.name,
                *flash as f64 / plain_flash,
                mean / plain_mean
            );
        }
        let all = package::functions(sh)?;
        for (name, prefixes) in [
            ("every call on a policy and a keyed table", &["tickgate_policy", "tickgate_keyed"][..]),
            ("every function of the header", &["tickgate"]),
        ] {
            let chosen = all.iter().filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
            let roots: Vec<_> = chosen.map(|name| format!("-Wl,--require-defined={name}")).collect();
            let (_, (flash, _)) =
                build(sh, &machine, &nothing, &roots.iter().map(String::as_str).collect::<Vec<_>>())?;
            println!("| {name} | {} | | | | | |", flash - empty.0);
        }
    }
    let gcc = cmd!(sh, "arm-none-eabi-gcc -dumpversion").read()?;
    println!(
        "\nSizes are bytes. Flash and RAM are what the calls add to an empty firmware, compiler helpers included \
         (rustc {rustc}; arm-none-eabi-gcc {gcc}, -Os). Instructions are counted in QEMU, over 64 calls at a limit of 10 a second."
    );
    Ok(())
}
