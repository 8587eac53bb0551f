import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TOOL_PARAMETERS } from "../../conversation/tool/definition.ts";
import { Caller } from "../support/client.ts";
import { holdConversation } from "../support/conversation.ts";
import { parley, useSandbox } from "../support/index.ts";
import { piAndPeer } from "../support/pair.ts";

test("two real sessions find each other, send, ask and reply", async () => {
  const sessions = await holdConversation(await useSandbox(), {});
  expect(await Promise.all(sessions.map((pi) => pi.quit()))).toEqual([0, 0]);
});

test("the model gets a short, portable tool definition, and a request that only ever grows", async () => {
  const { pi, peer } = await piAndPeer();
  await pi.prompt("Before.");
  await peer.send("pi", "/quit");
  await pi.received("/quit");
  await pi.idle();
  await pi.call({ action: "status" });
  const bodies = pi.model.requests.map(({ body }) => body);
  expect(bodies.length).toBe(4);
  for (const [index, before] of bodies.slice(0, -1).entries()) {
    expect(bodies[index + 1]?.tools).toEqual(before.tools);
    expect(bodies[index + 1]?.messages.slice(0, before.messages.length)).toEqual(before.messages);
  }
  const tool = bodies[0]?.tools?.find((candidate) => candidate.function.name === "parley");
  expect(JSON.stringify(tool).length).toBeLessThanOrEqual(2500);
  expect(JSON.stringify(tool)).not.toMatch(/"(const|nullable|uniqueItems|anyOf|oneOf)"|"type":\[|\{"enum"/);
  expect(tool?.function.parameters).toMatchObject({
    properties: Object.fromEntries(
      Object.keys(TOOL_PARAMETERS.properties).map((key) => [key, { description: expect.any(String) }]),
    ),
  });
});

test("list names a script's mailbox between its calls, apart from the sessions", async () => {
  const { sandbox, pi } = await piAndPeer();
  await (await Caller.join(sandbox, "ci", { role: "mailbox" })).conversation.close();
  const { text, details } = await pi.call({ action: "list" });
  expect(text).toMatch(/^1 other session\.\n- "pi".*\n- "peer".*\nScripts, .*: "ci"\.$/);
  expect(details.sessionCount).toBe(2);
  expect((await pi.call({ action: "list-cwd" })).text).not.toContain('"ci"');
});

test("padded arguments count as absent in every action, and the focus stays", async () => {
  const { pi, peer } = await piAndPeer();
  const description = "checking that padding changes nothing";
  await pi.call({ action: "list", profile: { description } });
  for (const blank of ["", [], {}, null]) {
    const { messageId } = await peer.send("pi", `note ${JSON.stringify(blank)}`);
    await pi.received(messageId as string);
    await pi.idle();
    const sent = await pi.call({ action: "send", to: "peer", message: "to cancel" });
    const calls = [
      ...["list", "list-cwd", "pending", "status"].map((action) => ({ action })),
      { action: "send", to: "peer", message: "s" },
      { action: "broadcast", message: "b" },
      { action: "ask", to: "peer", message: "a", blocking: false },
      { action: "reply", replyTo: messageId, message: "r" },
      { action: "read", messageId },
      { action: "cancel", messageId: sent.details.messageId },
      { action: "rename", name: "pi" },
      { action: "advertise", name: "pi" },
    ];
    const padding = {
      ...Object.fromEntries(Object.keys(TOOL_PARAMETERS.properties).map((key) => [key, blank])),
      profile: { name: blank, description: blank },
    };
    const results = await pi.callTools(calls.map((call) => parley({ ...padding, ...call })));
    await pi.idle();
    expect(results.filter(({ isError }) => isError).map(({ details, text }) => details?.code ?? text)).toEqual([
      "E_NOT_ELIGIBLE",
    ]);
    expect(results.map(({ details }) => details.selfProfile.description)).toEqual(calls.map(() => description));
  }
  expect(
    (await pi.call({ action: "list", profile: { description: null } })).details.selfProfile.description,
  ).toBeUndefined();
  await peer.sees("pi", { description: undefined });
});

test("attachments, read, pending and status show what is retained and open", async () => {
  const { pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  const attachments = [{ type: "snippet" as const, name: "fix.ts", content: "let x = 1;\nx++;", language: "ts" }];
  const { messageId } = await peer.send("pi", "Is this right?", { kind: "ask", attachments });
  expect((await pi.received("Is this right?")).details).toMatchObject({
    from: { name: "peer" },
    message: { id: messageId, content: { attachments } },
  });

  const asked = await pi.call({ action: "ask", to: "peer", message: "Which file?", blocking: false, attachments });
  expect(asked.details).toMatchObject({
    delivery: "delivered",
    delivered: true,
    outcomeKnown: true,
    nonBlocking: true,
    senderIdentity: "pi",
  });
  expect(asked.text).toContain(`you owe a reply to ${messageId}`);
  expect((await peer.received("Which file?")).message.content.attachments).toEqual(attachments);

  const [read, pending, status, prefix] = await pi.callTools(
    [
      { action: "read", messageId },
      { action: "pending" },
      { action: "status" },
      { action: "read", messageId: messageId?.slice(0, 8) },
    ].map(parley),
  );
  expect(read?.text).toMatch(/> Is this right\?\n.*fix\.ts.*\n> let x = 1;\n> x\+\+;/);
  expect(pending?.text).toMatch(new RegExp(`${messageId} from "peer".*not blocking`));
  expect(status?.details).toMatchObject({
    connected: true,
    sessionId: pi.sessionId,
    sessionCount: 2,
    outstandingAsks: [{ messageId: asked.details.messageId, to: "peer", state: "shown" }],
  });
  expect(prefix).toMatchObject({ isError: true, details: { code: "E_MESSAGE_NOT_FOUND" } });
  await pi.idle();

  // An answer that was asked for wakes the session, whatever the policy.
  await peer.reply("Which file?", "fix.ts");
  await pi.model.saw("> fix.ts");
  await pi.idle();
  await pi.call({ action: "reply", messageId, message: "Yes." });
  expect((await peer.received("Yes.")).message).toMatchObject({ kind: "answer", replyTo: messageId });
});

test("each mistake is an error that names its cause, and sends nothing", async () => {
  const { pi, peer } = await piAndPeer();
  const message = "hello";
  const mistakes: [object, RegExp][] = [
    [{ action: "send", message }, /needs a recipient/],
    [{ action: "send", to: "peer" }, /empty/],
    [{ action: "send", to: "pear", message }, /Did you mean "peer"/],
    [{ action: "send", to: "peer", targets: ["other"], message }, /without to/],
    [{ action: "send", targets: ["peer"], cwd: ".", message }, /without cwd/],
    [{ action: "send", targets: ["peer"], replyTo: "m", message }, /replyTo belongs to one conversation/],
    [{ action: "send", to: "peer", openProjectPaneIfMissing: true, message }, /needs cwd/],
    [{ action: "wait" }, /needs a session/],
    [{ action: "ask", to: "peer", message, timeout: -1 }, /timeout is in seconds/],
    [{ action: "broadcast", to: "peer", message }, /without to/],
    [{ action: "reply", message }, /no message to reply to/],
    [{ action: "cancel" }, /needs messageId/],
    [{ action: "rename", name: "a\u0007b" }, /control/],
  ];
  const results = await pi.callTools(mistakes.map(([args]) => parley(args)));
  expect(results).toMatchObject(
    mistakes.map(([, cause]) => ({ isError: true, text: expect.stringMatching(cause), details: { error: true } })),
  );
  expect(peer.mail).toEqual([]);
});

test("directories are found however they are written, and a group reports each target", async () => {
  const { sandbox, pi } = await piAndPeer();
  const api = await Caller.join(sandbox, "api", { cwd: sandbox.dir("home/api") });
  symlinkSync(sandbox.dir("home/api"), join(sandbox.root, "link"));
  const ways = ["../home/api/", "~/api", "../link"];
  const results = await pi.callTools(
    [
      { action: "list-cwd", cwd: "~/api" },
      { action: "list-cwd" },
      { action: "send", targets: ["api", "nobody"], message: "group" },
      ...ways.map((cwd) => ({ action: "send", cwd, message: cwd })),
    ].map(parley),
  );
  expect(results[0]?.text).toMatch(/^1 other session in .*\n.*"pi".*\n.*"api"[^\n]*$/);
  expect(results[1]?.text).toContain("No other sessions");
  expect(results[2]).toMatchObject({
    isError: false,
    details: { acceptedCount: 1, failedCount: 1, outcomes: [{ targetId: api.id }, { to: "nobody" }] },
  });
  expect(api.mail.map(({ message }) => message.content.text).sort()).toEqual([...ways, "group"].sort());
});

test("confirmSend asks once for each send, group and broadcast, and not for threads or questions", async () => {
  const { pi, peer } = await piAndPeer({ config: { confirmSend: true } });
  const dialogs: string[] = [];
  pi.on("event", ({ method, id, message }) => {
    if (method !== "confirm") return;
    dialogs.push(message);
    pi.write({ type: "extension_ui_response", id, confirmed: !message.includes("declined") });
  });
  const sends = [
    { action: "send", to: "peer", message: "approved" },
    { action: "send", targets: ["peer", peer.id], message: "declined" },
    { action: "broadcast", message: "to all" },
  ];
  const results = await pi.callTools(sends.map(parley));
  await pi.idle();
  expect(results.map(({ isError }) => isError)).toEqual([false, true, false]);
  await pi.callTools(
    [
      { action: "send", to: "peer", message: "threaded", replyTo: results[0]?.details.messageId },
      { action: "ask", to: "peer", message: "asked", blocking: false },
    ].map(parley),
  );
  expect(dialogs).toEqual(
    ["approved", "declined", "to all"].map((text) => expect.stringMatching(`"peer".*\n> ${text}`)),
  );
  expect(peer.mail.map(({ message }) => message.content.text)).toEqual(["approved", "to all", "threaded", "asked"]);
});
