// Holds a release's TypeScript declarations against today's: declarations.js RELEASE WORK.
//
// It writes a type for each exported name, which is `never` unless the name has broken. WORK must be inside
// the checkout, where "tickgate" means today's build.

import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [release, work] = process.argv.slice(2);
const was = join(work, "was");
const read = (file) => readFileSync(join(was, file), "utf8");

function tsc(...options) {
  const { status } = spawnSync("node_modules/.bin/tsc", options, { stdio: "inherit" });
  if (status !== 0) process.exit(1);
}

tsc("--project", join(release, "wasm/ts"), "--noCheck", "--outDir", was);
const files = readdirSync(was, { recursive: true }).filter((file) => file.endsWith(".d.ts"));

/** Each name that `file` exports, and whether it is only a type there. */
function exportsOf(file) {
  const text = read(file);
  const declared = [...text.matchAll(/^export (?:declare \w+|(interface|type)) (\w+)/gm)];
  const listed = [...text.matchAll(/^export (type )?\{ (.+) \}/gm)];
  return [
    ...declared.map(([, type, name]) => ({ name, isType: Boolean(type) })),
    ...listed.flatMap(([, type, names]) =>
      names.split(", ").map((name) => ({ name, isType: Boolean(type) })),
    ),
    ...[...text.matchAll(/^export type \* from "(.+)\.js"/gm)].flatMap(([, from]) =>
      exportsOf(`${from}.d.ts`),
    ),
  ];
}

/** What sort of thing a name is, and the type argument that it needs, if it has no default. */
function declarationOf(name, entry) {
  const pattern = new RegExp(
    `^export (?:declare )?(class|interface|type|function) ${name}\\b(<Request>)?`,
    "m",
  );
  const [, kind, typeArguments = ""] = [entry, ...files]
    .map((file) => read(file).match(pattern))
    .find(Boolean);
  return { kind, typeArguments };
}

const paths = Object.keys(JSON.parse(readFileSync(join(release, "package.json"), "utf8")).exports);
const entries = paths
  .filter((path) => !path.endsWith(".json"))
  .map((path) => {
    const [file, module] = [path.slice(2) || "index", join("tickgate", path)];
    const names = exportsOf(`${file}.d.ts`).map((each) => ({
      ...each,
      ...declarationOf(each.name, `${file}.d.ts`),
    }));
    return { file, module, names };
  });

// An old program that names a class gets today's. So does each old declaration, from here on.
const today = new Map(
  entries.flatMap(({ module, names }) =>
    names.filter(({ kind }) => kind === "class").map(({ name }) => [name, `import("${module}").${name}`]),
  ),
);
const limiters = [...today].filter(([name]) => name.endsWith("Limiter")).map(([, type]) => type);
today.set("AnyLimiter", `(${['import("tickgate").AnyLimiter', ...limiters].join(" | ")})`);
const reference = new RegExp(`(?<!class |interface |extends )\\b(${[...today.keys()].join("|")})\\b`, "g");
for (const file of files) {
  const redirect = (line) =>
    /^(import |export (type )?\{)/.test(line) ? line : line.replace(reference, (name) => today.get(name));
  writeFileSync(join(was, file), read(file).split("\n").map(redirect).join("\n"));
}

const PRELUDE = `
type Call = (...args: any) => any;
type Make = new (...args: any) => any;
// TypeScript would let a method's parameters narrow, or go.
type Keeps<Was, Now> = [Was, Now] extends [infer Old extends Call, infer New extends Call]
  ? [Parameters<Old>, ReturnType<New>] extends [Parameters<New>, ReturnType<Old>] ? true : false
  : [Now] extends [Was] ? true : false;
type Changed<Was, Now> = {
  [Key in keyof Was & string]: Key extends keyof Now
    ? Keeps<Was[Key], Now[Key]> extends true ? never : Key
    : Key;
}[keyof Was & string];
type Remade<Was extends Make, Now extends Make> =
  ConstructorParameters<Was> extends ConstructorParameters<Now> ? never : "constructor";
type Unbroken<Broken extends never> = Broken;
`;

/** Types that are `never` unless the name has broken. */
function breaks({ name, isType, kind, typeArguments }) {
  const [old, current] = ["was", "now"].map((side) => `${side}.${name}${typeArguments}`);
  if (kind === "function")
    return [`Exclude<Parameters<typeof ${old}>["length"], Parameters<typeof ${current}>["length"]>`];
  if (kind === "type") return [`Exclude<${old}, ${current}>`];
  // The functions and classes that take or give an interface check the types of its members.
  if (kind === "interface") return [`Exclude<keyof ${old} & string, keyof ${current}>`];
  return [`Changed<${old}, ${current}>`, ...(isType ? [] : [`Remade<typeof ${old}, typeof ${current}>`])];
}

const programs = entries.map(({ file, module, names }) => {
  const lines = [
    ...names.flatMap(breaks).map((type, index) => `type Check${index} = Unbroken<${type}>;`),
    ...names
      .filter(({ kind }) => kind === "function")
      .map(({ name }) => `now.${name} satisfies typeof was.${name};`),
  ];
  const imports = `import * as was from "./was/${file}.js";\nimport * as now from "${module}";`;
  const program = join(work, `${file}.ts`);
  writeFileSync(program, [imports, PRELUDE, ...lines].join("\n"));
  return program;
});
const options = ["--strict", "--exactOptionalPropertyTypes", "--module", "nodenext", "--types", "node"];
tsc("--ignoreConfig", "--noEmit", "--skipLibCheck", "--pretty", ...options, ...programs);
console.log(`TypeScript: the release's ${entries.flatMap(({ names }) => names).length} exports hold`);
