import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { CHECKOUT } from "../support/cache.ts";
import { needsProgram, parley, until, useSandbox } from "../support/index.ts";
import { installPacked, npmEnv, tarball } from "../support/package.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { serveGit } from "./servers.ts";

/** Valid as JavaScript and as TypeScript. It holds the link until its input ends. */
const CONTROLLER = `
import { attachBrokers, createLocalBrokerAccess, inspectBroker } from "pi-parley/federation";

const laptop = await inspectBroker(createLocalBrokerAccess({ agentDir: process.argv[2] }));
const server = await inspectBroker(createLocalBrokerAccess({ agentDir: process.argv[3] }));
const link = await attachBrokers({
  initiator: {
    broker: laptop,
    originLabel: "Laptop",
    scopeBindings: [{ localScopeId: null, localScopeAlias: "laptop", remoteScopeAlias: "server" }],
  },
  acceptor: {
    broker: server,
    originLabel: "Server",
    scopeBindings: [{ localScopeId: "team", localScopeAlias: "server", remoteScopeAlias: "laptop" }],
  },
});
process.stdin.resume().on("end", () => link.close());
console.log((await link.completion).status);
`;

async function converseOverLink(laptop: Sandbox, project: string) {
  const server = await useSandbox();
  const extension = join(project, "node_modules/pi-parley/extension.ts");
  const env = { PI_PARLEY_SCOPE_ID: "team", PI_PARLEY_TRANSPORT: "tcp" };
  const [[planner], [builder]] = await Promise.all([
    laptop.online({ name: "planner", parley: extension }),
    server.online({ name: "builder", parley: extension, env }),
  ]);
  const script = laptop.write(join(project, "link.js"), CONTROLLER);
  const controller = spawn(process.execPath, [script, laptop.agentDir, server.agentDir], {
    env: laptop.env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const roster = async () => (await planner.call({ action: "list" })).text;
  await until(async () => controller.exitCode !== null || (await roster()).includes("remote:"), "the link");
  expect(await roster()).toMatch(/"builder".*remote:Server \(text conversations\)/);

  builder.model.when("> Which port?", parley({ action: "reply", message: "Port 8443." }));
  const asked = await planner.call({ action: "ask", to: "builder", message: "Which port?" });
  expect(asked).toMatchObject({ isError: false, text: expect.stringContaining("Port 8443.") });
  expect((await builder.model.saw("> Which port?")).news).toContain('"planner" on "Laptop"');

  const handle = asked.details.replyMessageId;
  expect(handle).toMatch(/^[0-9a-f]{12}$/);
  expect((await planner.call({ action: "read", messageId: handle })).text).toContain("Port 8443.");
  const thanked = await planner.call({ action: "reply", replyTo: handle, message: "Noted." });
  expect(thanked.details).toMatchObject({ delivery: "delivered" });
  await builder.received("Noted.");

  const waiting = planner.call({ action: "ask", to: "builder", message: "And the host?" });
  await builder.received("And the host?");
  const ended = Promise.all([once(createInterface(controller.stdout), "line"), once(controller, "exit")]);
  controller.stdin.end();
  expect(await ended).toEqual([["closed"], [0, null]]);
  expect((await waiting).details).toMatchObject({ error: true, waitEnd: "away" });
  expect(await roster()).not.toContain("remote:");
}

async function typeCheck(sandbox: Sandbox, project: string) {
  const misuse = `
    import { BrokerAttachmentError, type BrokerHostAccess, type ScopeBinding } from "pi-parley/federation";
    export type Used = [BrokerHostAccess, ScopeBinding];
    // @ts-expect-error
    new BrokerAttachmentError("E_NO_SUCH_CODE");`;
  sandbox.write(join(project, "typed.ts"), CONTROLLER + misuse);
  const compilerOptions = { module: "nodenext", strict: true, noEmit: true, types: ["node"] };
  const typeRoots = [join(CHECKOUT, "node_modules/@types")];
  sandbox.write(join(project, "tsconfig.json"), {
    compilerOptions: { ...compilerOptions, typeRoots },
    files: ["typed.ts"],
  });
  await run(join(CHECKOUT, "node_modules/.bin/tsc"), ["-p", project]).catch(({ stdout }) => expect.fail(stdout));
}

test("from the packed tarball, plain Node links two real Pi sessions", async () => {
  const sandbox = await useSandbox();
  const { project } = await installPacked(sandbox);
  await typeCheck(sandbox, project);
  await converseOverLink(sandbox, project);
});

test("a broker whose files have been updated refuses to link, and goes on serving its sessions", async () => {
  const sandbox = await useSandbox();
  const { extension, packageDir } = await installPacked(sandbox);
  const [planner] = await sandbox.online({ name: "planner", parley: extension });
  const pid = sandbox.brokerPid();
  appendFileSync(join(packageDir, "broker/links/link.ts"), "// A later release.\n");
  const inspecting = inspectBroker(createLocalBrokerAccess({ agentDir: sandbox.agentDir }));
  await expect(inspecting).rejects.toMatchObject({ code: "E_BROKER_PROTOCOL" });
  expect(readFileSync(join(sandbox.runtimeDir, "broker.log"), "utf8")).toContain("pi-parley broker restart");
  expect([(await planner.call({ action: "list" })).isError, sandbox.brokerPid()]).toEqual([false, pid]);
});

test("publint finds no error in the packed package", async () => {
  const args = ["run", await tarball(), "--level", "error"];
  await run(join(CHECKOUT, "node_modules/.bin/publint"), args).catch(({ stdout }) => expect.fail(stdout));
});

describe("with git", () => {
  needsProgram("git");

  test("from a git dependency, plain Node links two real Pi sessions", { timeout: 300_000 }, async () => {
    const sandbox = await useSandbox();
    const project = sandbox.dir("project");
    sandbox.write(join(project, "package.json"), { private: true, type: "module" });
    await run("npm", ["install", await serveGit(sandbox)], { cwd: project, env: npmEnv(sandbox) });
    await typeCheck(sandbox, project);
    await converseOverLink(sandbox, project);
  });
});
