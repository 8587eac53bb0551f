import { type ExtensionAPI, SessionManager } from "@mariozechner/pi-coding-agent";
import { expect, test } from "vitest";
import { registerParleyExtension } from "../../extension.ts";
import { parley, until } from "../support/index.ts";
import { type Actor, type ActorOptions, childEnv, Stage } from "./stage.ts";

const TOOL = "contact_supervisor";
const INTERVIEW = { questions: [{ id: "db", type: "single", question: "Which?", options: ["SQLite", "Postgres"] }] };
const hasTool = ({ session }: Actor) => session.getActiveToolNames().includes(TOOL);

async function selfOf(actor: Actor) {
  const { sessionId } = (await actor.call({ action: "status" })).details;
  const sessions = await actor.join("self").channel.listSessions();
  return sessions.find(({ id }) => id === sessionId);
}

/** As the current pi-subagents makes a child: it answers the identity event, and links the session's file. */
function inProcessChild(stage: Stage, route: string, parent?: Actor): ActorOptions {
  const sessionManager = SessionManager.create(stage.sandbox.dir("work"), stage.sandbox.dir("sessions"));
  sessionManager.newSession({ parentSession: parent?.session.sessionFile });
  const answer = (pi: ExtensionAPI) =>
    void pi.events.on("intercom:session-identity", (request) => (request as { claim(id: string): void }).claim(route));
  return { sessionManager, extensions: [registerParleyExtension, answer] };
}

async function leadAndChild(env: NodeJS.ProcessEnv = {}) {
  const stage = await Stage.create();
  const [lead] = await stage.online("lead");
  const [child] = await stage.online({ name: "child", env: { ...childEnv("lead", lead.piId), ...env } });
  return { stage, lead, child };
}

test("contact_supervisor needs all four variables, no native channel, and no tool of that name", async () => {
  const stage = await Stage.create();
  const env = childEnv("lead");
  const [main, child, native] = await stage.online(
    "main",
    { env },
    { env: { ...env, PI_SUBAGENT_SUPERVISOR_CHANNEL_DIR: "/channel" } },
  );
  expect([main, child, native].map(hasTool)).toEqual([false, true, false]);
  expect(await selfOf(native)).toMatchObject({ isSubagent: true, supervisorName: "lead" });
  for (const blank of ["ORCHESTRATOR_TARGET", "RUN_ID", "CHILD_AGENT", "CHILD_INDEX"]) {
    const [ordinary] = await stage.online({ env: { ...env, [`PI_SUBAGENT_${blank}`]: " " } });
    expect([hasTool(ordinary), (await selfOf(ordinary))?.isSubagent], blank).toEqual([false, undefined]);
  }
  const theirs = (pi: ExtensionAPI) =>
    pi.registerTool({ name: TOOL, label: "", description: "theirs", parameters: { type: "object" } } as never);
  const other = await stage.start({ env, extensions: [registerParleyExtension, theirs] });
  expect(other.session.getToolDefinition(TOOL)?.description).toBe("theirs");
});

test("a decision blocks until the reply, and an update does not; both say which child it is", async () => {
  const { lead, child } = await leadAndChild();
  lead.model.when("> Tabs or spaces?", parley({ action: "reply", message: "Spaces." }));
  const decided = await child.call({ reason: "need_decision", message: "Tabs or spaces?" }, TOOL);
  expect(decided).toMatchObject({ isError: false, text: expect.stringContaining("> Spaces.") });
  const updated = await child.call({ reason: "progress_update", message: "Half done." }, TOOL);
  expect(updated.details).toMatchObject({ delivery: "delivered" });
  await lead.received("Half done.");
  const who = "Subagent worker (run run-7, child 0, target subagent-worker-run-7-1)";
  expect(lead.mail.map(({ message }) => [message.kind, message.content.text])).toEqual([
    ["ask", `${who} needs a decision:\nTabs or spaces?`],
    ["note", `${who} reports progress:\nHalf done.`],
  ]);
  const { details } = await child.call({ action: "status" });
  expect([details.outstandingAsks, child.mail]).toEqual([[], []]);
});

test("an interview's reply comes back checked, as plain words, or with its fault in the text", async () => {
  const { lead, child } = await leadAndChild();
  const interview = (message: string) => {
    lead.model.when('"Which?"', parley({ action: "reply", message }));
    return child.call({ reason: "interview_request", interview: INTERVIEW }, TOOL);
  };
  const responses = [{ id: "db", value: "SQLite" }];
  expect(await interview(JSON.stringify({ responses }))).toMatchObject({
    isError: false,
    details: { structuredReply: { responses } },
  });
  const plain = await interview("Whichever.");
  expect([plain.isError, plain.details.structuredReply]).toEqual([false, undefined]);
  const wrong = await interview('{"responses":[{"id":"db","value":"Oracle"}]}');
  expect(wrong.isError).toBe(true);
  expect(wrong.details.structuredReplyParseError).toContain('"SQLite", "Postgres"');
  expect(wrong.text).toContain(wrong.details.structuredReplyParseError);
  expect(wrong.text).toContain("Oracle");
});

