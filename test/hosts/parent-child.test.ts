/** A parent and a child of the real pi-subagents, each asking the other at the worst moment. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT, installOnce } from "../support/cache.ts";
import { Caller } from "../support/client.ts";
import { after, Gate, HOST, parley, until, useSandbox } from "../support/index.ts";
import type { ModelRequest, Step } from "../support/model.ts";

const RELEASE = "0.88.1";
const runs = test.runIf(HOST === "1.12.0");
const ASK_LEAD = parley({ action: "ask", to: "lead", message: "Which branch?" });

async function family(...childSteps: Step[]) {
  const modules = await installOnce(`pi-subagents-${RELEASE}`, { dependencies: { "pi-subagents": RELEASE } });
  const sandbox = await useSandbox();
  sandbox.settings({ packages: [CHECKOUT, join(modules, "pi-subagents")] });
  const header = `name: aide\ndescription: Looks around\nmodel: local/scripted\nextensions: ${join(CHECKOUT, "extension.ts")}`;
  sandbox.write("agent/agents/aide.md", `---\n${header}\n---\nLook around.\n`);
  sandbox.write("agent/extensions/subagent/config.json", { toolActivation: "eager" });
  const env = { PI_SUBAGENTS_TEMP_ROOT: sandbox.dir("runs") };
  const [parent] = await sandbox.online({ name: "lead", parley: false, env });
  // A foreground child runs in its parent's process, perhaps with its parent's key.
  const heard: string[] = [];
  for (const model of [sandbox.defaultModel, parent.model]) {
    for (const _step of [...childSteps, "last"]) {
      model.when(
        ({ text }: ModelRequest) => text.includes("Look around."),
        ({ news }) => childSteps[heard.push(news) - 1] ?? "Finished.",
      );
    }
  }
  const launch = (async: boolean) => parent.call({ agent: "aide", task: "Survey the harbour.", async }, "subagent");
  return { sandbox, parent, heard, launch };
}

runs("a foreground child that asks its parent is told at once what to use", async () => {
  const { heard, launch } = await family(ASK_LEAD);
  expect((await launch(false)).isError).toBe(false);
  expect(heard[1]).toMatch(/"lead" has not answered.*use contact_supervisor/);
});

runs("so is a background child, while its parent waits for it", async () => {
  const gate = new Gate();
  const { parent, heard, launch } = await family(after(gate, ASK_LEAD));
  await launch(true);
  const waiting = parent.call({}, "bg_wait");
  await parent.event(({ type, toolName }) => type === "tool_execution_start" && toolName === "bg_wait");
  gate.open();
  await waiting;
  expect(heard[1]).toMatch(/"lead" has not answered.*use contact_supervisor/);
});

runs("a parent's wait gives way to its child's request, and it is not reminded while that child works", async () => {
  const gate = new Gate();
  const request = { tool: "contact_supervisor", args: { reason: "need_decision", message: "Which branch?" } };
  const { sandbox, parent, launch } = await family(after(gate, request));
  await launch(true);
  await gate.reached();
  const peer = await Caller.join(sandbox, "peer");
  await peer.send("lead", "Is the survey done?", { kind: "ask" });
  await until(() => peer.conversation.asks.open[0]?.waitingFor === "subagent");
  expect(parent.model.requests.at(-1)?.text).not.toContain("has no answer");

  const to = /^- "[^"]*" (\S+) \| subagent/m.exec((await parent.call({ action: "list" })).text)?.[1];
  const waiting = parent.call({ action: "wait", to });
  await peer.sees("lead", { status: "tool:parley" });
  gate.open();
  expect((await waiting).text).toContain("a request from your subagent");
  expect((await parent.call({ action: "ask", to, message: "What is it?" })).text).toContain(
    "deal with its request first",
  );
});
