import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../support/cache.ts";
import { HOST, useSandbox } from "../support/index.ts";
import { installPacked } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Pi } from "../support/rpc.ts";

const WRAPPER = `
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { type ParleyExtensionOptions, registerParleyExtension } from "pi-parley/extension";

const options: ParleyExtensionOptions = { resolvePresenceName: (name, { kind }) => [kind, name ?? "new"].join(":") };
export default (pi: ExtensionAPI): void => registerParleyExtension(pi, options);
`;

const notified = (pi: Pi, text: string) => pi.event(({ message }) => message === text, 0, text);

test(`a wrapper and the example build on the packed package, beside a second copy, under Pi ${HOST}`, async () => {
  const sandbox = await useSandbox();
  const { project } = await installPacked(sandbox);
  const wrapper = sandbox.write(join(project, "wrapper.ts"), WRAPPER);
  const example = join(project, "on-call.ts");
  copyFileSync(join(CHECKOUT, "examples/on-call.ts"), example);

  // The optional peers are not installed, so their types come from the checkout.
  const modules = join(CHECKOUT, "node_modules");
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
    target: "ES2023",
    module: "NodeNext",
    types: ["node"],
    typeRoots: [join(modules, "@types")],
    paths: {
      "@mariozechner/*": [join(modules, "@mariozechner/*/dist/index.d.ts")],
      "@sinclair/typebox": [join(modules, "@sinclair/typebox/build/esm/index.d.mts")],
    },
  };
  sandbox.write(join(project, "tsconfig.json"), {
    compilerOptions,
    files: [example, wrapper],
  });
  expect(await run(join(modules, ".bin/tsc"), ["-p", project]).catch((error) => error.stdout || error)).toBe("");

  const ambient = join(CHECKOUT, "extension.ts");
  const [first, last] = await sandbox.online(
    { name: "first", extensions: [example, wrapper], parley: ambient },
    { name: "last", extensions: [ambient, wrapper, example], parley: false },
  );
  const names = async (pi: Pi) => (await pi.call({ action: "list" })).text.match(/session:\w+/g)?.sort();
  expect(await names(first)).toEqual(["session:first", "session:last"]);

  await last.begin("/on-call");
  await notified(first, `On call: ${last.sessionId}`);
  await first.begin("/page The build is red.");
  await notified(first, "Paged.");
  expect((await last.model.saw("> The build is red.")).news).toContain('the extension "On call" in "session:first"');
  await last.idle();

  await last.reload();
  await last.rpc("set_session_name", { name: "renamed" });
  await first.newSession();
  await expect.poll(() => names(first)).toEqual(["session:new", "session:renamed"]);
  await first.begin("/page Still red.");
  await last.received("Still red.");
  expect(last.mail()).toHaveLength(2);
  expect(await Promise.all([first.quit(), last.quit()])).toEqual([0, 0]);
  for (const pi of [first, last])
    expect([pi.stderr, pi.events.filter(({ type }) => type === "extension_error")]).toEqual(["", []]);
});

test(`two wrappers that disagree stop Pi ${HOST} from starting`, async () => {
  const sandbox = await useSandbox();
  const source = WRAPPER.replace('"pi-parley/extension"', JSON.stringify(join(CHECKOUT, "extension.ts")));
  const extensions = ["one.ts", "two.ts"].map((file) => sandbox.write(file, source));
  const { code, stderr } = await sandbox.print("Hello.", { extensions, parley: false });
  expect([code, stderr]).toEqual([1, expect.stringContaining("a different resolvePresenceName")]);
  expect(sandbox.brokerPid()).toBeUndefined();
});
