import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { CHECKOUT } from "./support/cache.ts";
import { run } from "./support/processes.ts";

test("npm run demo prints a whole conversation and cleans up", async () => {
  const output = await run("npm", ["run", "--silent", "demo"], { cwd: CHECKOUT });

  const story = [
    /planner │ calls parley\n.*"action":"list"/,
    /planner │ gets from parley\n(.+\n)*.*builder/,
    /builder │ receives\n(.+\n)*.*> The web client is ready/,
    /builder │ receives\n(.+\n)*.*> Which port/,
    /builder │ calls parley\n.*"action":"reply"/,
    /planner │ says\n.*port 8443/,
  ];
  for (const scene of story) expect(output).toMatch(scene);
  const positions = story.map((scene) => output.search(scene));
  expect(positions).toEqual(positions.toSorted((a, b) => a - b));

  const [, directory] = output.match(/scripted model, in (.+)/);
  expect(existsSync(directory)).toBe(false);
});
