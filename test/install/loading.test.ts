/** Which code the entry point loads: the bundle in an installed package, and the sources anywhere else. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useSandbox } from "../support/index.ts";
import { installPacked } from "../support/package.ts";
import type { Pi } from "../support/rpc.ts";

/** Changes the description of `/alias` in a file, as an update would. */
function mark(file: string, text: string): void {
  const source = readFileSync(file, "utf8");
  const marked = source.replace(/(registerCommand\("alias", \{\s*description: )"[^"]*"/, `$1"${text}"`);
  expect(marked).not.toBe(source);
  writeFileSync(file, marked);
}

async function markOf(pi: Pi): Promise<string> {
  return (await pi.rpc("get_commands")).commands.find(({ name }) => name === "alias").description;
}

test("an installed package runs its bundle, a checkout its sources, and /reload finds a change in either", async () => {
  const sandbox = await useSandbox();
  const { packageDir, extension } = await installPacked(sandbox);
  const [bundle, source] = [join(packageDir, "dist/extension.cjs"), join(packageDir, "extension/surface.ts")];
  mark(bundle, "bundle");
  mark(source, "source");
  const pi = await sandbox.pi({ parley: extension });
  expect(await markOf(pi)).toBe("bundle");

  mark(bundle, "updated bundle");
  await pi.reload();
  expect(await markOf(pi)).toBe("updated bundle");
  expect((await pi.call({ action: "list" })).isError).toBe(false);

  const checkoutMark = sandbox.write(join(packageDir, ".gitignore"), "dist/\n");
  await pi.reload();
  expect(await markOf(pi)).toBe("source");

  rmSync(checkoutMark);
  rmSync(join(packageDir, "dist"), { recursive: true });
  mark(source, "edited source");
  await pi.reload();
  expect(await markOf(pi)).toBe("edited source");
  expect((await pi.call({ action: "list" })).isError).toBe(false);
});

test("sessions that follow one another in a process share nothing", async () => {
  const sandbox = await useSandbox();
  const { extension } = await installPacked(sandbox);
  const [first, peer] = await sandbox.online({ parley: extension, name: "first" }, { parley: extension, name: "peer" });
  const { details } = await peer.call({ action: "send", to: "first", message: "For the first session." });
  await first.model.read("For the first session.");
  await first.idle();

  await first.newSession();
  expect((await first.call({ action: "read", messageId: details.messageId })).isError).toBe(true);
  await first.call({ action: "rename", name: "second" });
  await peer.call({ action: "send", to: "second", message: "For the second session." });
  expect((await first.model.read("For the second session.")).text).not.toContain("For the first session.");
});