test("a call that cannot be sent says why, and the supervisor hears nothing", async () => {
  const { lead, child } = await leadAndChild();
  const faults: [object, string][] = [
    [{ reason: "need_decision", message: " " }, "needs its text in message"],
    [{ reason: "progress_update" }, "needs its text in message"],
    [{ reason: "interview_request", message: "Some questions." }, "at least one question"],
    [{ reason: "need_decision", message: "Which?", interview: INTERVIEW }, "needs the reason interview_request"],
  ];
  for (const [args, words] of faults)
    expect(await child.call(args, TOOL)).toMatchObject({ isError: true, text: expect.stringContaining(words) });
  await lead.call({ action: "list" });
  expect(lead.mail).toEqual([]);
});

test("a wait ends at PI_PARLEY_ASK_TIMEOUT_MS; with the supervisor offline, only an update is queued", async () => {
  const { lead, child } = await leadAndChild({ PI_PARLEY_ASK_TIMEOUT_MS: "200" });
  const waited = await child.call({ reason: "need_decision", message: "Anyone?" }, TOOL);
  expect(waited).toMatchObject({ isError: true, details: { waitEnd: "timeout" } });
  await lead.quit();
  for (const args of [{ reason: "need_decision" }, { reason: "interview_request", interview: INTERVIEW }])
    expect((await child.call({ message: "Now?", ...args }, TOOL)).details.code).toBe("E_TARGET_DISCONNECTED");
  expect((await child.call({ reason: "progress_update", message: "Done." }, TOOL)).details.delivery).toBe("queued");
});

test("the supervisor is told once that its child advertised, and the child's Pi name stays", async () => {
  const { stage, lead, child } = await leadAndChild();
  expect((await child.call({ action: "advertise", name: "lead" })).details.code).toBe("E_NAME_TAKEN");
  const { details } = await child.call({ action: "advertise", name: "helper" });
  expect(details.selfProfile).toMatchObject({ name: "child", parleyName: "helper" });
  const profiled = await child.call({ action: "list", profile: { name: "other" } });
  expect(profiled.details.selfProfile).toMatchObject({ name: "child", parleyName: "helper" });
  await lead.received("advertised itself");

  await stage.sandbox.killBroker();
  expect((await child.call({ action: "advertise", name: "again" })).isError).toBe(false);
  await child.call({ reason: "progress_update", message: "Last." }, TOOL);
  await lead.received("Last.");
  expect(lead.texts).toEqual([expect.stringContaining('as "helper"'), expect.stringContaining("Last.")]);
});

test("a session exports its ID while it lives, which a child with no other ID for it uses", async () => {
  const stage = await Stage.create();
  const env = { PI_PARLEY_STABLE_ID: "main", PI_PARLEY_SESSION_ID: "outer" };
  await stage.online("lead");
  const [lead] = await stage.online({ name: "lead", env, keepEnv: true });
  expect(process.env.PI_PARLEY_SESSION_ID).toBe("main");
  const [child] = await stage.online({ env: childEnv("lead") });
  expect(await selfOf(child)).toMatchObject({ id: child.piId, supervisorSessionId: "main" });
  await child.call({ reason: "progress_update", message: "Hello." }, TOOL);
  await lead.received("Hello.");
  await lead.quit();
  expect(process.env.PI_PARLEY_SESSION_ID).toBe("outer");
});

test("children that share a process get their routes and their own parents, and leave the environment alone", async () => {
  const stage = await Stage.create();
  const [lead] = await stage.online({ env: { PI_PARLEY_STABLE_ID: "main" }, keepEnv: true });
  const [foreground] = await stage.online({ ...inProcessChild(stage, "subagent-a-1", lead), keepEnv: true });
  expect(await selfOf(foreground)).toMatchObject({ id: "subagent-a-1", supervisorSessionId: lead.piId });
  expect([process.env.PI_PARLEY_SESSION_ID, hasTool(foreground)]).toEqual(["main", false]);
  const [unlinked] = await stage.online(inProcessChild(stage, "subagent-b-1"));
  expect(await selfOf(unlinked)).toMatchObject({ isSubagent: true, supervisorSessionId: "main" });

  const env = { PI_SUBAGENT_RUNNER_PID: String(process.pid), PI_SUBAGENT_PARENT_SESSION: lead.piId };
  const [middle, unbridged] = await stage.online({ ...inProcessChild(stage, "subagent-c-1", lead), env }, { env });
  const [nested] = await stage.online({ ...inProcessChild(stage, "subagent-d-1", middle), env });
  expect(await selfOf(middle)).toMatchObject({ id: "subagent-c-1", supervisorSessionId: lead.piId });
  expect(await selfOf(unbridged)).toMatchObject({ id: unbridged.piId, supervisorSessionId: lead.piId });
  expect(await selfOf(nested)).toMatchObject({ id: "subagent-d-1", supervisorSessionId: middle.piId });
  await nested.call({ action: "send", to: "subagent-c-1", message: "Up one." });
  await middle.received("Up one.");
});

test("a session that a child or a holder of the stable ID starts is ordinary, but does not take that ID", async () => {
  const stage = await Stage.create();
  const [lead] = await stage.online({ config: { stableId: "main" } });
  const inherited = [
    { PI_SUBAGENT_CHILD: "1", PI_SUBAGENT_RUNNER_PID: "1", PI_SUBAGENT_PARENT_SESSION: lead.piId },
    { PI_PARLEY_SESSION_ID: "main" },
  ];
  for (const env of inherited) {
    const [other] = await stage.online({ config: { stableId: "main" }, env });
    const self = await selfOf(other);
    expect([self?.id, self?.isSubagent]).toEqual([other.piId, undefined]);
  }
  await until(async () => (await lead.call({ action: "status" })).details.connected);
});
