import { describe, expect, test } from "vitest";
import { completionsFor } from "../../extension/terminal/command-line.ts";
import { footerText } from "../../extension/terminal/footer.ts";
import { linkedPair } from "../federation/network.ts";
import { World } from "../support/memory/world.ts";
import { meet } from "./meet.ts";
import { KEY, Person } from "./screen.ts";

describe("the picker", () => {
  test("shows where a remote session is and what it supports, and writes to it", async () => {
    const { laptop, ann, bob } = await linkedPair();
    const person = new Person(ann.conversation);
    person.open();
    await laptop.pass(1);
    expect(person.sees).toMatch(/bob remote:\w+.*\n.*remote:SERVER \(text conversations\)/);
    person.press(KEY.enter, "Hello.", KEY.enter);
    await laptop.pass(1);
    expect(person.sees).toContain("Delivered to bob on SERVER");
    expect(bob.texts).toEqual(["Hello."]);
  });

  test("says how to get a peer, and shows one as it comes, works and goes", async () => {
    const { world, person, press } = await meet();
    expect(person.sees).toContain("Start pi in another terminal");
    const builder = await world.join("builder");
    await builder.publish({ description: "Porting the parser", status: "tool:bash", contextPct: 42 });
    expect(await press()).toMatch(
      /builder id-of-builder +tool:bash.*\n.*\/work · scripted · 42% context +Porting the parser/,
    );
    await builder.quit();
    expect(await press()).toContain("No other session");
  });

  test("shows who waits on whom, with questions for this session first", async () => {
    const { planner, peers, press } = await meet("a", "b", "c", "z");
    void peers[0].ask("b");
    void planner.ask("c");
    void peers[3].ask("planner");
    expect(await press()).toMatch(/ z .*waiting on you.* a .*waiting on b.* c .*you wait on it/s);
  });

  test("keeps its selection while others come and go, and across a new broker", async () => {
    const { world, peers, press } = await meet("b", "c", "d");
    await press(KEY.down);
    await world.joinAll("a1", "a2");
    await peers[0].quit();
    expect(await press()).toMatch(/→ c .*3\/4/s);
    world.broker.kill();
    await world.join("a0");
    await world.pass(10_000);
    expect(await press()).toMatch(/→ c .*4\/5/s);
  });

  test("scrolls, and filters by any field with the best name first", async () => {
    const workers = Array.from({ length: 30 }, (_, index) => `worker-${index + 1}`);
    const { press } = await meet(...workers, { name: "docs", cwd: "/srv/API" }, { name: "api", cwd: "/z" });
    const last = await press(KEY.up);
    expect(last).toMatch(/→ docs .*32\/32/s);
    expect(last).not.toContain("worker-1 ");
    expect(await press(KEY.down, KEY.pageDown)).toContain("→ worker-11 ");
    expect(await press(..."Api")).toMatch(/→ api .* docs .*1\/2/s);
    expect(await press("\x15", ..."wkr30")).toMatch(/→ worker-30 .*1\/1/s);
    expect(await press("!", KEY.enter)).toContain("No session matches");
  });
});

