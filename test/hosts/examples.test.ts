/** Extensions as their authors first write them, with no guard against a host's quirks, on the packed package. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { examples } from "../install/markdown.ts";
import { CHECKOUT } from "../support/cache.ts";
import { HOST, useSandbox } from "../support/index.ts";
import { installPacked, npmEnv, tarball } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Pi } from "../support/rpc.ts";
import type { Sandbox } from "../support/sandbox.ts";

/** Stands for the distribution under test. */
const PI = "@mariozechner/pi-coding-agent";

const CHANNEL = `
import type { ExtensionAPI } from "${PI}";
import { PARLEY_EXTENSION_REGISTER_EVENT, type ParleyExtensionChannel } from "pi-parley/extension-api.ts";

export default function (pi: ExtensionAPI) {
  let builds: ParleyExtensionChannel | undefined;
  const heard: unknown[] = [];
  pi.on("session_start", () => {
    pi.events.emit(PARLEY_EXTENSION_REGISTER_EVENT, {
      namespace: "builds/v1",
      ownerEligible: true,
      onReady: (ready: ParleyExtensionChannel) => { builds = ready; },
      onEvent: (event: unknown) => { heard.push(event); },
    });
  });
  pi.registerCommand("publish", {
    handler: async (text) => { if (builds?.snapshot().connected) builds.publish(text, { audience: "capable" }); },
  });
  pi.registerCommand("heard", { handler: async (_text, ctx) => ctx.ui.notify(JSON.stringify(heard)) });
}`;

/** `when` is a statement that calls `announce`. */
const outbox = (name: string, when: string) => `
import type { ExtensionAPI } from "${PI}";
import {
  PARLEY_EXTENSION_REGISTRY_READY_EVENT,
  PARLEY_OUTBOX_REQUEST_EVENT,
  PARLEY_OUTBOX_RESULT_EVENT,
  type ParleyOutboxResult,
} from "pi-parley/extension-api.ts";

export default function (pi: ExtensionAPI) {
  const statuses: string[] = [];
  pi.events.on(PARLEY_OUTBOX_RESULT_EVENT, (data) => {
    const result = data as ParleyOutboxResult;
    if (result.requestId === "${name}") statuses.push(result.status);
  });
  const announce = () =>
    pi.events.emit(PARLEY_OUTBOX_REQUEST_EVENT, {
      version: 1,
      requestId: "${name}",
      extensionId: "deploys",
      extensionName: "Deploys",
      to: "reviewer",
      message: "Deployed from ${name}.",
    });
  ${when};
  pi.registerCommand("${name}", { handler: async (_text, ctx) => ctx.ui.notify(statuses.join()) });
}`;

const OUTBOXES = {
  "early-factory": outbox("early-factory", "pi.events.on(PARLEY_EXTENSION_REGISTRY_READY_EVENT, announce)"),
  "early-start": outbox("early-start", 'pi.on("session_start", announce)'),
  "late-factory": outbox("late-factory", "announce()"),
};

const EMBEDDING = `
import type { ExtensionAPI } from "${PI}";
import { registerParleyExtension } from "pi-parley/extension";

export default function studio(pi: ExtensionAPI) {
  pi.registerCommand("studio", { handler: async () => {} });
  registerParleyExtension(pi, {
    resolvePresenceName(candidate, context) {
      return context.kind === "advertised" ? "studio:helper:" + (candidate ?? "new") : "studio:" + (candidate ?? "new");
    },
  });
}`;

/** test/install/federation.test.ts runs a link. This has the types of the other options. */
const FEDERATION = `
import { attachBrokers, type BrokerHostAccess, inspectBroker, type ScopeBinding } from "pi-parley/federation";

export async function linkOnce(deskAccess: BrokerHostAccess, rackAccess: BrokerHostAccess, signal: AbortSignal) {
  const [desk, rack] = [await inspectBroker(deskAccess, { signal }), await inspectBroker(rackAccess, { signal })];
  const scopes = (here: string, there: string): ScopeBinding[] => [
    { localScopeId: "release", localScopeAlias: here, remoteScopeAlias: there },
  ];
  const link = await attachBrokers({
    initiator: { broker: desk, originLabel: "Desk", scopeBindings: scopes("desk", "rack") },
    acceptor: { broker: rack, originLabel: "Rack", scopeBindings: scopes("rack", "desk") },
    signal,
    timeoutMs: 5000,
  });
  await link.close();
}`;

