import { Value } from "@sinclair/typebox/value";
import { expect, test } from "vitest";
import { CHECKS } from "../../broker/protocol/checks.generated.ts";
import { frameProblem } from "../../broker/protocol/frame-check.ts";
import { FRAMES } from "../../broker/protocol/frames.ts";
import { FEATURES, PROTOCOL_VERSION } from "../../broker/protocol/types.ts";
import { World } from "../support/memory/world.ts";
import { bent, framesOf } from "./schema-values.ts";
import { anyText, fc } from "./seeded.ts";

test("the generated checks accept exactly what the schemas accept", async () => {
  const good = framesOf(FRAMES, ["a", "b.c", "two words", "世界", ""]);
  const verdicts = new Set<boolean>();
  await fc.assert(
    fc.property(fc.oneof(good, { arbitrary: bent(good), weight: 9 }), (frame) => {
      const { type, ...fields } = frame;
      const fits = Value.Check(FRAMES[type], fields);
      const problem = frameProblem(CHECKS, frame);
      verdicts.add(fits);
      expect(problem === undefined, problem).toBe(fits);
    }),
    { numRuns: 10_000 },
  );
  expect(verdicts.size).toBe(2);
});

test("an unknown type is named as such, whatever else the frame holds", async () => {
  const type = fc
    .oneof(anyText, fc.constantFrom("constructor", "__proto__"))
    .filter((type) => !Object.hasOwn(FRAMES, type));
  await fc.assert(
    fc.property(type, fc.object(), (type, fields) => {
      expect(frameProblem(CHECKS, { ...fields, type })).toContain("is not a frame type");
    }),
  );
});

test("no sequence of frames on one connection harms another", async () => {
  // The first message of the two bystanders. Stopping the broker, and taking over an ID, are rights of any client.
  const theirMessage = "m00000000003";
  const { stop: _, register: __, leave: ___, ...requests } = FRAMES;
  const words = ["a", "b", "x", "y", "/work", "__proto__", theirMessage];
  const good = fc.oneof(framesOf(requests, words), framesOf({ send: FRAMES.send }, words));
  const frame = fc.oneof(
    { arbitrary: good, weight: 30 },
    bent(good),
    framesOf(FRAMES, words).filter(({ type }) => type !== "stop"),
  );
  const text = fc.oneof({ arbitrary: frame.map((value) => JSON.stringify(value)), weight: 40 }, anyText);
  const registration = framesOf({ register: FRAMES.register }, words);
  let mailed = 0;

  await fc.assert(
    fc.property(registration, fc.array(text, { maxLength: 40, size: "max" }), async (register, texts) => {
      const world = new World();
      const [a, b] = await world.joinAll("a", { name: "b", shows: false });
      const pipes = [a.pipe, b.pipe];
      expect((await a.send("b", "before")).messageId).toBe(theirMessage);

      const { clientEnd } = world.broker.connect();
      clientEnd.send(JSON.stringify({ ...register, scope: undefined, protocol: PROTOCOL_VERSION, features: FEATURES }));
      for (const text of texts) clientEnd.send(text);
      await world.pass(100);
      mailed += a.mail.length;
      expect(a.pipe === pipes[0] && b.pipe === pipes[1]).toBe(true);
      expect((await world.finish(a.client.request("list", {}))).map(({ id }) => id)).toContain(b.id);
      expect((await a.send({ id: b.id }, "after")).delivery).toBe("delivered");

      b.kill();
      world.broker.kill();
      const { mail } = await b.resume({ shows: true });
      const fromA = mail.filter(({ from }) => from.id === a.id).map(({ message }) => message.content.text);
      expect(fromA).toEqual(["before", "after"]);
      expect([...world.broker.logged, ...world.broker.core.health().problems]).toEqual([]);
    }),
  );
  expect(mailed).toBeGreaterThan(0);
});
