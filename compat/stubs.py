"""Holds a release's Python stubs and annotations against the installed package: stubs.py RELEASE WORK.

griffe compares names, parameters and defaults. For types, this writes a program that uses each name as the
release declared it, and mypy checks that program against today's package.
"""

import subprocess
import sys
from pathlib import Path

import griffe
from griffe import ParameterKind as Kind

# Users receive these, and their constructors take private types.
MADE_BY_TICKGATE = {"Permit", "Request"}
PROTOCOLS = {"__bool__", "__call__", "__enter__"}

RELEASE, WORK = map(Path, sys.argv[1:])
was = griffe.load("tickgate", search_paths=[RELEASE / "python"], allow_inspection=False)
now = griffe.load("tickgate", allow_inspection=False)

modules = [was, *(module for name, module in was.modules.items() if not name.startswith("_"))]
exported = {f"{module.path}.{name}": module[name] for module in modules for name in module.exports}
public_path = {item.canonical_path: path for path, item in exported.items()}
imports = {module.path for module in modules} | {"typing"}


def spell(annotation):
    """The release's type, in names that a user can import today."""
    if not isinstance(annotation, griffe.Expr):
        return str(annotation)
    if not isinstance(annotation, griffe.ExprName | griffe.ExprAttribute):
        return "".join(map(spell, annotation.iterate(flat=False)))
    path = annotation.canonical_path
    if not path.startswith("tickgate."):
        imports.update(path.rsplit(".", 1)[:-1])
        return path
    item = was.modules_collection[path]
    if item.canonical_path in public_path:
        return public_path[item.canonical_path]
    if item.is_class:
        return " | ".join(public_heirs(item)) or spell(item.bases[0])
    if isinstance(item.value, griffe.ExprCall):  # A TypeVar stands for its bound.
        return spell(item.value.arguments[-1].value)
    return spell(item.value)


def public_heirs(base):
    classes = {path: item for path, item in exported.items() if item.is_class}
    return [path for path, item in classes.items() if base.path in (each.path for each in item.mro())]


def calls(function, callee, owner, returns=None):
    """Functions that call it with the fewest arguments, with all by position, and with all by name."""
    for form in function.overloads or [function]:
        parameters = [each for each in list(form.parameters)[1:] if each.kind is not Kind.var_positional]
        declared = ", ".join(
            [f"it: {owner}", *(f"{each.name}: {spell(each.annotation)}" for each in parameters)]
        )
        is_async = "async" in form.labels
        start = f"{'async ' * is_async}def _({declared}) -> {returns or spell(form.returns)}"
        for given, by_name in [
            ([each for each in parameters if each.required], {Kind.keyword_only}),
            (parameters, {Kind.keyword_only}),
            (parameters, {Kind.keyword_only, Kind.positional_or_keyword}),
        ]:
            passed = ", ".join(f"{each.name}=" * (each.kind in by_name) + each.name for each in given)
            yield f"{start}: return {'await ' * is_async}{callee}({passed})"


def uses(path, item):
    if not item.is_class:
        yield f"def _() -> {spell(item.annotation)}: return {path}"
        return
    for base in map(spell, item.bases):
        if base != "typing.NamedTuple":
            yield f"def _(it: {path}) -> {base}: return it"
    if "typing.NamedTuple" in map(spell, item.bases):
        fields = ", ".join(spell(field.annotation) for field in item.attributes.values())
        yield f"def _(it: {path}) -> tuple[{fields}]: return it"
    for name, member in item.all_members.items():
        if name == "__init__" and item.name not in MADE_BY_TICKGATE:
            yield from calls(member, path, path, returns=path)
        elif name.startswith("_") and name not in PROTOCOLS:
            continue
        elif member.is_function:
            yield from calls(member, f"it.{name}", path)
        elif member.annotation:
            yield f"def _(it: {path}) -> {spell(member.annotation)}: return it.{name}"


def is_break(found):
    is_private_constructor = found.obj.name == "__init__" and found.obj.parent.name in MADE_BY_TICKGATE
    # griffe counts a base that has moved between private modules. The program checks the public ones.
    return not is_private_constructor and found.kind is not griffe.BreakageKind.CLASS_REMOVED_BASE


breaks = [
    f"{found.obj.path}: {found.explain()}"
    for found in griffe.find_breaking_changes(was, now)
    if is_break(found)
]
for text in breaks:
    print(text)

lines = [line for path, item in exported.items() for line in uses(path, item)]
program = WORK / "program.py"
named = (line.replace("def _(", f"def use_{number}(", 1) for number, line in enumerate(lines))
program.write_text("\n".join([*(f"import {name}" for name in sorted(imports)), *named, ""]))
checked = subprocess.run(
    [sys.executable, "-m", "mypy", "--strict", "--pretty", "--config-file=", program.name], cwd=WORK
)
print(f"Python: {len(lines)} uses of the release's {len(exported)} names")
sys.exit(bool(breaks or checked.returncode))
