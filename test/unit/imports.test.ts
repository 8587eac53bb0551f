import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../support/cache.ts";

const sources = execFileSync("git", ["ls-files", "-co", "--exclude-standard", "*.ts"], {
  cwd: CHECKOUT,
  encoding: "utf8",
})
  .split("\n")
  .filter((file) => file && !/^(test|bench|demo|scripts|examples)\/|^vitest/.test(file));

/** What a file loads at run time, or with `types` all that it names. */
function importsOf(file: string, { types = false, lazy = true } = {}): string[] {
  const text = readFileSync(join(CHECKOUT, file), "utf8");
  const found = [...text.matchAll(/^(?:import|export) (type )?[^;]*?from "([^"]+)";|await import\("([^"]+)"\)/gm)];
  return found
    .flatMap(([, typeOnly, eager, later]) => ((typeOnly && !types) || (later && !lazy) ? [] : (eager ?? later)))
    .map((name) => (name.startsWith(".") ? join(dirname(file), name) : name));
}

function loadedBy(entry: string, options = {}): string[] {
  const seen = new Set([entry]);
  for (const file of seen) if (file.endsWith(".ts")) for (const name of importsOf(file, options)) seen.add(name);
  return [...seen];
}

test.each([
  { from: /^(?!extension|ui\/|index\.ts)/, never: /^@mariozechner|^@earendil|^extension[/.]|^ui\// },
  { from: /^(?!cli\/)/, never: /^cli\// },
  { from: /^(?!broker\/)/, never: /^broker\/(core\/|links\/(?!protocol|checks))/ },
  { from: /^broker\//, never: /^(conversation|federation|reply-tracker|message-results|project-agent)/ },
  {
    from: /^broker\/core\//,
    never: /^broker\/(links|client|server|dial|spawn|wire)|^node:(fs|net|child_process|timers)/,
  },
  { from: /^ui\//, never: /^broker\/(client|dial)/ },
])("no file matching $from imports $never", ({ from, never }) => {
  const files = sources.filter((file) => from.test(file));
  expect(files.length).toBeGreaterThan(0);
  expect(
    files.flatMap((file) => importsOf(file).flatMap((name) => (never.test(name) ? `${file} -> ${name}` : []))),
  ).toEqual([]);
});

test("Pi's start-up waits for few files, and a session never loads the broker or TypeBox", () => {
  const atStart = loadedBy("extension.ts", { lazy: false });
  expect(atStart.filter((name) => !name.startsWith("node:")).length).toBeLessThanOrEqual(16);
  const inSession = loadedBy("extension/parts.ts", { lazy: false });
  expect(inSession).toContain("broker/client.ts");
  expect(
    [...atStart, ...inSession].filter((name) => /^broker\/(core|links|store)\/|fs-native|typebox/.test(name)),
  ).toEqual([]);
});

test("the broker needs no package but its two dependencies, and starts without federation", () => {
  const loaded = loadedBy("broker/broker.ts");
  expect(loaded.filter((name) => !name.endsWith(".ts") && !name.startsWith("node:"))).toEqual(["fs-native-extensions"]);
  expect(loaded.filter((name) => name.startsWith("broker/links/"))).toEqual([]);
});
