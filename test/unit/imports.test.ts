import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../support/cache.ts";

const NOT_SOURCE = /^(\.|node_modules|dist|test|bench|demo|scripts|examples|vitest)/;
const IMPORT = /^(?:import|export) (type )?[^;]*?from "([^"]+)";|(typeof )?\bimport\("([^"]+)"\)/gm;

const sources = readdirSync(CHECKOUT)
  .filter((name) => !NOT_SOURCE.test(name))
  .flatMap((name) =>
    statSync(join(CHECKOUT, name)).isDirectory()
      ? readdirSync(join(CHECKOUT, name), { recursive: true, encoding: "utf8" }).map(
          (file) => `${name}/${file.replaceAll("\\", "/")}`,
        )
      : name,
  )
  .filter((file) => file.endsWith(".ts"));

/** All that a file names. With `atLoad`, only what is loaded with it: no types, and nothing that is loaded on demand. */
function importsOf(file: string, { atLoad = false } = {}): string[] {
  const found = [...readFileSync(join(CHECKOUT, file), "utf8").matchAll(IMPORT)];
  return found
    .flatMap(([, typeOnly, eager, , later]) => (atLoad && (typeOnly || later) ? [] : (eager ?? later)))
    .map((name) => (name.startsWith(".") ? posix.join(posix.dirname(file), name) : name));
}

function loadedBy(entry: string): string[] {
  const seen = new Set([entry]);
  for (const file of seen)
    if (sources.includes(file)) for (const name of importsOf(file, { atLoad: true })) seen.add(name);
  return [...seen];
}

test.each([
  { from: /^lib\//, never: /^(?!lib\/|node:|fs-native-extensions)/ },
  { from: /^broker\/protocol\//, never: /^(?!broker\/protocol\/|lib\/|types\.ts|node:|@sinclair)/ },
  { from: /^broker\//, never: /^(?!broker\/|lib\/|types\.ts|node:|@sinclair|fs-native-extensions)/ },
  { from: /^broker\/core\//, never: /^broker\/(links|client|process)|^node:(fs|net|child_process|timers)/ },
  { from: /^broker\/client/, never: /^broker\/(core|links|store)\// },
  { from: /^(?!broker\/)/, never: /^broker\/(core\/|links\/(?!protocol|checks))/ },
  { from: /^(?!extension|ui\/|index\.ts|agents\/)/, never: /^@mariozechner|^@earendil|^extension[/.]|^ui\// },
  { from: /^(conversation|reply-tracker|message-results)/, never: /^(extension|agents|cli|ui|log|federation)\// },
  { from: /^(?!cli\/)/, never: /^cli\// },
  { from: /^ui\//, never: /^broker\/client|^extension/ },
])("no file matching $from names $never, even for a type", ({ from, never }) => {
  const files = sources.filter((file) => from.test(file));
  expect(files.length).toBeGreaterThan(0);
  expect(
    files.flatMap((file) => importsOf(file).flatMap((name) => (never.test(name) ? `${file} -> ${name}` : []))),
  ).toEqual([]);
});

test("there is no import cycle, even through types", () => {
  const cycles: string[] = [];
  const finished = new Set<string>();
  function visit(file: string, path: string[]): void {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" -> "));
    if (path.includes(file) || finished.has(file) || !sources.includes(file)) return;
    for (const name of importsOf(file)) visit(name, [...path, file]);
    finished.add(file);
  }
  for (const file of sources) visit(file, []);
  expect(cycles).toEqual([]);
});

test("a session loads neither the broker, nor another agent's host, nor TypeBox", () => {
  const loaded = loadedBy("extension/register.ts");
  expect(loaded).toContain("broker/client.ts");
  expect(loaded.filter((name) => /^broker\/(core|links|store)\/|^agents\/|fs-native|typebox/.test(name))).toEqual([]);
});

test("the broker needs no package but its two dependencies, and starts without federation", () => {
  const loaded = loadedBy("broker/broker.ts");
  expect(loaded).toContain("broker/core/broker.ts");
  expect(loaded.filter((name) => !/\.ts$|^node:|^fs-native-extensions$/.test(name))).toEqual([]);
  expect(loaded.filter((name) => name.startsWith("broker/links/"))).toEqual([]);
});
