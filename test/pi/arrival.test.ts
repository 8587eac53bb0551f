import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { after, Gate, hold, parley, until, useSandbox } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

test("ten messages in the first step of a five-tool run are in the next request, once, and cost no request", async () => {
  const { pi, peer } = await piAndPeer();
  const gate = new Gate();
  pi.model.script(...Array(5).fill(hold(gate)), "done");
  await pi.begin("Work.");
  await gate.reached();
  const texts = Array.from({ length: 10 }, (_, index) => `note ${index}.`);
  for (const text of texts) expect((await peer.send("pi", text)).delivery).toBe("delivered");
  gate.open();
  await until(() => pi.model.requests.length >= 6);
  await pi.idle();
  expect(pi.model.requests[1]?.news.match(/note \d\./g)).toEqual(texts);
  expect(pi.model.requests.map((request) => timesShown(request, "note 0."))).toEqual([0, 1, 1, 1, 1, 1]);
  expect(pi.results("hold").map(({ text }) => text)).toEqual(Array(5).fill("released"));
  await until(async () => (await peer.heldFor("pi")) === 0);
});

test("mail that comes during the last of several tools still joins the next request, whatever the policy", async () => {
  const { pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  const [first, last, final] = [new Gate(), new Gate(), new Gate()];
  pi.model.script(
    (request) => [hold(first)(request), { tool: "missing", args: {} }, hold(last)(request)],
    after(final, "done"),
  );
  await pi.begin("Work.");
  await first.reached();
  await peer.send("pi", "early");
  first.open();
  await pi.event(({ type, toolName }) => type === "tool_execution_end" && toolName === "hold");
  await peer.send("pi", "late");
  last.open();
  await final.reached();
  await peer.send("pi", "too late");
  final.open();
  await pi.received("too late");
  expect(pi.model.requests.map(({ news }) => news.match(/^> .*/gm))).toEqual([null, ["> early", "> late"]]);
});

const EVENTS = [
  "input",
  "before_agent_start",
  "agent_start",
  "turn_start",
  "context",
  "message_end",
  "turn_end",
  "agent_end",
];

test("a message sent at any event of a run, or before a provider error, is shown once, and the prompt survives", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  // Stops Pi in the event that the prompt names, until the test lets it go on.
  const pause = sandbox.write(
    "pause.ts",
    `export default (pi) => {
      let wanted;
      pi.on("input", ({ text }) => { wanted = text.split(" "); });
      for (const name of ${JSON.stringify(EVENTS)}) pi.on(name, async () => {
        if (wanted?.[0] !== name) return;
        const url = wanted[1];
        wanted = undefined;
        await fetch(url);
      });
    };`,
  );
  const [pi] = await sandbox.online({ name: "paused", extensionsAfter: [pause] });
  await pi.prompt("Hello.");
  const { urlOf } = pi.model.requests[0];
  for (const event of EVENTS) {
    const gate = new Gate();
    const prompt = `${event} ${urlOf(gate)}`;
    const begun = pi.begin(prompt);
    await gate.reached();
    await peer.send("paused", `at ${event}.`);
    await new Promise((resolve) => setTimeout(resolve, 300)); // Time for a wrong wake.
    gate.open();
    await begun;
    await pi.model.saw(`> at ${event}.`);
    await pi.model.saw(prompt);
    await pi.idle();
  }
  const gate = new Gate();
  pi.model.script(after(gate, { error: "overheated" }));
  await pi.begin("Fail.");
  await gate.reached();
  await peer.send("paused", "at error.");
  gate.open();
  const last = await pi.model.saw("> at error.");
  await pi.idle();
  expect([...EVENTS, "error"].map((event) => timesShown(last, `at ${event}.`))).toEqual(
    Array(EVENTS.length + 1).fill(1),
  );
  expect(pi.mail()).toHaveLength(EVENTS.length + 1);
});

test("a compaction that succeeds, fails or is automatic is undisturbed, and the message follows once", async () => {
  const { pi, peer } = await piAndPeer();
  const compactions = () => pi.entries().filter(({ type }) => type === "compaction").length;
  for (const [ending, made] of [
    ["succeeds", 1],
    ["fails", 1],
    ["is automatic", 2],
  ] as const) {
    const gate = new Gate();
    pi.model.compaction = after(gate, ending === "fails" ? { error: "no summary" } : "A summary.");
    await pi.prompt("Something to summarise.");
    if (ending === "is automatic") pi.model.script({ text: "full", tokens: 99_000 });
    const compacting = ending === "is automatic" ? pi.begin("Fill the context.") : pi.compact().catch(() => {});
    await gate.reached();
    await peer.send("pi", ending);
    await new Promise((resolve) => setTimeout(resolve, 500)); // Time for a wrong wake.
    expect(pi.model.requests.filter((request) => timesShown(request, ending))).toEqual([]);
    gate.open();
    await compacting;
    expect(timesShown(await pi.model.saw(`> ${ending}`), ending)).toBe(1);
    await pi.received(ending);
    await pi.idle();
    expect(compactions()).toBe(made);
  }
  expect(pi.mail()).toHaveLength(3);
});

