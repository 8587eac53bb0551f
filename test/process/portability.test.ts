import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shellWord } from "../../lib/command.ts";
import { finishReplacements } from "../../lib/replace-file.ts";
import { useSandbox } from "../support/index.ts";

test.each([
  ["ci-1", "ci-1", "ci-1"],
  ["my bot", "'my bot'", '"my bot"'],
  ["it's & more", "'it'\\''s & more'", '"it\'s & more"'],
  ["%OS%", "'%OS%'", "NAME"],
  ["$(x)", "'$(x)'", "NAME"],
  ['a"b', "'a\"b'", "NAME"],
  ["a\\", "'a\\'", "NAME"],
])("%s is shown as %s for a POSIX shell, and as %s on Windows", (text, posix, windows) => {
  expect([shellWord(text, "NAME", "linux"), shellWord(text, "NAME", "win32")]).toEqual([posix, windows]);
});

test("a replacement that was cut short is finished if its copy was complete, and dropped if not", async () => {
  const dir = (await useSandbox()).dir("files");
  const files = {
    a: "new, and then the old tail",
    "a.complete": "new",
    b: "old",
    "b.partial": "ne",
    c: "old",
    "c.complete": "",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  finishReplacements(dir);
  expect(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), "utf8")])).toEqual([
    ["a", "new"],
    ["b", "old"],
    ["c", "old"],
  ]);
});
