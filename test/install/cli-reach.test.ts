/** Where docs/cli.md says that the command is after `pi install`. */
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { HOST, needsProgram, useSandbox } from "../support/index.ts";
import { npmEnv } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { serveGit, serveRegistry } from "./servers.ts";

async function expectCommandAfter(sandbox: Sandbox, install: string[], file: string, extraEnv = {}) {
  const [node, ...pi] = sandbox.host.command;
  const options = { cwd: sandbox.dir("work"), env: { ...npmEnv(sandbox), ...extraEnv } };
  await run(node, [...pi, "install", ...install], options);
  // Through a link, as the manual advises, and far enough to start a broker.
  const link = join(sandbox.dir("bin"), "pi-parley");
  await run("ln", ["-sf", join(sandbox.root, file), link]);
  expect(await run(link, ["list", "--json"], options)).toBe("[]\n");
}

test("from npm", async () => {
  const sandbox = await useSandbox();
  const env = { npm_config_registry: await serveRegistry() };
  const file = HOST === "0.73.1" ? "global/bin/pi-parley" : "agent/npm/node_modules/.bin/pi-parley";
  await expectCommandAfter(sandbox, ["npm:pi-parley"], file, env);
});

test("from npm, into one project", async () => {
  const sandbox = await useSandbox();
  const env = { npm_config_registry: await serveRegistry() };
  await expectCommandAfter(sandbox, ["-l", "npm:pi-parley"], "work/.pi/npm/node_modules/.bin/pi-parley", env);
});

describe("with git", () => {
  needsProgram("git");

  test("from a git URL", async () => {
    const sandbox = await useSandbox();
    const source = `git:${await serveGit(sandbox)}`;
    await expectCommandAfter(sandbox, [source], "agent/git/127.0.0.1/owner/pi-parley/dist/cli.js");
  });
});
