import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AppServer } from "../../../agents/codex/app-server.ts";
import { ParleyTool } from "../../../conversation/tool/tool.ts";
import { after, Gate, parley, until, useSandbox } from "../../support/index.ts";
import { endProcesses, run } from "../../support/processes.ts";
import { Agent } from "../agent.ts";
import { Peer } from "../peer.ts";

test("Claude Code's inbound setting holds mail, and /clear carries it to the new session", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const claude = await Agent.start(sandbox, "claude");
  const row = await peer.idle("claude");
  const settings = "work/.claude/settings.local.json";
  sandbox.write(settings, { crossSessionInbound: "hold" });
  await peer.finds(({ id, wakeable }) => id === row.id && wakeable === false);
  const held = await peer.tell(row, "HELD-BACK");
  expect(await claude.call({ action: "list" }, "planner")).not.toContain("HELD-BACK");
  expect(await claude.command("doctor")).toContain("crossSessionInbound");

  await peer.finds(({ id, status }) => id === row.id && status === "idle");
  const hasNewSession = async () => (await peer.list()).some(({ agent, id }) => agent === "claude" && id !== row.id);
  await claude.submit("/clear", hasNewSession);
  expect(claude.model.requests.filter(({ text }) => text.includes("HELD-BACK"))).toEqual([]);
  sandbox.write(settings, { crossSessionInbound: "accept" });
  await claude.model.read("HELD-BACK");
  await peer.reaches(held, "read");
});

test("mail that leaves no trace in the history stays held, and doctor says why", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const claude = await Agent.install(sandbox, "claude");
  await claude.command("setup", "claude");
  // Parley cannot see a setting that is given on the command line.
  await claude.open("--settings", sandbox.write("refuse.json", { crossSessionInbound: "refuse" }));
  const row = await peer.idle("claude");
  const note = await peer.tell(row, "KEPT-OUT");
  await peer.finds(({ id, wakeable }) => id === row.id && wakeable === false);
  await expect.poll(() => claude.command("doctor")).toContain("has not appeared in its history");
  expect(await claude.call({ action: "list" }, "planner")).not.toContain("KEPT-OUT");
  expect(await peer.progress(note)).toBeUndefined();
});

test("Codex runs no turn in a session that the person has left, and its ask ends in time", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const codex = await Agent.start(sandbox, "codex");
  const row = await peer.idle("codex");

  await codex.prompt(parley({ action: "ask", to: "planner", message: "Take your time." }));
  const asked = codex.model.requests.length;
  await until(() => codex.model.requests.length > asked, "the call to return");
  await peer.idle("codex");
  await new ParleyTool(peer.conversation).call({ action: "reply", message: "SLOW-ANSWER" });
  await codex.model.read("SLOW-ANSWER");
  await peer.idle("codex");

  await codex.submit("/new", async () => (await peer.list()).some(({ agent, id }) => agent && id !== row.id));
  await until(async () => (await peer.list()).every(({ id }) => id !== row.id), "the old session to leave", 30_000);
  const late = await peer.tell(row, "TOO-LATE");
  await codex.prompt();
  expect(codex.model.requests.filter(({ text }) => text.includes("TOO-LATE"))).toEqual([]);
  // Codex refuses to resume a thread while it closes it.
  const daemon = await AppServer.ofDaemon(join(sandbox.root, "home/.codex/app-server-control/app-server-control.sock"));
  await until(async () => !JSON.stringify(await daemon.request("thread/loaded/list", {})).includes(row.id));
  daemon.close();
  await codex.resume(row.id);
  await peer.reaches(late, "read");

  // A turn outlives its terminal. The reminder that is due at its end must not start another.
  await peer.finds(({ id, status }) => id === row.id && status === "idle");
  const abandoned = new Gate();
  codex.model.when("LEFT-OPEN", after(abandoned));
  await new ParleyTool(peer.conversation).call({ action: "ask", to: row.id, message: "LEFT-OPEN", blocking: false });
  await abandoned.reached();
  const requests = codex.model.requests.length;
  const terminals = () => sandbox.processes().filter(({ command }) => /^(?!tmux).*codex\S* resume /.test(command));
  expect(terminals()).not.toEqual([]);
  await endProcesses(terminals);
  abandoned.open();
  await until(async () => (await peer.list()).every(({ id }) => id !== row.id), "the abandoned session to leave");
  expect(codex.model.requests).toHaveLength(requests);
});

