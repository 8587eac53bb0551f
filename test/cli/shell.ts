import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { dialer } from "../../broker/client/dial.ts";
import { loadConfig } from "../../config.ts";
import { Conversation } from "../../conversation/conversation.ts";
import { ScriptHost } from "../../conversation/script-host.ts";
import { systemClock } from "../../lib/clock.ts";
import { CHECKOUT } from "../support/cache.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import type { Json } from "../support/session-file.ts";
import { includes, until } from "../support/wait.ts";

const SOURCES = /\.ts$|^(agents|broker|cli|conversation|federation|lib|log|package\.json|tsconfig\.json)$/;

/** Builds a copy of the package, which leaves `dist/` alone. It lies inside the checkout, and so finds its dependencies. */
export async function buildCommand(
  change?: (dir: string) => void,
): Promise<{ dir: string; bin: string; remove(): void }> {
  const parent = join(CHECKOUT, ".cache", "builds");
  mkdirSync(parent, { recursive: true });
  const dir = mkdtempSync(join(parent, "parley-cli-"));
  for (const name of readdirSync(CHECKOUT).filter((name) => SOURCES.test(name)))
    cpSync(join(CHECKOUT, name), join(dir, name), { recursive: true });
  change?.(dir);
  await run(process.execPath, [join(CHECKOUT, "scripts/build.mjs"), "cli"], { cwd: dir });
  return { dir, bin: join(dir, "dist/cli.js"), remove: () => rmSync(dir, { recursive: true }) };
}

interface RunOptions {
  input?: string | Buffer;
  env?: NodeJS.ProcessEnv;
  stdio?: StdioOptions;
}

/** One running `pi-parley`. */
export class Running {
  stdout = "";
  stderr = "";
  code: number | null = null;
  readonly ended: Promise<this>;

  constructor(readonly child: ChildProcess) {
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("utf8").on("data", (chunk) => {
        this[name] += chunk;
      });
    }
    this.ended = once(child, "close").then(([code]) => Object.assign(this, { code }));
  }

  /** Each whole line of standard output, as JSON. */
  get lines(): Json[] {
    return this.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  get json(): Json {
    return JSON.parse(this.stdout);
  }

  async prints(pattern: string | RegExp): Promise<void> {
    await until(
      () => includes(this.stdout, pattern),
      () => `${pattern} in:\n${this.stdout}${this.stderr}`,
    );
  }

  kill(signal: NodeJS.Signals = "SIGINT"): Promise<this> {
    this.child.kill(signal);
    return this.ended;
  }
}

/** Runs the command as a whole process, in a sandbox's agent directory. */
export class Shell {
  constructor(
    readonly sandbox: Sandbox,
    readonly bin: string,
    readonly env: NodeJS.ProcessEnv = {},
  ) {}

  /** A string of arguments is split at its spaces. */
  start(args: string | string[], { input, env, stdio }: RunOptions = {}): Running {
    const child = spawn(process.execPath, [this.bin, ...(Array.isArray(args) ? args : args.split(" "))], {
      cwd: this.sandbox.dir("work"),
      env: { ...this.sandbox.env, ...this.env, ...env },
      stdio,
    });
    child.stdin?.on("error", () => {}).end(input);
    return new Running(child);
  }

  run(args: string | string[], options?: RunOptions): Promise<Running> {
    return this.start(args, options).ended;
  }

  /** The result of a call that has to succeed. */
  async lines(args: string | string[], options?: RunOptions): Promise<Json[]> {
    const call = await this.run([...(Array.isArray(args) ? args : args.split(" ")), "--json"], options);
    if (call.code !== 0) throw new Error(`pi-parley ${args} exited with ${call.code}: ${call.stderr}`);
    return call.lines;
  }

  async json(args: string | string[], options?: RunOptions): Promise<Json> {
    return (await this.lines(args, options))[0];
  }

  /** Waits for a row of the overview. */
  sees(matches: (row: Json) => unknown): Promise<Json> {
    return until(async () => (await this.json("watch --once")).find(matches), `a row where ${matches}`);
  }

  /** A session in the command's own directory, for the caller to close. */
  async session(name: string): Promise<Conversation> {
    const config = loadConfig(this.sandbox.env);
    const conversation = new Conversation({
      config,
      clock: systemClock,
      dial: dialer(config.paths),
      host: new ScriptHost(this.sandbox.dir("work"), { name, model: "none" }),
      identity: { id: `id-of-${name}`, endpointEpoch: name, pid: process.pid, startedAt: Date.now(), role: "session" },
    });
    await this.json("list");
    await conversation.client.request("ping", {});
    return conversation;
  }

  /** Makes each name one that can be written to. */
  async open(...names: string[]): Promise<void> {
    for (const name of names) await this.lines(["inbox", "--as", name]);
  }
}
