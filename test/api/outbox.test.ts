import { expect, test } from "vitest";
import { PARLEY_OUTBOX_REQUEST_EVENT, PARLEY_OUTBOX_RESULT_EVENT } from "../../extension-api.ts";
import { Gate, until } from "../support/index.ts";
import { type Actor, Stage } from "./stage.ts";

const REQUEST = { version: 1, extensionId: "ci", extensionName: "Build Watcher", to: "planner", message: "It built." };

function outboxOf(actor: Actor) {
  const results = actor.record(PARLEY_OUTBOX_RESULT_EVENT);
  let requests = 0;
  return {
    results,
    /** Resolves with the next result. */
    send(changes: object = {}) {
      const next = results.length;
      actor.bus.emit(PARLEY_OUTBOX_REQUEST_EVENT, { ...REQUEST, requestId: `request-${++requests}`, ...changes });
      return until(() => results[next], "a result");
    },
  };
}

test("a request is sent once, as this session, and its recipient and model see who wrote it", async () => {
  const [planner, builder] = await (await Stage.create()).online("planner", "builder");
  const outbox = outboxOf(builder);
  const result = await outbox.send({ requestId: "first", to: " Planner ", from: "boss", scope: "x", targetId: "y" });
  const { from, message } = await planner.received("It built.");
  const about = { requestId: "first", extensionId: "ci", extensionName: "Build Watcher" };
  expect(result).toEqual({ version: 1, ...about, status: "sent", messageId: message.id });
  expect(from).toMatchObject({ id: builder.piId, name: "builder" });
  expect(message.provenance).toEqual({ type: "extension_outbox", ...about });
  expect((await planner.model.saw("> It built.")).news).toContain('from the extension "Build Watcher" in "builder"');

  const duplicate = { status: "rejected", code: "duplicate_request", requestId: "first" };
  expect(await outbox.send({ requestId: "first" })).toMatchObject(duplicate);
  await builder.session.reload();
  expect(await outbox.send({ requestId: "first" })).toMatchObject(duplicate);
  void outbox.send({ requestId: "twin", message: "Twice at once.", to: planner.piId });
  void outbox.send({ requestId: "twin", message: "Twice at once." });
  await planner.received("Twice at once.");
  await until(() => outbox.results.length === 5);
  await builder.quit();
  expect(outbox.results.slice(3).map(({ status }) => status)).toEqual(["rejected", "sent"]);
  expect(planner.texts).toEqual(["It built.", "Twice at once."]);
  expect(builder.model.requests).toEqual([]);
});

test("only one connected session of the same scope can be the target", async () => {
  const stage = await Stage.create();
  const scoped = { name: "scoped", env: { PI_PARLEY_SCOPE_ID: "elsewhere" } };
  const [builder, gone, twin, , outsider] = await stage.online("builder", "gone", "twin", "twin", scoped);
  await gone.quit();
  const { send } = outboxOf(builder);
  const refusals = [
    ["nobody", "target_not_found"],
    ["gone", "target_not_found"],
    [outsider.piId, "target_not_found"],
    ["twin", "target_ambiguous"],
    ["builder", "self_target"],
  ];
  for (const [to, code] of refusals) {
    const result = await send({ to });
    expect(result, to).toMatchObject({ status: "blocked", code, detail: expect.any(String) });
    expect(result.messageId).toBeUndefined();
  }
  expect(await send({ to: twin.piId.slice(0, -2) })).toMatchObject({ status: "sent" });
  await twin.received("It built.");
});