describe("the composer", () => {
  test("sends as a person, and leaves a record that wakes nobody", async () => {
    const { planner, peers, person, press } = await meet("builder");
    expect(await press(KEY.enter, KEY.enter, "こんにちは\\", KEY.enter, "👋", KEY.enter)).toContain(
      "✓ Delivered to builder.",
    );
    expect(peers[0].mail.map(({ message }) => message)).toMatchObject([
      { kind: "note", content: { text: "こんにちは\n👋" }, provenance: { type: "person" } },
    ]);
    expect(planner.texts).toEqual([expect.stringMatching(/^your user wrote to "builder".*\n> こんにちは\n> 👋$/)]);
    await press(KEY.escape);
    expect(person.isOpen).toBe(false);
  });

  test("keeps a draft for each session, when it is left and when it is closed", async () => {
    const { person, press } = await meet("a", "b");
    await press(KEY.enter, "for a", KEY.escape);
    expect(await press(KEY.down, KEY.enter)).not.toContain("for a");
    await press(KEY.escape, KEY.escape);
    person.open();
    await press();
    expect(await press(KEY.enter)).toMatch(/Note to a.*for a/s);
  });

  test.each(["short", "a line of a long paste\n".repeat(5000).trim()].map((draft) => [draft.length, draft]))(
    "keeps a draft of %i characters when its session was restarted, and sends it at the second Enter",
    async (_length, draft) => {
      const { planner, peers, press } = await meet("builder");
      await press(KEY.enter, `\x1b[200~${draft}\x1b[201~`);
      await peers[0].quit();
      const restarted = await peers[0].resume();
      expect(await press(KEY.enter)).toMatch(/✗ Not sent to builder.*restarted/);
      expect([...restarted.texts, ...planner.texts]).toEqual([]);
      expect(await press(KEY.enter)).toContain("✓ Delivered");
      expect(restarted.texts).toEqual([draft]);
    },
  );

  test("says that a message is only queued, even when the person has left", async () => {
    const { world, peers, person, press } = await meet("builder");
    peers[0].freeze();
    expect(await press(KEY.enter, "once", KEY.enter, KEY.enter)).toContain("Sending…");
    await press(KEY.escape);
    await world.pass(3000);
    expect(person.notified).toEqual([expect.stringContaining("Queued for builder, which is not responding")]);
    peers[0].thaw();
    await press();
    expect(peers[0].texts).toEqual(["once"]);
  });

  test("marks a second try after an unknown outcome as a retry", async () => {
    const { world, planner, peers, person, press } = await meet("builder");
    const { client } = planner;
    const send = client.send;
    client.send = async (target, message) => ({ ...(await send.call(client, target, message)), delivery: "unknown" });
    expect(await press(KEY.enter, "hello", KEY.enter)).toMatch(/hello.*may or may not reach builder/s);
    client.send = send;
    person.press(KEY.enter);
    await world.pass(1);
    const [first, second] = peers[0].mail;
    expect(second.message.retryOf).toBe(first.message.id);
  });

  test("shows a compaction once", async () => {
    const { peers, press } = await meet("builder");
    await press(KEY.enter, "one", KEY.enter);
    peers[0].conversation.compacted("event");
    await press();
    expect(await press("two", KEY.enter)).toContain("builder has compacted its context");
    expect(await press("three", KEY.enter)).not.toContain("compacted");
  });

  test("answers the question that is on show, and Tab moves to the next or to a note", async () => {
    const { planner, peers, press } = await meet("builder");
    const [, second] = [peers[0].ask("planner", "First?"), peers[0].ask("planner", "Second?")];
    await press();
    expect(await press(KEY.enter)).toMatch(/Answer to builder.*Question 1 of 2.*First\?/s);
    expect(await press(KEY.tab, KEY.tab)).toMatch(/Note to builder.*2 open questions/s);
    await press(KEY.tab, KEY.tab, "Yes.", KEY.enter);
    expect((await second).wait).toMatchObject({ answer: { message: { content: { text: "Yes." } } } });
    expect(planner.conversation.pending.map(({ message }) => message.content.text)).toEqual(["First?"]);
  });

  test("a note stays a note when a question arrives", async () => {
    const { planner, peers, press } = await meet("builder");
    await press(KEY.enter, "By the way");
    void peers[0].ask("planner");
    await press();
    await press(KEY.enter);
    expect(peers[0].mail[0].message.kind).toBe("note");
    expect(planner.conversation.pending).toHaveLength(1);
  });

  test("an answer to a question withdrawn meanwhile does not slide to the next one", async () => {
    const { world, planner, peers, press } = await meet("builder");
    const { messageId } = await peers[0].send("planner", "First?", { kind: "ask" });
    await peers[0].send("planner", "Second?", { kind: "ask" });
    await press(KEY.enter, "Yes.");
    await world.finish(peers[0].conversation.cancel(messageId as string));
    expect(await press()).toMatch(/No longer open.*First\?/s);
    await press(KEY.enter);
    expect(peers[0].mail[0].message).toMatchObject({ kind: "note", replyTo: messageId });
    expect(planner.conversation.pending).toHaveLength(1);
  });

  test("answers a session that has left", async () => {
    const { peers, press } = await meet("builder");
    await peers[0].send("planner", "Why?", { kind: "ask" });
    await peers[0].quit();
    expect(await press()).toMatch(/builder.*1 question for you/);
    expect(await press(KEY.enter, "Because.", KEY.enter)).toContain("Queued for builder, which is offline");
    expect((await peers[0].resume()).texts).toEqual(["Because."]);
  });
});

test("the footer is empty until something needs the person", async () => {
  const world = new World();
  const [planner, builder, broken] = await world.joinAll({ name: "planner", shows: false }, "builder", {
    name: "broken",
    config: { problems: ["bad"] },
  });
  const footer = () => footerText(planner.conversation, true);
  expect(footer()).toBeUndefined();
  await builder.send("planner", "Why?", { kind: "ask" });
  expect(footer()).toBe("parley: 1 message held");
  planner.show();
  expect(footer()).toBe("parley: 1 open question (alt+m)");
  await planner.reply("Because.");
  expect(footer()).toBeUndefined();
  expect(footerText(broken.conversation, true)).toBe("parley: config problem (/parley doctor)");
  await planner.quit();
  expect(footer()).toBe("parley: not connected (/parley doctor)");
});

test("completion offers names, and IDs where a name would mean something else", () => {
  const sessions = ["me", "Docs", "doctor", "twin", "Twin"].map((name, index) => ({
    id: `id${index}`,
    name,
    cwd: "/",
  }));
  const offered = (prefix: string) => completionsFor(prefix, sessions as never, "id0")?.map(({ value }) => value);
  expect(offered("DO")).toEqual(["Docs", "id2", "doctor"]);
  expect(offered("tw")?.sort()).toEqual(["id3", "id4"]);
  for (const prefix of ["me", "docs", "doctor", "zzz"]) expect(offered(prefix)).toBeUndefined();
});