/** What a command shows the person. */
async function shownBy(pi: Pi, command: string): Promise<string> {
  const from = pi.events.length;
  await pi.begin(command);
  return (await pi.event(({ method }) => method === "notify", from)).message;
}

async function expectNoErrors(...sessions: Pi[]): Promise<void> {
  for (const pi of sessions) {
    expect(await pi.quit()).toBe(0);
    expect([pi.stderr, pi.events.filter(({ type }) => type === "extension_error")]).toEqual(["", []]);
  }
}

/** The compiler's complaints. Only the Pi under test can be imported, under its own name. */
function typeErrors(sandbox: Sandbox, project: string, sources: string[], options = {}): Promise<string> {
  const { packageDir, nodeModules } = sandbox.host;
  const distribution = packageDir.slice(nodeModules.length + 1).replaceAll("\\", "/");
  const files = sources.map((source, index) =>
    sandbox.write(join(project, `example-${index}.ts`), source.replaceAll(PI, distribution)),
  );
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true, // Pi's own types need this.
    module: "NodeNext",
    types: ["node"],
    typeRoots: [join(CHECKOUT, "node_modules/@types")],
    paths: { [distribution]: [join(packageDir, "dist/index.d.ts")] },
    ...options,
  };
  sandbox.write(join(project, "tsconfig.json"), { compilerOptions, files });
  return run(join(CHECKOUT, "node_modules/.bin/tsc"), ["-p", project]).catch((error) => error.stdout || error);
}

test(`the examples, and those in the manual, pass tsc --strict with only Pi ${HOST} installed`, async () => {
  const sandbox = await useSandbox();
  const { project } = await installPacked(sandbox);
  expect(await typeErrors(sandbox, project, [EMBEDDING, FEDERATION])).toBe("");
  const manual = examples(/^ts$/, ["docs/extension-api.md"]).map(({ code }) => code);
  expect(manual).toHaveLength(3);
  const sources = [CHANNEL, ...Object.values(OUTBOXES), ...manual];
  expect(await typeErrors(sandbox, project, sources, { allowImportingTsExtensions: true })).toBe("");
});

test(`a channel in the extensions folder hears each payload once, across a new session of Pi ${HOST}`, async () => {
  const sandbox = await useSandbox();
  const folder = sandbox.dir("agent/extensions");
  await run("npm", ["install", "--prefix", folder, await tarball()], { cwd: sandbox.root, env: npmEnv(sandbox) });
  sandbox.write(join(folder, "builds.ts"), CHANNEL);
  const parley = join(folder, "node_modules/pi-parley/extension.ts");
  const [first, second] = await sandbox.online({ name: "first", parley }, { name: "second", parley });
  await second.newSession();
  await second.call({ action: "list" });

  await second.begin("/publish green");
  await second.begin("/publish done");
  for (const pi of [first, second]) {
    await expect.poll(() => shownBy(pi, "/heard")).toContain('"done"');
    expect((await shownBy(pi, "/heard")).match(/"green"/g)).toHaveLength(1);
  }
  await expectNoErrors(first, second);
});

test(`an outbox request made before the session opens is sent when it does, under Pi ${HOST}`, async () => {
  const sandbox = await useSandbox();
  const { project, extension: parley } = await installPacked(sandbox);
  const files = Object.entries(OUTBOXES).map(([name, source]) => sandbox.write(join(project, `${name}.ts`), source));
  const [reviewer] = await sandbox.online({ name: "reviewer", parley });
  const sender = await sandbox.pi({ parley, extensions: files.slice(0, 2), extensionsAfter: files.slice(2) });
  for (const name of Object.keys(OUTBOXES)) {
    await reviewer.model.saw(`Deployed from ${name}.`);
    await expect.poll(() => shownBy(sender, `/${name}`)).toBe("sent");
  }
  await expectNoErrors(sender, reviewer);
});

test(`an application embeds parley under its own names in Pi ${HOST}`, async () => {
  const sandbox = await useSandbox();
  const { project } = await installPacked(sandbox);
  const options = { parley: sandbox.write(join(project, "studio.ts"), EMBEDDING) };
  const [editor, mixer] = await sandbox.online({ ...options, name: "editor" }, { ...options, name: "mixer" });
  await editor.call({ action: "send", to: "studio:mixer", message: "The cut is ready." });
  expect((await mixer.model.saw("The cut is ready.")).news).toContain("studio:editor");
  await expectNoErrors(editor, mixer);
});
