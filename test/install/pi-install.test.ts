import { describe, expect, test } from "vitest";
import { CHECKOUT } from "../support/cache.ts";
import { holdConversation } from "../support/conversation.ts";
import { needsProgram, useSandbox } from "../support/index.ts";
import { hostLibraries, npmEnv } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { serveGit, serveRegistry } from "./servers.ts";

async function worksAfterInstall(sandbox: Sandbox, source: string, extraEnv = {}) {
  const env = { ...npmEnv(sandbox), ...extraEnv };
  const [node, ...pi] = sandbox.host.command;
  await run(node, [...pi, "install", source], { cwd: sandbox.dir("work"), env });
  expect(hostLibraries(sandbox.root)).toEqual([]);

  const [planner] = await holdConversation(sandbox, { parley: false, env });
  const { commands } = await planner.rpc("get_commands");
  expect(commands.map(({ name }) => name)).toContain("skill:pi-parley");
}

test("pi install from an npm registry", async () => {
  await worksAfterInstall(await useSandbox(), "npm:pi-parley", { npm_config_registry: await serveRegistry() });
});

test("pi install from a checkout path", async () => {
  await worksAfterInstall(await useSandbox(), CHECKOUT);
});

describe("with git", () => {
  needsProgram("git");

  test("pi install from a git URL", async () => {
    const sandbox = await useSandbox();
    await worksAfterInstall(sandbox, `git:${await serveGit(sandbox)}`);
  });
});
