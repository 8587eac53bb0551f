import { expect, test } from "vitest";
import { ParleyTool } from "../../../conversation/tool/tool.ts";
import { parley, until, useSandbox } from "../../support/index.ts";
import { run } from "../../support/processes.ts";
import { Agent } from "../agent.ts";
import { Peer } from "../peer.ts";

test.each([
  { name: "claude", args: ["-p"] },
  { name: "codex", args: ["exec", "--skip-git-repo-check"] },
  { name: "opencode", args: ["run"] },
] as const)("a one-shot run of $name asks, gets its answer and exits", async ({ name, args }) => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const agent = await Agent.install(sandbox, name);
  await agent.command("setup", name);
  agent.model.script(parley({ action: "ask", to: "planner", message: "Which port?" }), "All done.");
  const answer = async () => {
    await until(() => peer.conversation.pending.length > 0);
    await peer.finds((row) => row.agent === name && row.wakeable === false);
    return new ParleyTool(peer.conversation).call({ action: "reply", message: "It is 8080." });
  };
  const [printed] = await Promise.all([run(name, [...args, "Begin."], { env: agent.env, cwd: agent.cwd }), answer()]);
  expect(printed).toContain("All done.");
  expect(agent.model.requests.map(({ news }) => news.includes("It is 8080."))).toEqual([false, true]);
});
