import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { installOnce } from "../support/cache.ts";
import { holdConversation } from "../support/conversation.ts";
import { findHost } from "../support/hosts.ts";
import { until, useSandbox } from "../support/index.ts";
import { installPacked } from "../support/package.ts";
import { run } from "../support/processes.ts";

const BUN_VERSION = "1.5.0";
const BUN_PACKAGE = `@oven/bun-${process.platform}-${process.arch === "arm64" ? "aarch64" : process.arch}`;

let standalonePi: string;

// Follows Pi's own `build:binary` script.
beforeAll(async () => {
  // OpenTelemetry is an optional peer of one of Pi's libraries: npm leaves it out, but the bundler wants it.
  const dependencies = { [BUN_PACKAGE]: BUN_VERSION, "@opentelemetry/api": "1.9.0" };
  const tools = await installOnce(`bun-${BUN_VERSION}`, { dependencies });
  const { packageDir } = await findHost();
  const dir = mkdtempSync(join(tmpdir(), "parley-bun-"));
  standalonePi = join(dir, "pi");
  const manifest = readFileSync(join(packageDir, "package.json"), "utf8");
  const flags = JSON.parse(manifest).scripts["build:binary"].match(/--(no-)?compile\S*/g);
  const build = ["build", ...flags, join(packageDir, "dist/bun/cli.js"), "--outfile", standalonePi];
  await run(join(tools, BUN_PACKAGE, "bin/bun"), build, { cwd: dir, env: { ...process.env, NODE_PATH: tools } });
  cpSync(join(packageDir, "package.json"), join(dir, "package.json"));
  cpSync(join(packageDir, "dist/modes/interactive/theme"), join(dir, "theme"), { recursive: true });
  return () => rmSync(dir, { recursive: true });
});

test.each(["with", "without"])("a standalone Pi, %s Node on PATH, starts one broker and no second Pi", async (node) => {
  const sandbox = await useSandbox();
  const { extension } = await installPacked(sandbox);
  // Any Pi started in this agent directory loads this, and so is counted.
  const starts = join(sandbox.root, "starts");
  sandbox.write(
    "agent/extensions/count.ts",
    `import { appendFileSync } from "node:fs";
     export default () => appendFileSync(${JSON.stringify(starts)}, process.pid + "\\n");`,
  );

  const env = node === "with" ? {} : { PATH: sandbox.dir("empty") };
  const sessions = await holdConversation(sandbox, { command: [standalonePi], parley: extension, env });

  const pids = sessions.map(({ pid }) => pid);
  expect(new Set(readFileSync(starts, "utf8").trim().split("\n").map(Number))).toEqual(new Set(pids));
  expect(new Set(sandbox.processes().map(({ pid }) => pid))).toEqual(new Set([...pids, sandbox.brokerPid()]));

  await Promise.all(sessions.map((pi) => pi.quit()));
  await until(() => sandbox.processes().length === 0, "the idle broker to exit");
  expect(existsSync(join(sandbox.runtimeDir, "broker.sock"))).toBe(false);
});
