import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { holdConversation } from "../support/conversation.ts";
import { useSandbox } from "../support/index.ts";
import { installPacked, pnpm, tarball } from "../support/package.ts";
import { run } from "../support/processes.ts";

test.each([
  { layout: "nested inside the package", strategy: "nested", nested: true },
  { layout: "beside the package, in a flat store", strategy: "hoisted", nested: false },
])("works with its dependencies $layout", async ({ strategy, nested }) => {
  const sandbox = await useSandbox();
  const { packageDir, extension } = await installPacked(sandbox, ["npm", "install", `--install-strategy=${strategy}`]);
  expect(existsSync(join(packageDir, "node_modules/tsx"))).toBe(nested);
  await holdConversation(sandbox, { parley: extension });
});

test("works behind pnpm's symbolic links", async () => {
  const sandbox = await useSandbox();
  const { packageDir, extension } = await installPacked(sandbox, [...(await pnpm()), "add"]);
  expect(lstatSync(packageDir).isSymbolicLink()).toBe(true);
  await holdConversation(sandbox, { parley: extension });
});

test("without node_modules, one message names the cause and the cure, and Pi carries on", async () => {
  const sandbox = await useSandbox();
  await run("tar", ["-xzf", await tarball(), "-C", sandbox.root]);
  const packageDir = join(sandbox.root, "package");
  const pi = await sandbox.pi({ parley: join(packageDir, "extension.ts"), script: ["Still here."] });

  const { message } = await pi.event(({ method }) => method === "notify");
  expect(message).toMatch(/tsx|fs-native-extensions|dependencies/);
  expect(message).toContain("npm install");
  expect(message).toContain(packageDir);

  // Each of these tries the broker again, which must not repeat the notice.
  for (const args of [{ action: "list" }, { action: "send", to: "anyone", message: "hello" }]) {
    expect(await pi.call(args)).toMatchObject({ isError: true, text: expect.stringContaining("npm install") });
  }
  await pi.prompt("Are you there?");
  expect((await pi.rpc("get_last_assistant_text")).text).toBe("Still here.");
  expect(await pi.quit()).toBe(0);
  expect(pi.events.filter(({ method, type }) => method === "notify" || type === "extension_error")).toHaveLength(1);
  expect(pi.stderr).toBe("");
});
