import { expect, test } from "vitest";
import { useSandbox } from "../support/index.ts";

test("outside a terminal, the commands do what they can and say what they cannot", async () => {
  const sandbox = await useSandbox();
  const pi = await sandbox.pi("planner");
  const said = async (command: string) => {
    const from = pi.events.length;
    await pi.prompt(command);
    return (await pi.event(({ method }) => method === "notify", from)).message;
  };
  expect(await said("/parley")).toContain("need Pi's interactive terminal");
  expect(await said("/parley builder")).toContain("need Pi's interactive terminal");
  expect(await said("/alias")).toContain("/alias <name>");
  expect(await said("/alias  lead ")).toContain('now named "lead"');
  expect((await pi.state()).sessionName).toBe("lead");
  expect(await said("/parley Doctor ")).toMatch(/^ok +lock: /m);
  expect(pi.model.requests).toEqual([]);
});

test("in print mode, /parley doctor reports on standard error", async () => {
  const { code, stdout, stderr } = await (await useSandbox()).print("/parley doctor");
  expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
  expect(stderr).toMatch(/^ok +install: /m);
});