test("Codex is not woken by a daemon that keeps closed sessions, and gets its mail with a call", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const codex = await Agent.install(sandbox, "codex");
  await run("codex", ["app-server", "daemon", "start"], { env: codex.env });
  await codex.command("setup", "codex");
  await codex.open();
  const row = await peer.finds(({ agent }) => agent === "codex");
  expect(row.wakeable).toBe(false);
  const note = await peer.tell(row, "WITH-A-CALL");
  expect(await codex.command("doctor")).toContain("daemon restart");
  expect(codex.model.requests).toEqual([]);
  await codex.call({ action: "list" }, "WITH-A-CALL");
  await peer.reaches(note, "read");
});

test("mail leaves OpenCode in plan, and wakes no session that is off the screen", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const opencode = await Agent.install(sandbox, "opencode");
  await opencode.command("setup", "opencode");
  await opencode.open("--agent", "plan");
  await opencode.prompt();
  const row = await peer.idle("opencode");
  await peer.reaches(await peer.tell(row, "STAY-IN-PLAN"), "read");
  const exported = JSON.parse(await run("opencode", ["export", row.id], { env: opencode.env, cwd: opencode.cwd }));
  expect(exported.messages.map(({ info }) => info.agent)).toEqual(["plan", "plan", "plan", "plan"]);
  const tool = opencode.model.requests[0].body.tools.find((each) => each.function.name === "parley");
  expect(tool.function.parameters.required).toEqual(["action"]);

  // After Tab the agent is unknown, so mail waits for the next prompt.
  await peer.idle("opencode");
  opencode.terminal.press("Tab");
  await peer.finds(({ id, wakeable }) => id === row.id && wakeable === false);
  const waiting = await peer.tell(row, "AFTER-TAB");
  await opencode.prompt();
  await peer.reaches(waiting, "read");
  await peer.idle("opencode");

  await opencode.submit("/new", async () => (await peer.list()).every(({ id }) => id !== row.id));
  await peer.tell(row, "TOO-LATE");
  await opencode.prompt();
  await peer.idle("opencode");
  expect(opencode.model.requests.filter(({ text }) => text.includes("TOO-LATE"))).toEqual([]);
});

test.each([
  { name: "claude", settings: ".claude/settings.json", entry: "parley/.mcp.json" },
  { name: "codex", settings: ".codex/config.toml", entry: "parley/.mcp.json" },
  { name: "opencode", settings: ".config/opencode/opencode.json", entry: "server.js" },
] as const)("setup $name can be run twice and undone, and $name starts with parley gone", async (host) => {
  const { name } = host;
  const sandbox = await useSandbox();
  const agent = await Agent.install(sandbox, name);
  const settings = () => readFileSync(join(sandbox.root, "home", host.settings), "utf8");
  expect(await agent.command("setup")).toContain(`Run "pi-parley setup ${name}"`);
  expect(await agent.command("setup", name)).toContain(`Ran: ${name} plugin`);
  const once = settings();
  await agent.command("setup", name);
  expect(settings()).toBe(once);

  const entry = join(sandbox.runtimeDir, "agents", name, host.entry);
  sandbox.write(entry, readFileSync(entry, "utf8").replace("/dist/", "/uninstalled/"));
  if (name === "codex") await run("codex", ["plugin", "add", "parley@pi-parley"], { env: agent.env });
  await agent.open();
  await agent.prompt();
  expect(JSON.stringify(agent.model.requests[0].body.tools)).not.toContain("list-cwd");

  await agent.command("setup", name, "--remove");
  expect(settings().replaceAll(sandbox.root, "ROOT").replace("mcp__plugin_parley_parley__parley", "")).not.toMatch(
    /parley|thread_unload/,
  );
  expect(await agent.command("setup", name, "--remove")).toContain("was not set up");
});
