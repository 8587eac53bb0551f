import { SessionManager } from "@mariozechner/pi-coding-agent";
import { expect, test } from "vitest";
import { after, Gate, until } from "../support/index.ts";
import { type Actor, Stage } from "./stage.ts";

/** Emits a result, as pi-subagents does, and resolves with the receipt. */
function result(actor: Actor, fields: object, spelling = "intercom") {
  const receipts = actor.record(`subagent:result-${spelling}-delivery`);
  actor.bus.emit(`subagent:result-${spelling}`, { to: "lead", message: "Done.", requestId: "r1", ...fields });
  return until(() => receipts[0], "a receipt");
}

test("a result for this session is acknowledged with no broker, and wakes it whatever inboundTrigger says", async () => {
  const config = { inboundTrigger: "never", brokerCommand: "/no/such/program" };
  const lead = await (await Stage.create()).start({ name: "lead", config, confirm: () => true });
  expect(await result(lead, {})).toEqual({ requestId: "r1", delivered: true });
  expect((await lead.model.saw("> Done.")).news).toContain('from the subagent relay "subagent-result"');
  lead.bus.emit("subagent:control-intercom", { to: "lead", message: "Stuck." });
  expect((await lead.model.saw("> Stuck.")).news).toContain('"subagent-control"');
});

test("this session is known by its IDs, aliases and names, even one that another session now has", async () => {
  const stage = await Stage.create();
  const [lead, namesake] = await stage.online({ name: "lead", config: { stableId: "main" } }, "other");
  await lead.call({ action: "rename", name: "chief" });
  await namesake.call({ action: "rename", name: "lead" });
  const targets = [lead.piId, "MAIN", "session-main", `subagent-chat-${lead.piId.slice(0, 18)}`, " Chief ", "lead"];
  for (const to of targets) await result(lead, { to, message: to, requestId: to }, "parley");
  await expect.poll(() => lead.texts).toEqual(targets);
  expect(namesake.mail).toEqual([]);
});

test("nothing is shown twice: not under both spellings, on a retry, after a reload, or beside the native alert", async () => {
  const [lead] = await (await Stage.create()).online({ name: "lead", confirm: () => true });
  for (const spelling of ["intercom", "parley"]) await result(lead, { runId: "run" }, spelling);
  await lead.received("Done.");
  await lead.idle();
  await lead.session.reload();
  const receipts = lead.record("subagent:result-intercom-delivery");
  await result(lead, { runId: "run", requestId: "retry" });
  await result(lead, { runId: "another run", requestId: "r2" });

  const alert = (message: string, source: string, ...events: string[]) => {
    const payload = { event: { type: "needs_attention", ts: 1 }, source };
    for (const event of events) lead.bus.emit(`subagent:control-${event}`, { ...payload, to: "lead", message });
  };
  alert("Shown natively.", "async", "event", "intercom");
  alert("Only relayed.", "async", "intercom", "parley");
  alert("From the foreground.", "foreground", "event", "intercom");
  await lead.received("From the foreground.");
  expect(lead.texts).toEqual(["Done.", "Done.", "Only relayed.", "From the foreground."]);
  expect(receipts.map(({ requestId }) => requestId)).toEqual(["retry", "r2"]);
});

test("a result that was acknowledged and not yet shown is there when the session resumes", async () => {
  const stage = await Stage.create();
  const [lead] = await stage.online("lead");
  const busy = new Gate();
  lead.model.script(after(busy));
  void lead.session.prompt("Think.");
  await busy.reached();
  expect(await result(lead, {})).toMatchObject({ delivered: true });
  await lead.quit();
  expect(lead.mail).toEqual([]);
  const sessionManager = SessionManager.open(lead.session.sessionFile as string);
  const [resumed] = await stage.online({ sessionManager });
  expect(resumed.texts).toEqual(["Done."]);
});

test("for another session it is an ordinary send, with a receipt that tells the truth", async () => {
  const [lead, worker] = await (await Stage.create()).online("lead", "worker");
  const receipts = lead.record("subagent:result-intercom-delivery");
  for (const junk of [{ to: 1, message: "x" }, { to: "worker" }, null])
    lead.bus.emit("subagent:result-intercom", junk && { requestId: "junk", ...junk });
  lead.bus.emit("subagent:result-intercom", { to: "worker", message: "No receipt wanted." });
  lead.bus.emit("subagent:control-parley", { to: "worker", message: "An alert." });
  expect(await result(lead, { to: "worker" })).toEqual({ requestId: "r1", delivered: true });
  await result(lead, { to: "worker" }, "parley");
  const missing = await result(lead, { to: "nobody", requestId: "r2" });
  expect(missing).toMatchObject({ delivered: false, error: expect.stringContaining('No session matches "nobody"') });
  await worker.received("Done.");
  expect(worker.texts).toEqual(["No receipt wanted.", "An alert.", "Done."]);
  expect(worker.mail[2]).toMatchObject({ from: { name: "lead" }, message: { provenance: { type: "relay" } } });
  expect(receipts).toHaveLength(2);
});

test("when the broker is frozen the receipt still comes, as a failure, and the message is withdrawn", async () => {
  const stage = await Stage.create();
  const [lead, worker] = await stage.online("lead", "worker");
  const broker = stage.sandbox.brokerPid() as number;
  process.kill(broker, "SIGSTOP");
  const receipt = await result(lead, { to: "worker" }).finally(() => process.kill(broker, "SIGCONT"));
  expect(receipt).toMatchObject({ delivered: false, error: expect.stringContaining("in time") });
  await until(() => worker.mail.some(({ message }) => message.kind === "withdrawal"));
  await lead.quit();
  expect(await result(lead, { requestId: "late" })).toMatchObject({ delivered: false });
});

test("parley waits while another extension is waking the session, and reserves its own wake", async () => {
  const [lead] = await (await Stage.create()).online("lead");
  const reservations = Reflect.get(globalThis, Symbol.for("pi.idle-wake.v1"));
  let theirs: number | undefined = Date.now();
  let looks = 0;
  const written: unknown[] = [];
  reservations.set(lead.session.sessionManager, {
    sessionId: lead.piId,
    get sentAt() {
      looks++;
      return theirs;
    },
    set sentAt(value) {
      written.push(value);
    },
  });
  await result(lead, {});
  await until(() => looks >= 3);
  expect(lead.model.requests).toEqual([]);
  theirs = undefined;
  await lead.received("Done.");
  expect(written).toEqual([expect.any(Number), undefined]);
});
