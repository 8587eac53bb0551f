import { createHook } from "node:async_hooks";
import { existsSync } from "node:fs";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { expect, test } from "vitest";
import * as entry from "../../extension.ts";
import { PARLEY_EXTENSION_REGISTRY_READY_EVENT } from "../../extension-api.ts";
import * as root from "../../index.ts";
import { until } from "../support/index.ts";
import { type Actor, childEnv, Stage } from "./stage.ts";

const { registerParleyExtension } = entry;
const CLAIM = "pi-parley:extension-runtime-claim:v1";

const wrapper = (resolvePresenceName: unknown) => (pi: ExtensionAPI) =>
  registerParleyExtension(pi, { resolvePresenceName } as never);
const prefixed = (candidate: string | undefined, { kind }: { kind: string }) => ` app:${kind}:${candidate ?? "none"} `;
const parleyTools = ({ session }: Actor) =>
  session.extensionRunner.getAllRegisteredTools().filter(({ definition }) => definition.name === "parley");

/** Every name under which `watcher` has been told of another session. */
async function namesSeenBy(watcher: Actor) {
  const { events, channel } = watcher.join("watch");
  await channel.listSessions();
  return () => [
    ...new Set(events.flatMap(({ session }) => (session && session.id !== watcher.piId ? session.name : []))),
  ];
}

test("both entry points export the function by name and as their default", () => {
  for (const exported of [entry.default, root.default, root.registerParleyExtension])
    expect(exported).toBe(registerParleyExtension);
});

test("the resolver decides the name on every path that publishes one", async () => {
  const stage = await Stage.create();
  const [watcher] = await stage.online("watcher");
  const names = await namesSeenBy(watcher);
  const [app] = await stage.online({ extensions: [wrapper(prefixed)] });
  await app.call({ action: "list", profile: { name: "profiled" } });
  const renamed = await app.call({ action: "rename", name: "renamed" });
  expect(renamed.details.selfProfile).toMatchObject({ name: "renamed", parleyName: "app:session:renamed" });
  await app.session.prompt("/alias aliased");
  app.session.setSessionName("by-host");
  await until(() => names().includes("app:session:by-host"));

  await stage.sandbox.killBroker();
  await app.call({ action: "send", to: "watcher", message: "Back again." });
  expect((await watcher.received("Back again.")).from.name).toBe("app:session:by-host");

  const [child] = await stage.online({ extensions: [wrapper(prefixed)], env: childEnv("nobody") });
  await child.call({ action: "advertise", name: "helper" });
  await expect
    .poll(names)
    .toEqual([
      ...["none", "profiled", "renamed", "aliased", "by-host"].map((name) => `app:session:${name}`),
      "app:advertised:helper",
    ]);
});

test("a resolver that fails stops the start or the operation, and the raw name never gets out", async () => {
  const stage = await Stage.create();
  const [watcher] = await stage.online("watcher");
  const names = await namesSeenBy(watcher);
  const refuse = () => {
    throw new Error("not allowed");
  };
  for (const resolver of [refuse, () => " ", () => 7, async () => refuse()]) {
    const app = await stage.start({ name: "secret", extensions: [wrapper(resolver)], confirm: () => true });
    const listed = await app.call({ action: "list" });
    expect(listed).toMatchObject({ isError: true, text: expect.stringContaining("resolvePresenceName failed") });
    expect(app.notices).toEqual([expect.stringContaining("resolvePresenceName failed")]);
  }

  const picky = (candidate: string) => (candidate === "secret" ? refuse() : `app:${candidate}`);
  const env = childEnv("watcher");
  const [app] = await stage.online({ name: "fine", extensions: [wrapper(picky)], env, confirm: () => true });
  for (const action of ["rename", "advertise"])
    expect((await app.call({ action, name: "secret" })).details).toMatchObject({ code: "E_INVALID_NAME" });
  expect(app.session.sessionName).toBe("fine");
  app.session.setSessionName("secret");
  await until(() => app.notices.length > 0);
  await app.call({ action: "send", to: "watcher", message: "Still me." });
  await watcher.received("Still me.");
  expect(names()).toEqual(["app:fine"]);
});

