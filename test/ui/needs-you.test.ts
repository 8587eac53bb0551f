import { expect, onTestFinished, test } from "vitest";
import { footerText } from "../../extension/terminal/footer.ts";
import { PersonQueue } from "../../extension/terminal/person-queue.ts";
import { ringSequence } from "../../extension/terminal/ring.ts";
import { meet } from "./meet.ts";
import { KEY, Person, shown, tui } from "./screen.ts";

/** Long enough for the broker to report, and for the picker to poll. */
const SETTLE_MS = 1100;

test("a question for the person is on top everywhere, and the first answer wins", async () => {
  const { world, planner, peers, person, press, reopen } = await meet("builder", "reviewer");
  const [builder, reviewer] = peers;
  const other = new Person(reviewer.conversation);
  const asking = builder.ask("user", "UUIDs or integers?");
  await world.pass(3 * 60_000);
  expect(await reopen()).toMatch(/Needs you \(1\).*→ builder asks you +3 min.*UUIDs or integers\?.*Sessions \(2\)/s);
  expect(footerText(planner.conversation, true, person.queue.current)).toBe("parley: 1 needs you (alt+m)");
  expect(footerText(builder.conversation, true)).toBe("parley: asked you, 3 min");

  other.open();
  await world.pass(1);
  other.press(KEY.enter, "UUIDs.");
  expect(await press(KEY.enter, "Integers.", KEY.enter)).toContain("✓ Delivered to builder");
  expect((await asking).wait).toMatchObject({
    answer: { message: { content: { text: "Integers." }, provenance: { type: "person", typedIn: "composer" } } },
  });
  await world.pass(SETTLE_MS);
  expect(other.sees).toMatch(/Answered elsewhere.*UUIDs\./s);
  other.press(KEY.enter);
  await world.pass(1);
  expect(other.sees).toMatch(/✗ Not sent.*draft is kept/s);
  other.press(KEY.escape);
  expect(other.sees).not.toContain("Needs you");
  expect(builder.texts).toEqual(["Integers."]);
  expect(footerText(planner.conversation, true, person.queue.current)).toBeUndefined();
});

test("the person answers a question from the session that they are in", async () => {
  const { world, planner, person, press } = await meet();
  const asking = planner.ask("user", "Ship it?");
  await world.pass(SETTLE_MS);
  await press(KEY.enter, "Yes.", KEY.enter);
  expect((await asking).wait).toMatchObject({ end: "answered" });
  expect(planner.texts).toEqual(["Yes."]);
  await press(KEY.escape);
  expect(person.isOpen).toBe(false);
});

test("a long question scrolls to its attachment, and a note stays until it is dismissed", async () => {
  const { world, peers, person, press, reopen } = await meet("builder");
  await peers[0].send("user", "The migration is done.");
  const attachments = [{ type: "file" as const, name: "plan.md", content: "the last line" }];
  await peers[0].send("user", "step\n".repeat(40), { kind: "ask", attachments });
  await world.pass(SETTLE_MS);
  expect(await reopen()).toMatch(/→ builder asks you.*builder left you a note/s);
  expect(await press(KEY.enter)).not.toContain("the last line");
  expect(await press(KEY.pageDown)).toMatch(/\+ plan\.md.*the last line/s);
  await press("Go.", KEY.enter);
  await world.pass(SETTLE_MS);
  expect(await press(KEY.escape, KEY.enter)).toMatch(/Its note to you.*The migration is done\..*enter dismiss/s);
  expect(await press(KEY.escape)).toContain("left you a note");
  await press(KEY.enter, KEY.enter);
  await world.pass(SETTLE_MS);
  expect([person.isOpen, person.queue.count]).toEqual([false, 0]);
});

test("a reply to a note joins its thread and dismisses it, also for this session's own note", async () => {
  const { world, planner, person, press } = await meet();
  const { messageId } = await planner.send("user", "Done.");
  await world.pass(SETTLE_MS);
  await press(KEY.enter, "Thanks.", KEY.enter);
  await world.pass(SETTLE_MS);
  expect(await press("One more thing.", KEY.enter)).toContain("✓ Delivered");
  expect(planner.mail.map(({ message }) => message.replyTo)).toEqual([messageId, messageId]);
  expect(person.queue.count).toBe(0);
});

test("stalls, paused loops and dialogs need the person, and other open questions are listed", async () => {
  const { world, planner, peers, person, press } = await meet(
    "a",
    "b",
    { name: "looper", presence: { pausedFor: ["a"] } },
    { name: "parked", presence: { waitingFor: "person" } },
    { name: "ci", identity: { role: "mailbox" } },
  );
  await planner.send("b", "Run the suite", { kind: "ask" });
  void peers[0].ask("ci", "Is it green?");
  await peers[1].quit();
  await world.pass(2 * 60_000);
  const sees = await press();
  expect(sees).toMatch(/planner asked b +stalled · 2 min.*\n.*it was closed +Run the suite/);
  expect(sees).toMatch(/looper is not waking for a.*parked has a dialog open.* a .*waiting on ci /s);
  expect(sees).toMatch(/Open questions \(1\).*a asked ci +blocking · 2 min.*Is it green\?/s);
  expect(footerText(planner.conversation, true, person.queue.current)).toBe(
    "parley: 3 need you (alt+m) · asked b, 2 min: it was closed",
  );
});

test("in a short terminal, every item can be selected and the picker still fits", async () => {
  const { world, planner, peers, person, press, reopen } = await meet("a", "b", "c", "d");
  for (const peer of peers) await peer.send("user", `from ${peer.id}`, { kind: "ask" });
  for (const { id } of peers) await planner.send(id, "Why?", { kind: "ask" });
  await world.pass(SETTLE_MS);
  Object.assign(tui.terminal, { rows: 18 });
  onTestFinished(() => void Object.assign(tui.terminal, { rows: 40 }));
  await reopen();
  for (let index = 1; index <= 12; index++) {
    const lines = shown(person.overlay, 60);
    expect(lines).toMatch(new RegExp(`│ → .* ${index}/12 │`, "s"));
    expect(lines.split("\n").length).toBeLessThanOrEqual(18);
    await press(KEY.down);
  }
});

test("a question rings once, and not in a terminal that joins later or after a new broker", async () => {
  const { world, peers, person } = await meet("builder", "late");
  const rung: string[] = [];
  person.queue.onQuestions.listen((asked) => rung.push(ringSequence(asked)));
  await peers[0].send("user", "Only a note");
  await peers[0].send("user", "Ship?", { kind: "ask" });
  await world.pass(SETTLE_MS);
  new PersonQueue(peers[1].client).onQuestions.listen(() => rung.push("late"));
  await world.pass(SETTLE_MS);
  world.broker.kill();
  await world.pass(10_000);
  expect(person.queue.count).toBe(2);
  expect(rung).toEqual(["\x1b]9;parley: builder asks: Ship?\x07\x07"]);
});

test("no text from a peer can end the notification, or start another sequence", () => {
  const text = `\x07\x1b\\\x9c\x18\x1a\x1b]52;c;AAAA\x07\r\n${"😀".repeat(200)}`;
  const inside = ringSequence([{ from: { id: "x", name: text, cwd: "" }, preview: text }]).slice(4, -2);
  expect(inside).toMatch(/^parley: [^\p{Cc}\p{Cs}]{1,160}$/u);
});
