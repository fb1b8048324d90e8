//! Measures tickgate-tokio beside its peers, and prints Markdown. Arguments choose sections by name.

mod layer;
mod pacing;

fn main() {
    let sections: [(&str, fn()); 2] = [("layer", layer::run), ("pacing", pacing::run)];
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|&name| !sections.iter().any(|(known, _)| known == name)) {
        eprintln!("no section {unknown:?}: choose from layer and pacing");
        std::process::exit(2);
    }
    for (name, run) in sections {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            run();
            println!();
        }
    }
}
