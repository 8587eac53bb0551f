import { expect, test } from "vitest";
import type { RosterEvent } from "../../broker/protocol/types.ts";
import { type Peer, World } from "../support/memory/world.ts";

const childOf = (parent: string, name: string) => ({
  name,
  identity: { isSubagent: true, supervisorName: parent, supervisorSessionId: `id-of-${parent}` },
});

async function family() {
  const world = new World();
  const [lead, bystander, child, sibling, grandchild] = await world.joinAll(
    "lead",
    "bystander",
    childOf("lead", "child"),
    childOf("lead", "sibling"),
    childOf("child", "grandchild"),
  );
  const seenBy = async ({ client }: Peer) => (await world.finish(client.request("list", {}))).map(({ name }) => name);
  const advertise = ({ client }: Peer, name: string) => world.finish(client.request("advertise", { name }));
  return { world, lead, bystander, child, sibling, grandchild, seenBy, advertise };
}

test("a child is listed only for its supervisor, and lists only its supervisor and its own children", async () => {
  const { lead, bystander, child, sibling, grandchild, seenBy } = await family();
  expect(await seenBy(lead)).toEqual(["lead", "bystander", "child", "sibling"]);
  expect(await seenBy(bystander)).toEqual(["lead", "bystander"]);
  expect(await seenBy(child)).toEqual(["lead", "child", "grandchild"]);
  expect(await seenBy(sibling)).toEqual(["lead", "sibling"]);
  expect(await seenBy(grandchild)).toEqual(["child", "grandchild"]);
});

test("a hidden target fails word for word as a missing one does, however it is addressed", async () => {
  const attempts = async (withChild: boolean, online: boolean) => {
    const world = new World();
    const [, bystander] = await world.joinAll("lead", "bystander");
    const child = withChild ? await world.join({ ...childOf("lead", "child"), cwd: "/private" }) : undefined;
    if (!online) await child?.quit();
    const targets = [{ to: "child" }, { to: "chld" }, { to: "id-of-child" }, { to: "id-of-chi" }, { cwd: "/private" }];
    const outcomes = [];
    for (const kind of ["note", "ask"] as const) {
      for (const to of [...targets, { id: "id-of-child" }, [{ to: "child" }]]) {
        const { messageId: _, ...outcome } = await bystander.send(to, "hello", { kind });
        outcomes.push(outcome);
      }
    }
    return outcomes;
  };
  const missing = await attempts(false, true);
  expect(new Set(missing.map(({ code }) => code))).toEqual(new Set(["E_TARGET_NOT_FOUND"]));
  expect(await attempts(true, true)).toEqual(missing);
  expect(await attempts(true, false)).toEqual(missing);
});

test("messages and broadcasts go up and down one level only", async () => {
  const { lead, bystander, child, sibling, grandchild } = await family();
  for (const to of ["sibling", "bystander"]) expect((await child.send(to)).code).toBe("E_TARGET_NOT_FOUND");
  expect((await grandchild.send("lead")).code).toBe("E_TARGET_NOT_FOUND");
  await bystander.send("everyone", "from bystander");
  await child.send("everyone", "from child");
  await grandchild.send({ supervisor: true }, "from grandchild");
  expect([lead, bystander, child, sibling, grandchild].map(({ texts }) => texts)).toEqual([
    ["from bystander", "from child"],
    [],
    ["from grandchild"],
    [],
    ["from child"],
  ]);
});

test("a hidden child does not inherit the mail of a session whose name and directory it takes", async () => {
  const world = new World();
  const [, bystander, reviewer] = await world.joinAll("lead", "bystander", "reviewer");
  await reviewer.quit();
  expect((await bystander.send("reviewer", "private")).delivery).toBe("queued");
  const child = await world.join({ ...childOf("lead", "reviewer"), id: "another" });
  expect(child.texts).toEqual([]);
  expect((await reviewer.resume()).texts).toEqual(["private"]);
});

test("news of a child's joining, presence and leaving reaches only its supervisor", async () => {
  const { world, lead, bystander, sibling } = await family();
  const news = [lead, bystander, sibling].map(({ client }) => {
    const types: RosterEvent["type"][] = [];
    client.watchRoster(({ type }) => types.push(type));
    return types;
  });
  const late = await world.join(childOf("lead", "late"));
  await late.publish({ name: "a new name widens nothing" });
  await late.quit();
  expect(news).toEqual([["session_joined", "presence_update", "session_left"], [], []]);
});

test("an advertised child is one among the main sessions, under that name, until it disconnects", async () => {
  const { world, bystander, child, sibling, seenBy, advertise } = await family();
  expect(await advertise(child, " helper ")).toMatchObject({ name: "helper", advertised: true, isSubagent: true });
  await child.publish({ name: "renamed" });
  expect(await seenBy(bystander)).toEqual(["lead", "bystander", "helper"]);
  expect(await seenBy(child)).toEqual(["lead", "bystander", "helper", "grandchild"]);
  expect(await seenBy(sibling)).toEqual(["lead", "sibling"]);
  expect((await bystander.send("helper")).delivery).toBe("delivered");
  expect((await child.reply("hello yourself")).delivery).toBe("delivered");

  child.pipe.cut();
  await world.pass(1000);
  expect(child.client.connected).toBe(true);
  expect(await seenBy(bystander)).toEqual(["lead", "bystander"]);
  expect((await bystander.send("helper")).code).toBe("E_TARGET_NOT_FOUND");
});

test("only a hidden child can advertise, once, under a valid name that is free", async () => {
  const { lead, child, advertise } = await family();
  const refusal = (peer: Peer, name: string) => advertise(peer, name).catch(({ code }) => code);
  expect(await refusal(lead, "boss")).toBe("E_NOT_ELIGIBLE");
  for (const name of [" ", "x".repeat(129), "a\u200bb", "oqs1.x"])
    expect(await refusal(child, name)).toBe("E_INVALID_NAME");
  for (const name of ["BYSTANDER", "id-of-lead"]) expect(await refusal(child, name)).toBe("E_NAME_TAKEN");
  await advertise(child, "x".repeat(128));
  expect(await refusal(child, "again")).toBe("E_NOT_ELIGIBLE");
});

test("a supervisor is known by its Pi session ID, and by name only when the child has no ID", async () => {
  const world = new World();
  const piSessionId = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000";
  const [stable] = await world.joinAll({ name: "renamed", id: "stable", identity: { piSessionId } }, "lead");
  const reach = async (id: string, lineage: object) => {
    const child = await world.join({ name: id, identity: { isSubagent: true, ...lineage } });
    const { recipient, code } = await child.send({ supervisor: true });
    return recipient?.id ?? code;
  };
  expect(await reach("a", { supervisorName: "lead", supervisorSessionId: piSessionId })).toBe(stable.id);
  expect(await reach("b", { supervisorName: "lead", supervisorSessionId: "gone" })).toBe("E_TARGET_NOT_FOUND");
  expect(await reach("c", { supervisorName: "LEAD" })).toBe("id-of-lead");
  expect(await reach("d", { supervisorName: "subagent-chat-0199aaaa-bbbb-7ccc" })).toBe(stable.id);
  await world.join({ name: "lead", id: "namesake" });
  expect(await reach("e", { supervisorName: "lead" })).toBe("E_AMBIGUOUS_TARGET");
});