test("an aborted run shows its waiting mail once, and does not start again by itself", async () => {
  const { pi, peer } = await piAndPeer();
  const gate = new Gate();
  pi.model.script(hold(gate));
  await pi.begin("Work.");
  await gate.reached();
  await peer.send("pi", "are you there?", { kind: "ask" });
  await pi.abort();
  await pi.received("are you there?");
  await until(() => peer.conversation.asks.open[0]?.state === "unanswered");
  expect(pi.model.requests).toHaveLength(1);
  await pi.prompt("Go on.");
  expect(timesShown(pi.model.requests[1], "are you there?")).toBe(1);
});

test("mail that a failed run left in Pi's own queue is shown once", async () => {
  const { pi, peer } = await piAndPeer();
  const gate = new Gate();
  pi.model.script(hold(gate), { error: "overheated" });
  await pi.begin("Work.");
  await gate.reached();
  // Pi takes one steer a request, so ours is still queued when the request with this one fails.
  await pi.rpc("steer", { message: "The person's own." });
  await peer.send("pi", "steered");
  gate.open();
  await pi.model.saw("> steered");
  await pi.idle();
  await pi.call({ action: "pending" });
  expect(timesShown(pi.model.requests.at(-1), "steered")).toBe(1);
  expect(pi.mail()).toHaveLength(1);
});

test("two models that always thank each other come to rest, keep the mail, and tell the person", async () => {
  const { sandbox, pi } = await piAndPeer({ config: { courtesyLimit: 3 } });
  const [other] = await sandbox.online("other");
  let thanks = 0;
  for (const { model } of [pi, other])
    model.otherwise = ({ news }) =>
      news.includes("> Thanks") ? parley({ action: "reply", message: `Thanks, number ${++thanks}.` }) : "ok";
  await pi.call({ action: "send", to: "other", message: "Thanks, to begin." });
  expect((await other.event(({ method }) => method === "notify")).message).toContain('"pi"');
  const last = await until(() =>
    [pi, other].flatMap((session) => session.results()).find(({ details }) => details.resting),
  );
  expect(last.text).toContain("no longer wakes");
  await until(() => pi.mail().length + other.mail().length === thanks + 1);
  await Promise.all([pi.idle(), other.idle()]);
  expect(thanks).toBeLessThanOrEqual(8);
});

test("courtesies that cross cannot keep one run going for ever", async () => {
  const { pi, peer } = await piAndPeer({ config: { courtesyLimit: 3 } });
  // The peer stands for a model that does no work either.
  peer.conversation.inbox.onArrival.listen((incoming) => peer.conversation.loopGuard.promptedBy([incoming]));
  pi.model.otherwise = async ({ news }) => {
    if (!news.includes("> Thanks")) return "ok";
    await peer.send("pi", "Thanks again.");
    return parley({ action: "send", to: "peer", message: "You are welcome." });
  };
  await peer.send("pi", "Thanks.");
  await pi.event(({ method }) => method === "notify");
  // Notes that cross make two chains, and each has three rounds.
  await until(() => pi.mail().length === 7);
  expect([peer.mail.length, pi.model.requests.length]).toEqual([6, 7]);
});

test("a tool that blocks the event loop past the liveness timeout loses nothing", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const block = sandbox.write(
    "block.ts",
    `export default (pi) => pi.registerTool({ name: "block", label: "", description: "Blocks", parameters: { type: "object", properties: {} },
      async execute() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000); return { content: [], details: {} }; } });`,
  );
  const [pi] = await sandbox.online({
    name: "blocked",
    extensions: [block],
    env: { PI_PARLEY_LIVENESS_INTERVAL_MS: "200" },
  });
  pi.model.script({ tool: "block", args: {} });
  await pi.begin("Block.");
  await until(() => pi.model.requests.length > 0);
  for (const text of ["one", "two"]) expect((await peer.send("blocked", text)).delivery).toMatch(/delivered|queued/);
  await pi.received("two");
  await pi.prompt("Anything?");
  expect(pi.model.requests.at(-1)?.text.match(/^> .*/gm)).toEqual(["> one", "> two"]);
});
