import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { hostIsAtLeast } from "../support/hosts.ts";
import { after, Gate, hold, until, useSandbox } from "../support/index.ts";
import { piAndPeer } from "../support/pair.ts";

const REPORTS_FAILED_COMPACTIONS = hostIsAtLeast("0.84.3");

test("a name comes from a profile, rename, /alias or the host, in that order of strength", async () => {
  const { pi, peer } = await piAndPeer({ name: undefined });
  const alias = `session-${pi.sessionId.slice(0, 18)}`;
  await peer.sees(alias, { runtimeFallbackAlias: true });
  expect((await pi.state()).sessionName).toBeUndefined();

  const profile = async (fields: object) => pi.call({ action: "send", to: "peer", message: "hi", profile: fields });
  expect((await profile({ name: "scout", description: "too short" })).text).toMatch(
    /Delivered.*Sent as "scout"[\s\S]*focus was not set.*5 to 9 words/,
  );
  await pi.reload();
  const description = "reading the parser for edge cases";
  expect((await profile({ name: "mapper", description })).details.selfProfile).toEqual({
    name: "mapper",
    parleyName: "mapper",
    description,
    descriptionPublished: true,
  });

  await pi.call({ action: "rename", name: "mapper" });
  expect((await profile({ name: "other" })).text).toContain('cannot replace "mapper"');
  await pi.prompt("/alias  from alias ");
  await peer.sees("from alias", { description, runtimeFallbackAlias: undefined });
  expect((await pi.state()).sessionName).toBe("from alias");
  await pi.rpc("set_session_name", { name: "from\u200b host" });
  await peer.sees("from host");
  expect(peer.mail.map(({ from }) => from.name)).toEqual(["scout", "mapper", "mapper"]);
});

test("presence follows the run, with the model, the context use and the configured suffix", async () => {
  const { pi, peer } = await piAndPeer({ config: { status: "on call" } });
  await peer.sees("pi", { status: "idle · on call", model: "scripted", cwd: pi.cwd, pid: pi.pid });
  const [thinking, tool, compacting] = [new Gate(), new Gate(), new Gate()];
  pi.model.script(after(thinking, hold(tool)), { text: "done", tokens: 42_000 });
  await pi.begin("Work.");
  await peer.sees("pi", { status: "thinking · on call" });
  thinking.open();
  await peer.sees("pi", { status: "tool:hold · on call" });
  tool.open();
  await peer.sees("pi", { status: "idle · on call", contextPct: 42, contextWindow: 100_000 });
  await pi.idle();

  pi.model.compaction = after(compacting, { error: "no summary today" });
  const failing = pi.compact();
  await compacting.reached();
  await peer.sees("pi", { status: `${REPORTS_FAILED_COMPACTIONS ? "compacting" : "idle"} · on call` });
  compacting.open();
  await expect(failing).rejects.toThrow();
  await peer.sees("pi", { status: "idle · on call" });
  expect(peer.mail).toEqual([]);
});

test("a compaction is told at the next contact, in both directions, and wakes nobody", async () => {
  const { pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  const send = () => pi.call({ action: "send", to: "peer", message: "hi" });
  await send();
  await peer.send("pi", "first");
  await pi.received("first");
  await pi.compact();
  await until(() => pi.entries().some(({ customType }) => customType === "parley_compaction_recorded"));
  await pi.reload();
  await peer.client.request("compacted", { eventId: "e" });
  expect(peer.mail).toHaveLength(1);

  expect(await send()).toMatchObject({
    text: expect.stringContaining('"peer" has compacted'),
    details: { peerCompaction: { generation: 1 } },
  });
  expect(peer.mail.at(-1)?.peerCompaction).toMatchObject({ peerName: "pi", generation: 1 });
  expect((await send()).text).not.toContain("compacted");
  await peer.client.request("compacted", { eventId: "f" });
  await peer.send("pi", "second");
  expect((await pi.received("second")).content).toContain('"peer" has compacted');
});

test("of two processes with one stable ID, the older stops and tells its user", async () => {
  const { sandbox, pi, peer } = await piAndPeer({ config: { stableId: "desk" } });
  await peer.sees("pi", { id: "desk" });
  const newer = await sandbox.pi("newer");
  expect((await pi.event(({ method }) => method === "notify")).message).toContain('has the parley ID "desk"');
  expect(await pi.call({ action: "list" })).toMatchObject({ isError: true, details: { code: "E_REPLACED" } });
  await peer.send("desk", "who gets this?");
  await newer.model.saw("who gets this?");
  expect(pi.mail()).toEqual([]);
});

test("a broken config is reported, and then mail starts no turn", async () => {
  const { pi, peer } = await piAndPeer({ config: '{"inboundTrigger": "always",}' });
  expect((await pi.event(({ method }) => method === "notify")).message).toMatch(/config\.json.*not valid JSON/);
  await peer.send("pi", "quietly");
  await pi.received("quietly");
  expect(pi.model.requests).toEqual([]);
});

test("a scope keeps a session apart, and enabled: false keeps parley out altogether", async () => {
  const sandbox = await useSandbox();
  const [outsider, insider] = [
    await Caller.join(sandbox, "outsider"),
    await Caller.join(sandbox, "insider", { env: { PI_PARLEY_SCOPE_ID: "team" } }),
  ];
  await sandbox.pi({ name: "scoped", env: { PI_PARLEY_SCOPE_ID: " team " } });
  await insider.sees("scoped");

  sandbox.config({ enabled: false });
  const off = await sandbox.pi("off");
  await off.prompt("Hello.");
  expect(JSON.stringify(off.model.requests[0]?.body.tools)).not.toContain("parley");
  expect(await outsider.list()).toMatchObject([{ name: "outsider" }]);
});

test.runIf(hostIsAtLeast("0.84.4"))(
  "a session that is parked on another extension's dialog needs the person",
  async () => {
    const sandbox = await useSandbox();
    const asks =
      'export default (pi) => pi.registerCommand("deploy", { handler: (_, ctx) => ctx.ui.confirm("Deploy?", "") });';
    const [pi, other] = await sandbox.online({ name: "pi", extensions: [sandbox.write("deploy.ts", asks)] }, "other");
    const peer = await Caller.join(sandbox, "peer");
    const parked = async () => (await peer.client.request("attention", {})).dialogs.map(({ session }) => session.name);

    const deploying = pi.begin("/deploy");
    const { id } = await pi.event(({ method }) => method === "confirm");
    await expect.poll(parked).toEqual(["pi"]);
    expect((await other.call({ action: "list" })).text).toContain("waiting for a person");

    pi.write({ type: "extension_ui_response", id, confirmed: true });
    await deploying;
    await expect.poll(parked).toEqual([]);
  },
);
