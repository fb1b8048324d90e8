//! Measures tickgate beside its peers, and prints Markdown. Arguments choose sections by name.

mod changes;
mod direct;
mod keyed;
mod overload;
mod scaling;
mod setup;
mod slots;
mod supplied;
mod tables;
mod timing;

fn main() {
    let sections: [(&str, fn()); 8] = [
        ("direct", direct::run),
        ("keyed", keyed::run),
        ("supplied", supplied::run),
        ("tables", tables::run),
        ("scaling", scaling::run),
        ("changes", changes::run),
        ("slots", slots::run),
        ("overload", overload::run),
    ];
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|&name| !sections.iter().any(|(known, _)| known == name)) {
        eprintln!("no section {unknown:?}: choose from {}", sections.map(|(name, _)| name).join(", "));
        std::process::exit(2);
    }
    for (name, run) in sections {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            run();
            println!();
        }
    }
}
