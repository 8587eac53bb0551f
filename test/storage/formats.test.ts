/** The files in version-1/ were written by a broker that was then killed. Never regenerate them. */
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import type { ChannelFrame } from "../../broker/protocol/types.ts";
import { World } from "../support/memory/world.ts";

const FIXTURES = new URL("version-1/", import.meta.url);
const WRITTEN_AT = 1_800_000_000_000;
const QUESTION = "m00000000004";

function reopened(): World {
  const world = new World(undefined, "later");
  world.clock.epoch = WRITTEN_AT + 60_000;
  for (const name of readdirSync(FIXTURES)) world.broker.disk.replace(name, [readFileSync(new URL(name, FIXTURES))]);
  expect(world.broker.core.health().problems).toEqual([]);
  return world;
}

test("version 1 of the mail journal opens: waiting mail, removals, an inheritance and an open question", async () => {
  const world = reopened();
  const [ann, heir] = await world.joinAll("ann", { name: "bob", id: "heir" });
  expect(heir.texts).toEqual(["first, with a\ttab, a\nline break and 世界", "second"]);
  expect(heir.mail[0]).toMatchObject({
    from: { id: ann.id, name: "ann" },
    message: { content: { attachments: [{ name: "a.ts", content: "1 + 1" }] } },
  });
  const bob = await world.join("bob");
  await bob.send({}, "yes", { kind: "answer", replyTo: QUESTION });
  expect(ann.mail).toMatchObject([{ message: { kind: "answer", replyTo: QUESTION } }]);
});

test("version 1 of the compaction journal opens", async () => {
  const [ann, bob] = await reopened().joinAll("ann", "bob");
  expect((await ann.send({ id: bob.id })).peerCompaction).toMatchObject({ generation: 1, previousGeneration: 0 });
});

test("version 1 of the channel journal opens", async () => {
  const ann = await reopened().join("ann");
  const heard: ChannelFrame[] = [];
  ann.client.onChannel.listen((frame) => heard.push(frame));
  await ann.publish({ extensions: [{ namespace: "board", ownerEligible: false }] });
  expect(heard).toContainEqual({ type: "channel_state", namespace: "board", revision: 1, payload: '{"cards":3}' });
});