test.each([
  ["first", [wrapper(prefixed), registerParleyExtension]],
  ["last", [registerParleyExtension, wrapper(prefixed)]],
  ["twice", [wrapper(prefixed), wrapper(prefixed)]],
])("with the wrapper loaded %s there is one parley, with its names, after a reload too", async (_, extensions) => {
  const { actor, begin } = await (await Stage.create()).load({ name: "main", extensions });
  const ready = actor.record(PARLEY_EXTENSION_REGISTRY_READY_EVENT);
  await begin();
  for (let loads = 0; loads < 2; loads++) {
    expect(parleyTools(actor)).toHaveLength(1);
    const { details } = await actor.call({ action: "status" });
    expect(details).toMatchObject({ sessionCount: 1, selfProfile: { parleyName: "app:session:main" } });
    await actor.session.reload();
  }
  expect(ready).toEqual([{ version: 1 }, { version: 1 }]);
  expect(actor.errors).toEqual([]);
});

test("conflicting, late, unusable and mistyped options throw", async () => {
  const stage = await Stage.create();
  const errorsOf = async (...extensions: ((pi: ExtensionAPI) => unknown)[]) =>
    (await stage.load({ extensions: extensions as never })).actor.errors.join();
  const rival = wrapper(() => "rival");
  expect(await errorsOf(wrapper(prefixed), rival)).toContain("a different resolvePresenceName");
  const olderOwner = (pi: ExtensionAPI) => pi.events.on(CLAIM, (request) => (request as { claim(): void }).claim());
  expect(await errorsOf(olderOwner, wrapper(prefixed))).toContain("cannot take resolvePresenceName");
  expect(await errorsOf(olderOwner, registerParleyExtension)).toBe("");

  let api!: ExtensionAPI;
  const keep = (pi: ExtensionAPI) => {
    api = pi;
  };
  const [late] = await stage.online({ name: "raw", extensions: [registerParleyExtension, keep] });
  expect(() => wrapper(prefixed)(api)).toThrow("after parley had published");
  expect(() => wrapper("prefix")(api)).toThrow(TypeError);
  expect(() => registerParleyExtension(api, null as never)).toThrow(TypeError);
  expect((await late.call({ action: "status" })).details.selfProfile.parleyName).toBe("raw");
});

test("the factory starts nothing and says that it is ready last, and shutdown gives up the claim", async () => {
  const stage = await Stage.create();
  const started: string[] = [];
  const hook = createHook({ init: (_id, type) => type !== "PROMISE" && started.push(type) });
  let joined = false;
  const watched = (pi: ExtensionAPI) => {
    pi.events.on(PARLEY_EXTENSION_REGISTRY_READY_EVENT, () => {
      const onReady = () => {
        joined = true;
      };
      pi.events.emit("parley:extension-register", { namespace: "early", ownerEligible: true, onReady, onEvent() {} });
    });
    hook.enable();
    registerParleyExtension(pi);
    hook.disable();
  };
  const { actor, begin } = await stage.load({ extensions: [watched] });
  expect({ started, joined }).toEqual({ started: [], joined: true });
  expect(stage.sandbox.processes()).toEqual([]);
  expect(existsSync(`${stage.sandbox.runtimeDir}/broker.sock`)).toBe(false);

  const owners = () => {
    const claims: unknown[] = [];
    actor.bus.emit(CLAIM, { version: 1, claim: (configure: unknown) => claims.push(configure) });
    return claims;
  };
  await begin();
  expect(owners()).toEqual([expect.any(Function)]);
  await actor.quit();
  expect(owners()).toEqual([]);
});

test("in an application that never announces the session, the first operation starts it", async () => {
  const { actor } = await (await Stage.create()).load({ name: "quiet", extensions: [wrapper(prefixed)] });
  const { details } = await actor.call({ action: "status" });
  expect(details).toMatchObject({ connected: true, selfProfile: { parleyName: "app:session:quiet" } });
});
