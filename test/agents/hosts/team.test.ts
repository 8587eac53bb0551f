import { expect, test } from "vitest";
import { after, Gate, parley, useSandbox } from "../../support/index.ts";
import { Agent } from "../agent.ts";
import { Peer } from "../peer.ts";

test("Pi, Claude Code, Codex and OpenCode answer a group ask, ask Pi, and lose nothing when killed", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "observer");
  const [lead, pi] = await sandbox.online("lead", "helper");
  const agents = await Promise.all(
    (["claude", "codex", "opencode"] as const).map((name) => Agent.start(sandbox, name)),
  );
  const rows = await Promise.all(agents.map(({ name }) => peer.idle(name)));

  for (const { model, name } of [...agents, { model: pi.model, name: "pi" }])
    model.when("Who is there?", parley({ action: "reply", message: `HERE-${name}` }));
  const targets = ["helper", ...rows.map(({ name }) => name)];
  const answers = await lead.call({ action: "ask", targets, message: "Who is there?" });
  for (const name of ["pi", "claude", "codex", "opencode"]) expect(answers.text).toContain(`HERE-${name}`);

  for (const agent of agents) {
    await peer.idle(agent.name);
    lead.model.when(`PORT-FOR-${agent.name}`, parley({ action: "reply", message: `${agent.name} gets 8080` }));
    await agent.call({ action: "ask", to: "lead", message: `PORT-FOR-${agent.name}?` }, `${agent.name} gets 8080`);
  }

  // One message is in a request that is never answered, one is queued behind it, and one comes after the kill.
  const members = [
    ...agents.map((agent, index) => ({
      row: rows[index],
      model: agent.model,
      kill: async () => agent.kill(rows[index].pid),
      restart: () => agent.resume(rows[index].id).then(() => agent.model),
    })),
    {
      row: await peer.sees("helper"),
      model: pi.model,
      kill: () => pi.kill(),
      restart: async () => (await sandbox.pi({ session: pi.sessionFile })).model,
    },
  ];
  for (const { row, model, kill, restart } of members) {
    await peer.finds(({ id, status }) => id === row.id && status === "idle");
    const never = new Gate();
    model.when("IN-FLIGHT", after(never));
    const ids = [await peer.tell(row, "IN-FLIGHT")];
    await never.reached();
    ids.push(await peer.tell(row, "QUEUED"));
    await kill();
    ids.push(await peer.tell(row, "AFTERWARDS"));
    const resumed = await restart();
    for (const id of ids) await peer.reaches(id, "read");
    const { text } = await resumed.read("AFTERWARDS");
    expect([row.name, text.match(/IN-FLIGHT|QUEUED|AFTERWARDS/g)]).toEqual([
      row.name,
      ["IN-FLIGHT", "QUEUED", "AFTERWARDS"],
    ]);
  }
});