test("a bad request is rejected by name, and one with no ID gets no result", async () => {
  const [builder] = await (await Stage.create()).online("builder");
  const { send, results } = outboxOf(builder);
  for (const junk of [null, "text", REQUEST, { ...REQUEST, requestId: " " }, { ...REQUEST, requestId: 7 }])
    builder.bus.emit(PARLEY_OUTBOX_REQUEST_EVENT, junk);
  const faults: [object, string][] = [
    [{ version: 2 }, "version"],
    [{ extensionId: undefined }, "extensionId"],
    [{ extensionName: "x".repeat(257) }, "extensionName"],
    [{ to: " " }, "to must"],
    [{ to: "x".repeat(5000) }, "too long"],
    [{ message: 5 }, "message"],
    [{ message: "x".repeat(2 ** 20 + 1) }, "MiB"],
  ];
  for (const [changes, word] of faults) {
    const detail = expect.stringContaining(word);
    expect(await send(changes)).toMatchObject({ status: "rejected", code: "invalid_request", detail });
  }
  expect(results).toHaveLength(faults.length);
});

test("with confirmSend the person decides, and with no person nothing is sent", async () => {
  const dialogs: string[] = [];
  const config = { confirmSend: true };
  const confirm = (title: string, text: string) => {
    dialogs.push(`${title}\n${text}`);
    if (text.includes("Broken")) throw new Error("the dialog failed");
    return text.includes("Yes");
  };
  const stage = await Stage.create();
  const [planner, attended, headless, misconfigured] = await stage.online(
    "planner",
    { config, confirm },
    { config },
    { config: { confirmSend: "no" } },
  );
  for (const actor of [headless, misconfigured])
    expect(await outboxOf(actor).send()).toMatchObject({ status: "blocked", code: "confirmation_unavailable" });
  const { send } = outboxOf(attended);
  expect(await send({ message: "No." })).toMatchObject({ status: "rejected", code: "user_cancelled" });
  expect(await send({ message: "Broken." })).toMatchObject({ status: "blocked", code: "confirmation_unavailable" });
  expect(await send({ message: "Yes." })).toMatchObject({ status: "sent" });
  expect(dialogs[2]).toMatch(/"Build Watcher".*\nTo "planner".*\n> Yes\./);
  await planner.received("Yes.");
  expect(planner.texts).toEqual(["Yes."]);
});

test("a request has a result before the session, across its end, after it, and when parley is off", async () => {
  const stage = await Stage.create();
  const [planner] = await stage.online("planner");
  const dialog = new Gate();
  const { actor, begin } = await stage.load({
    config: { confirmSend: true },
    confirm: () => dialog.pass().then(() => true),
  });
  const { send, results } = outboxOf(actor);
  expect(await send({ version: 2 })).toMatchObject({ code: "invalid_request" });
  // It waits for the session, and then for the person.
  void send();
  await begin();
  await dialog.reached();
  await actor.quit();
  expect(results[1]).toMatchObject({ status: "failed", code: "session_ended" });
  dialog.open();
  expect(await send()).toMatchObject({ status: "failed", code: "session_ended" });

  const off = await stage.start({ config: { enabled: false } });
  expect(await outboxOf(off).send()).toMatchObject({ code: "session_unavailable", detail: "Parley is turned off." });
  await planner.call({ action: "list" });
  expect(results).toHaveLength(3);
  expect(planner.texts).toEqual([]);
});

test("a request that waits for a session which never opens ends with the runtime", async () => {
  const { actor } = await (await Stage.create()).load({});
  const result = outboxOf(actor).send();
  await actor.quit();
  expect(await result).toMatchObject({ status: "failed", code: "session_ended" });
});

test("a message whose receipt never came is failed, and marked as uncertain", async () => {
  const stage = await Stage.create();
  const [planner, builder] = await stage.online("planner", "builder");
  const sending = outboxOf(builder).send();
  await builder.quit();
  const result = await sending;
  expect(result).toMatchObject({ status: "failed", code: "session_ended", uncertain: true });
  expect((await planner.received("It built.")).message.id).toBe(result.messageId);
});

test("with no broker to be had, the result says why", async () => {
  const config = { brokerCommand: "/no/such/program" };
  const actor = await (await Stage.create()).start({ config, confirm: () => true });
  expect(await outboxOf(actor).send()).toMatchObject({
    status: "failed",
    code: "session_unavailable",
    detail: expect.stringContaining("/no/such/program"),
  });
});
