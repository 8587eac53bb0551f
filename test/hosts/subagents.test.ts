/** Real delegations, with pi-subagents from npm: one release of each generation, each on a host that it supports. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT, installOnce } from "../support/cache.ts";
import { after, Gate, HOST, parley, until, useSandbox } from "../support/index.ts";

const RELEASES: Record<string, string> = { "0.85.1": "0.49.0", "1.12.0": "0.88.1" };
const release = RELEASES[HOST];

const agent = (name: string, more = "") => `---
name: ${name}
description: Looks around
model: local/scripted
${more}
---
Look around.
`;

test.runIf(release)(`children of pi-subagents ${release} are private, and reach their parent`, async () => {
  const modules = await installOnce(`pi-subagents-${release}`, { dependencies: { "pi-subagents": release } });
  const sandbox = await useSandbox();
  // As `pi install` would leave them, so that the child finds parley by itself. It inherits the stable ID.
  sandbox.settings({ packages: [CHECKOUT, join(modules, "pi-subagents")] });
  sandbox.write("agent/agents/scout.md", agent("scout"));
  sandbox.write("agent/agents/aide.md", agent("aide", `extensions: ${join(CHECKOUT, "extension.ts")}`));
  sandbox.write("agent/extensions/subagent/config.json", {
    toolActivation: "eager",
    intercomBridge: { resultDelivery: true },
  });
  const env = { PI_PARLEY_STABLE_ID: "main", PI_SUBAGENTS_TEMP_ROOT: sandbox.dir("runs") };
  const [parent, bystander] = await sandbox.online(
    { name: "lead", parley: false, env },
    { name: "bystander", parley: false },
  );

  const working = new Gate();
  const child = sandbox.defaultModel;
  child.script(
    parley({ action: "list" }),
    parley({ action: "send", to: "bystander", message: "Psst." }),
    parley({ action: "ask", to: "lead", message: "Which branch?" }),
    after(working, "The harbour is clear."),
  );
  parent.model.when("> Which branch?", parley({ action: "reply", message: "Use trunk." }));
  const launched = await parent.call({ agent: "scout", task: "Survey the harbour.", async: true }, "subagent");
  expect(launched.isError, launched.text).toBe(false);
  await working.reached();

  const [, listed, refused, answered] = child.requests.map(({ news }) => news);
  expect(listed).toContain("lead");
  expect(listed).not.toContain("bystander");
  expect(refused).toContain('No session matches "bystander"');
  expect(answered).toContain("> Use trunk.");

  const { from } = (await parent.received("Which branch?")).details;
  expect(release === "0.49.0" ? from.name : from.id).toMatch(/^subagent-scout-.+-1$/);
  await parent.idle();
  expect((await parent.call({ action: "status" })).details).toMatchObject({ sessionId: "main", sessionCount: 3 });
  expect((await bystander.call({ action: "list" })).details.sessionCount).toBe(2);
  for (const to of [from.id, from.name])
    expect((await bystander.call({ action: "send", to, message: "Hello?" })).details.code).toBe("E_TARGET_NOT_FOUND");

  working.open();
  await parent.received("The harbour is clear.");
  const ours = [parent.pid, bystander.pid, sandbox.brokerPid()];
  await until(
    () => sandbox.processes().every(({ pid }) => ours.includes(pid)),
    () => `the child to exit: ${JSON.stringify(sandbox.processes())}`,
  );
  await parent.idle();
  expect((await parent.call({ action: "status" })).details.sessionCount).toBe(2);
  expect(parent.model.requests.at(-1)?.text.match(/The harbour is clear\./g)).toHaveLength(1);

  // In the foreground, the current release runs the child in its parent's process, perhaps with its parent's key.
  for (const model of [child, parent.model]) {
    const calls = ["bystander", "lead"].map((to) => parley({ action: "send", to, message: "Tide is in." }));
    model.when(({ text, news }) => text.includes("Look around.") && news.includes("Watch the tide."), calls);
  }
  await parent.call({ agent: "aide", task: "Watch the tide.", async: false }, "subagent");
  await parent.received("> Tide is in.");
  await parent.idle();
  expect((await parent.call({ action: "status" })).details).toMatchObject({ sessionId: "main", connected: true });
  expect(bystander.mail()).toEqual([]);
});
