import { expect, test } from "vitest";
import { PEER_TEAMWORK } from "../../broker/links/protocol.ts";
import { type LinkOptions, link, Machine, ROSTER_MS, row, scriptedPeer, without } from "../federation/network.ts";
import { type ClientOptions, command, join } from "./client.ts";

async function linked(options?: LinkOptions, bobs?: ClientOptions) {
  const laptop = new Machine("laptop");
  const server = new Machine("server", laptop.clock);
  const [ann, bob] = [await join(laptop, "ann"), await join(server, "bob", bobs)];
  return { laptop, server, ann, bob, relay: await link(laptop, server, options) };
}

const extras = { urgency: "quiet", hops: 3, askHops: 4, provenance: { type: "person", typedIn: "composer" } };
const working = { acks: ["quiet"], presence: { status: "tool:bash", agent: "codex", branch: "main", repo: "/r/.git" } };

test("urgency, hop counts and the receipt's details cross a link, and the user's authority does not", async () => {
  const { ann, bob, relay } = await linked({}, working);
  expect(await ann.send("bob", "fyi", extras)).toMatchObject({ quiet: true, busy: { activity: "tool:bash" } });
  expect(bob.mail[0].message).toMatchObject({ ...extras, provenance: { type: "person" } });
  expect((await ann.request("list"))[1]).toMatchObject({ agent: "codex", branch: "main" });
  expect(JSON.stringify([relay.frames(), bob.mail])).not.toMatch(/typedIn|\.git/);
});

test("a remote broker cannot claim the user's authority, reach the person, or pass unknown fields on", async () => {
  const { laptop, ann, peer, send } = await scriptedPeer();
  const rows = [row("x", { trustedLocal: true, repo: "/r" })];
  await peer.say(
    { type: "peer_roster_delta", epoch: "e1", sequence: 2, rows, left: [], novelty: 1 },
    send({ provenance: extras.provenance, attachments: [{}] }),
    send({ to: { id: "user" } }),
  );
  expect(ann.mail.map(({ message }) => [message.provenance, message.content])).toEqual([
    [{ type: "person" }, { text: "from eve" }],
  ]);
  const listed = (await laptop.finish(ann.client.request("list", {}))).at(-1);
  expect([listed.name, listed.trustedLocal, listed.repo]).toEqual(["x", false, undefined]);
  expect((await laptop.finish(ann.client.request("attention", {}))).mail).toEqual([]);
});

test("a broker without the teamwork feature is sent none of its fields or states", async () => {
  const { laptop, server, ann, bob, relay } = await linked(without(PEER_TEAMWORK), working);
  await ann.send("bob", "fyi", extras);
  await ann.ask("bob");
  const question = bob.mail[1].message.id;
  await bob.progress(question, "waiting", { waitingFor: "person" });
  await bob.progress(question, "unanswered", { cause: "ignored" });
  expect(ann.status).toEqual({ state: "unanswered" });
  await command(server, "ci");
  await bob.quit();
  await laptop.pass(ROSTER_MS);
  const sent = JSON.stringify(relay.frames().filter(({ features }) => !features));
  expect(sent).not.toMatch(/"(urgency|hops|askHops|quiet|busy|agent|branch|mailbox|cause|waiting|waitingFor|final)"/);
});

test("causes, waiting and a final word cross a link", async () => {
  const { server, ann, bob } = await linked();
  await join(server, "bea");
  await ann.ask("bob");
  const question = bob.mail[0].message.id;
  await bob.progress(question, "unanswered", { cause: "provider_error" });
  expect(ann.status).toEqual({ state: "unanswered", cause: "provider_error" });
  await bob.progress(question, "shown");
  await bob.ask("bea");
  expect(ann.status).toEqual({ state: "waiting", waitingFor: "colleague", waitingOn: ["bea"] });
  await bob.progress(question, "unanswered", { cause: "new_session", final: true });
  expect([ann.status.final, await ann.request("questions")]).toEqual([true, []]);
});

test.each([
  [{ cause: "quit", final: true }, ({ bob }) => bob.quit()],
  [{ cause: "replaced", final: true }, ({ bob }) => bob.quit({ returning: true })],
  [{ cause: "killed" }, ({ bob }) => bob.kill()],
  [{ cause: "link_down" }, ({ relay }) => relay.cut()],
])("the asker hears %j", async (status, fault) => {
  const pair = await linked();
  await pair.ann.ask("bob");
  await fault(pair);
  await pair.laptop.pass(ROSTER_MS);
  expect(pair.ann.status).toEqual({ state: "away", ...status });
  expect(await pair.ann.request("questions")).toMatchObject(
    status.final ? [] : [{ to: { name: "bob" }, preview: "why?" }],
  );
});

test("a question's state is told again when the link is back", async () => {
  const { laptop, server, ann, relay } = await linked();
  await ann.ask("bob");
  relay.cut();
  await link(laptop, server);
  expect(ann.order.slice(-2)).toEqual(["away", "shown"]);
});

test("a question is no longer owed once its remote asker has restarted", async () => {
  const { laptop, ann, bob } = await linked();
  await ann.ask("bob");
  await ann.resume();
  await laptop.pass(ROSTER_MS);
  expect(await bob.request("owed")).toEqual([]);
});

test("the question of a killed one-time asker is withdrawn on the other machine", async () => {
  const { laptop, bob } = await linked();
  const script = await join(laptop, "script", { role: "transient", consumes: "answers" });
  await script.ask("bob");
  await script.kill();
  await laptop.pass(10_000);
  expect(bob.mail.map(({ message }) => message.kind)).toEqual(["ask", "withdrawal"]);
});

test("a deadlock through a remote party that stopped to wait ends the blocking wait", async () => {
  const { laptop, ann, bob } = await linked();
  await ann.ask("bob");
  await bob.ask("ann", { blocking: false });
  await bob.progress(bob.mail[0].message.id, "waiting", { waitingFor: "colleague" });
  await laptop.pass(1000);
  expect(ann.status).toMatchObject({ state: "ring", owed: { messageId: ann.mail[0].message.id } });
});

test("a remote session can be watched", async () => {
  const { laptop, ann, bob } = await linked({}, working);
  await ann.post({ type: "watch", watchId: "w", id: (await ann.request("list"))[1].id, blocking: true });
  expect(ann.watchUpdates).toEqual([]);
  await bob.publish({ status: "idle" });
  await laptop.pass(ROSTER_MS);
  expect(ann.watchUpdates).toMatchObject([{ state: "idle" }]);
});
