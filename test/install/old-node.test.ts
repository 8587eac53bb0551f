/** Real older releases of Node, from conda-forge. The lock addon crashes Node 20, so the refusal has to come first. */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Shell } from "../cli/shell.ts";
import { cacheDir } from "../support/cache.ts";
import { needsProgram, useSandbox } from "../support/index.ts";
import { installPacked } from "../support/package.ts";
import { run } from "../support/processes.ts";

const refusal = (major: number) => new RegExp(`needs Node 26 or newer.*is Node ${major}\\.`);

async function installedWith(major: number) {
  needsProgram("micromamba");
  const prefix = join(cacheDir("old-node"), String(major));
  const node = join(prefix, "bin/node");
  if (!existsSync(node))
    await run("micromamba", ["create", "-yq", "-p", prefix, "-c", "conda-forge", `nodejs=${major}`]);
  const sandbox = await useSandbox();
  const { project, packageDir, extension } = await installPacked(sandbox);
  return { sandbox, node, packageDir, extension, bin: join(project, "node_modules/.bin/pi-parley") };
}

test.each([18, 20, 22])("on Node %i each command names the version, and no broker starts", async (major) => {
  const { sandbox, node, packageDir } = await installedWith(major);
  for (const args of ["list", "broker restart", "inbox --as ci", "mcp", "doctor"]) {
    const command = [join(packageDir, "dist/cli.js"), ...args.split(" ")];
    const { status, stdout, stderr } = spawnSync(node, command, { env: sandbox.env, encoding: "utf8" });
    expect(stdout + stderr, args).toMatch(refusal(major));
    expect(status, args).toBeGreaterThan(0);
  }
  expect(existsSync(sandbox.runtimeDir)).toBe(false);
});

test("a Pi on Node 20 names the version and carries on", async () => {
  const { sandbox, node, extension } = await installedWith(20);
  sandbox.host.command[0] = node;
  const pi = await sandbox.pi({ parley: extension });
  expect((await pi.event(({ method }) => method === "notify")).message).toMatch(refusal(20));
  for (const args of [{ action: "list" }, { action: "send", to: "anyone", message: "hello" }])
    expect(await pi.call(args)).toMatchObject({ isError: true, text: expect.stringMatching(refusal(20)) });
  expect(await pi.quit()).toBe(0);
  expect(pi.events.filter(({ type }) => type === "extension_error")).toEqual([]);
});

test("a brokerCommand that is Node 20 names the version", async () => {
  const { sandbox, node, packageDir, bin } = await installedWith(20);
  sandbox.config({ brokerCommand: node, brokerArgs: [join(packageDir, "../tsx/dist/cli.mjs")] });
  const { code, stderr } = await new Shell(sandbox, bin).run("list");
  expect([code, stderr]).toEqual([7, expect.stringMatching(refusal(20))]);
});
