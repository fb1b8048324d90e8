//! Splits a module into a main part, and others that import from it.
//!
//! The main part has the memory, the data, the function table, and all that its own exports can reach.
//! Another has only the further functions that its exports need. So a pointer is good in all of them.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use walrus::passes::gc;
use walrus::{ExportItem, FunctionKind, GlobalKind, ImportKind, ImportedFunction, Module};

/// The main part's name, which is also what the others import it as.
const MAIN: &str = "main";

/// `parts` has each name, and how the names of its exports start.
pub fn split<'a>(whole: &[u8], parts: &[(&'a str, &[&str])]) -> Result<Vec<(&'a str, Module)>> {
    let is_of = |starts: &[&str], export: &str| {
        starts.iter().any(|start| export.trim_start_matches("__wbg_").starts_with(start))
    };
    let mut main = with_exports(whole, |export| !parts.iter().any(|(_, starts)| is_of(starts, export)))?;
    gc::run(&mut main);
    let mut modules = Vec::new();
    for &(name, starts) in parts {
        let mut part = with_exports(whole, |export| is_of(starts, export))?;
        ensure!(part.exports.iter().next().is_some(), "the part {name} has no exports");
        import_from(&main, &mut part);
        gc::run(&mut part);
        export_to(&part, &mut main);
        modules.push((name, part));
    }
    modules.push((MAIN, main));
    Ok(modules)
}

/// Each reading of the same bytes gives an item the same index, which is how two parts name it.
fn with_exports(whole: &[u8], is_kept: impl Fn(&str) -> bool) -> Result<Module> {
    let mut module = Module::from_buffer(whole)?;
    let dropped: Vec<_> =
        module.exports.iter().filter(|each| !is_kept(&each.name)).map(|each| each.id()).collect();
    dropped.into_iter().for_each(|export| module.exports.delete(export));
    Ok(module)
}

fn link_name(item: ExportItem) -> String {
    match item {
        ExportItem::Function(id) => format!("f{}", id.index()),
        ExportItem::Table(id) => format!("t{}", id.index()),
        ExportItem::Memory(id) => format!("m{}", id.index()),
        ExportItem::Global(id) => format!("g{}", id.index()),
        ExportItem::Tag(id) => format!("e{}", id.index()),
    }
}

/// Turns all that `main` has into imports of `part`, and leaves the setting up to `main`.
fn import_from(main: &Module, part: &mut Module) {
    part.start = None;
    part.data = Default::default();
    part.elements = Default::default();
    part.imports = Default::default();
    let mut import = |kind: ImportKind| part.imports.add(MAIN, &link_name(item_of(&kind)), kind);
    let in_main: HashSet<_> = main.funcs.iter().map(|function| function.id().index()).collect();
    for function in part.funcs.iter_mut().filter(|function| in_main.contains(&function.id().index())) {
        let (import, ty) = (import(function.id().into()), function.ty());
        function.kind = FunctionKind::Import(ImportedFunction { import, ty });
    }
    for memory in part.memories.iter_mut() {
        memory.import = Some(import(memory.id().into()));
        memory.data_segments.clear();
    }
    for table in part.tables.iter_mut() {
        table.import = Some(import(table.id().into()));
        table.elem_segments.clear();
    }
    for global in part.globals.iter().map(|global| global.id()).collect::<Vec<_>>() {
        part.globals.get_mut(global).kind = GlobalKind::Import(import(global.into()));
    }
}

/// Exports from `main` what `part` imports.
fn export_to(part: &Module, main: &mut Module) {
    let functions = main.funcs.iter().map(|each| ExportItem::from(each.id()));
    let items: Vec<_> = (functions.chain(main.memories.iter().map(|each| each.id().into())))
        .chain(main.tables.iter().map(|each| each.id().into()))
        .chain(main.globals.iter().map(|each| each.id().into()))
        .collect();
    for item in items {
        let name = link_name(item);
        if part.imports.find(MAIN, &name).is_some() && main.exports.iter().all(|each| each.name != name) {
            main.exports.add(&name, item);
        }
    }
}

fn item_of(kind: &ImportKind) -> ExportItem {
    match *kind {
        ImportKind::Function(id) => id.into(),
        ImportKind::Table(id) => id.into(),
        ImportKind::Memory(id) => id.into(),
        ImportKind::Global(id) => id.into(),
        ImportKind::Tag(id) => id.into(),
    }
}
