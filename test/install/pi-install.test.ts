import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CHECKOUT } from "../support/cache.ts";
import { holdConversation } from "../support/conversation.ts";
import { needsProgram, useSandbox } from "../support/index.ts";
import { hostLibraries, npmEnv, pnpm } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { serveGit, serveRegistry } from "./servers.ts";

const GIT_INSTALL = "git/127.0.0.1/owner/pi-parley";

async function worksAfterInstall(sandbox: Sandbox, source: string, extraEnv = {}) {
  const env = { ...npmEnv(sandbox), ...extraEnv };
  const [node, ...pi] = sandbox.host.command;
  await run(node, [...pi, "install", source], { cwd: sandbox.dir("work"), env });
  expect(hostLibraries(sandbox.root)).toEqual([]);

  const [planner] = await holdConversation(sandbox, { parley: false, env });
  const { commands } = await planner.rpc("get_commands");
  expect(commands.map(({ name }) => name)).toContain("skill:pi-parley");
  return planner;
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

  test.each(["npm", "pnpm"])("with %s's scripts off, doctor's cure builds the command", async (installer) => {
    const sandbox = await useSandbox();
    // Pi 0.73.1 gives a configured installer no options of its own.
    const pnpmOptions = ["--prod", "--config.auto-install-peers=false"];
    if (installer === "pnpm") sandbox.settings({ npmCommand: [...(await pnpm()), ...pnpmOptions] });
    const env = { npm_config_ignore_scripts: "true", pnpm_config_ignore_scripts: "true" };
    const planner = await worksAfterInstall(sandbox, `git:${await serveGit(sandbox)}`, env);
    const packageDir = join(sandbox.agentDir, GIT_INSTALL);
    const command = join(packageDir, "dist/cli.js");
    expect(existsSync(command)).toBe(false);

    await planner.begin("/parley doctor");
    await planner.event((event) => JSON.stringify(event).includes("npm run build"), 0, "the cure");
    const options = { cwd: sandbox.root, env: { ...npmEnv(sandbox), ...env } };
    await run("npm", ["run", "build", "--prefix", packageDir], options);
    expect(await run(command, ["list"], options)).toContain("planner");
  });
});
