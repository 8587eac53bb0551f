import { expect, test } from "vitest";
import { after, Gate, until, useSandbox } from "./index.ts";
import { setWindow } from "./window.ts";

test("the scripted model records how each request ended, and /tree leaves a prompt behind", async () => {
  const sandbox = await useSandbox();
  const enforce = setWindow(sandbox, 32_000);
  const gate = new Gate();
  const pi = await sandbox.pi({ parley: false, script: ["ok", { error: "slow down", status: 429 }, after(gate)] });
  enforce(pi);
  await pi.prompt("first");
  expect(pi.entries().at(-1)?.message.usage.input).toBe(pi.model.requests[0]?.tokens);
  await pi.prompt("second");
  expect(pi.entries().at(-1)?.message.errorMessage).toContain("429");
  await pi.begin("third");
  await gate.reached();
  await pi.abort();
  await until(() => pi.model.requests[2]?.outcome === "abandoned");
  await pi.tree();
  await pi.prompt("fourth");
  expect((await pi.model.read("fourth")).text).not.toContain("third");
  await pi.prompt("word ".repeat(30_000));
  expect(pi.model.requests.slice(0, 5).map(({ outcome }) => outcome)).toEqual([
    "answered",
    "failed",
    "abandoned",
    "answered",
    "overflowed",
  ]);
});
