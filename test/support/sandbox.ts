import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { CHECKOUT, cacheDir, NO_AGENTS_DIR } from "./cache.ts";
import { findHost, type Host } from "./hosts.ts";
import { ModelServer, ScriptedModel, type Step } from "./model.ts";
import { endProcesses, type Process, processesMarked, trackingEnv } from "./processes.ts";
import { Pi } from "./rpc.ts";
import { type Size, Terminal } from "./terminal.ts";
import { PATIENCE_MS, until } from "./wait.ts";

const MARK = "PARLEY_TEST_SANDBOX";
const MODEL_ID = "scripted";

// Only these are inherited, so no Pi under test sees the developer's own settings or API keys.
const INHERITED =
  /^(PARLEY_TEST_RUN|LANG|LC_\w+|USER|LOGNAME|SHELL|TZ|SystemRoot|SystemDrive|windir|ComSpec|PATHEXT)$/i;

export interface PiOptions {
  name?: string;
  /** The working directory, relative to the sandbox. It is created. Default: `work`. */
  cwd?: string;
  /** A session file to resume. */
  session?: string;
  script?: Step[];
  /** With false, no model is chosen on the command line. */
  model?: false;
  /** The parley extension to load, or false for none. Default: the checkout's. */
  parley?: string | false;
  /** More extensions, loaded ahead of parley. */
  extensions?: string[];
  /** More extensions, loaded after parley. */
  extensionsAfter?: string[];
  env?: NodeJS.ProcessEnv;
  args?: string[];
  /** Starts Pi some other way than through the host under test. */
  command?: Host["command"];
}

export interface Launch {
  command: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  model: ScriptedModel;
}

export interface Printed {
  code: number | null;
  stdout: string;
  stderr: string;
  model: ScriptedModel;
}

/** A throwaway home and agent directory, a model server, and every process started in them. */
export class Sandbox {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "parley-")));
  readonly agentDir = this.dir("agent");
  readonly runtimeDir = join(this.agentDir, "parley");
  /** Answers any Pi that the test did not start itself. */
  readonly defaultModel = new ScriptedModel();
  /** The environment of everything started here. What inherits it is ended by `close`. */
  readonly env: NodeJS.ProcessEnv;
  readonly host: Host;
  readonly #server = new ModelServer();

  static async create(): Promise<Sandbox> {
    const sandbox = new Sandbox(await findHost());
    await sandbox.#server.listen();
    const provider = {
      baseUrl: `${sandbox.#server.url}/v1`,
      api: "openai-completions",
      apiKey: sandbox.#server.add(sandbox.defaultModel),
      models: [{ id: MODEL_ID, contextWindow: 100_000 }],
    };
    sandbox.write("agent/models.json", { providers: { local: provider } });
    sandbox.settings({
      defaultProvider: "local",
      defaultModel: MODEL_ID,
      retry: { enabled: false },
      compaction: { keepRecentTokens: 1 },
      quietStartup: true,
    });
    return sandbox;
  }

  private constructor(host: Host) {
    this.host = host;
    const temp = cacheDir("tmp"); // Shared, because Pi and tsx keep their compiled TypeScript there.
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
      [MARK]: this.root,
      PATH: [
        join(process.env.PARLEY_TEST_RUN ?? this.root, NO_AGENTS_DIR),
        dirname(process.execPath),
        process.env.PATH,
      ].join(delimiter),
      HOME: this.dir("home"),
      TMPDIR: temp,
      ...(process.platform === "win32" ? { USERPROFILE: this.dir("home"), TEMP: temp, TMP: temp } : {}),
      ...trackingEnv(),
      PI_CODING_AGENT_DIR: this.agentDir,
      PI_OFFLINE: "1",
      PI_SKIP_VERSION_CHECK: "1",
      PI_TELEMETRY: "0",
    };
  }

  /** Creates a directory and returns its full path. */
  dir(path: string): string {
    const full = resolve(this.root, path);
    mkdirSync(full, { recursive: true, mode: 0o700 });
    return full;
  }

  /** Writes text, or anything else as JSON, and returns the file's full path. */
  write(path: string, content: string | object): string {
    const full = resolve(this.root, path);
    this.dir(dirname(full));
    writeFileSync(full, typeof content === "string" ? content : JSON.stringify(content));
    return full;
  }

  /** Writes parley's `config.json`. */
  config(content: string | object): void {
    this.write(join(this.runtimeDir, "config.json"), content);
  }

  /** Adds to Pi's `settings.json`. */
  settings(settings: object): void {
    const file = join(this.agentDir, "settings.json");
    this.write(file, { ...(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {}), ...settings });
  }

  /** Starts a Pi in RPC mode and waits until it takes commands. */
  async pi(options: string | PiOptions = {}): Promise<Pi> {
    const pi = new Pi(this.#launch(typeof options === "string" ? { name: options } : options));
    await pi.state();
    return pi;
  }

  /**
   * Starts several at once, and waits until each has joined the broker. Finding that out takes a turn,
   * which gives the session a file but is left out of `results()`, `events` and `model.requests`.
   */
  async online<T extends (string | PiOptions)[]>(...sessions: T): Promise<{ [K in keyof T]: Pi }> {
    const started = sessions.map(async (options) => {
      const pi = await this.pi(options);
      await until(
        async () => !(await pi.call({ action: "list" })).isError,
        () => `the session to join the broker: ${pi.results().at(-1)?.text}`,
        PATIENCE_MS / 2,
      );
      pi.events = pi.events.filter(({ type }) => type.startsWith("extension_"));
      pi.model.requests.length = 0;
      return pi;
    });
    return (await Promise.all(started)) as { [K in keyof T]: Pi };
  }

  /** Runs `pi -p` to its end. The code is null if it had to be killed. */
  async print(prompt: string, options: PiOptions = {}): Promise<Printed> {
    const { command, args, cwd, env, model } = this.#launch(options);
    const child = spawn(command, [...args, "-p", prompt], { cwd, env, timeout: PATIENCE_MS, killSignal: "SIGKILL" });
    child.stdin.end();
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    return { code, stdout, stderr, model };
  }

  /** Starts an interactive Pi under tmux and waits until it takes input. */
  async terminal(options: PiOptions & Size & { theme?: "dark" | "light" } = {}): Promise<Terminal> {
    this.settings({ theme: options.theme ?? "dark" });
    const dir = mkdtempSync(join(this.root, "tty-"));
    const ready = join(dir, "ready");
    const launch = this.#launch({ ...options, env: { ...options.env, PARLEY_TEST_READY_FILE: ready } });
    const terminal = new Terminal(launch, dir, options);
    await until(
      () => existsSync(ready) || !terminal.running,
      () => `Pi to start:\n${terminal.screen()}`,
    );
    await terminal.shows(/\d%\/100k/);
    return terminal;
  }

  /** Every live process that was started here, directly or not. */
  processes(): Process[] {
    return processesMarked(MARK, this.root);
  }

  /** The running broker's process ID, if there is one and it was started here. */
  brokerPid(): number | undefined {
    let pid: number;
    try {
      pid = Number(readFileSync(join(this.runtimeDir, "broker.pid"), "utf8"));
    } catch {
      return undefined;
    }
    return this.processes().find((candidate) => candidate.pid === pid)?.pid;
  }

  /** Signals the broker, waits for it to exit, and returns the ID that it had. */
  async killBroker(signal: NodeJS.Signals = "SIGKILL"): Promise<number> {
    const pid = await until(() => this.brokerPid(), "a broker");
    process.kill(pid, signal);
    await until(() => this.processes().every((candidate) => candidate.pid !== pid), "the broker to exit");
    return pid;
  }

  /** Ends every process and removes the files. Throws whatever a model's script threw. */
  async close(): Promise<void> {
    let failure: unknown;
    // On Windows, a process that is still starting is not listed yet, and keeps its directory from being removed.
    const endAndRemove = async (): Promise<boolean> => {
      await endProcesses(() => this.processes());
      return rm(this.root, { recursive: true, force: true }).then(
        () => true,
        (error) => {
          failure = error;
          return false;
        },
      );
    };
    await until(endAndRemove, () => `the sandbox to be removed: ${failure}`).finally(() => this.#server.close());
    if (this.#server.errors.length > 0) throw this.#server.errors[0];
  }

  #launch(options: PiOptions): Launch {
    const { parley = join(CHECKOUT, "extension.ts"), extensions = [], extensionsAfter = [], script = [] } = options;
    const [command, ...leading] = options.command ?? this.host.command;
    const model = new ScriptedModel();
    model.script(...script);
    const loaded = [
      join(CHECKOUT, "test/support/companion.ts"),
      ...extensions,
      ...(parley ? [parley] : []),
      ...extensionsAfter,
    ];
    const args = [
      ...leading,
      ...(options.model === false
        ? []
        : ["--provider", "local", "--model", MODEL_ID, "--api-key", this.#server.add(model)]),
      ...loaded.flatMap((path) => ["-e", path]),
      ...(options.session ? ["--session", options.session] : []),
      ...(options.args ?? []),
    ];
    const env = { ...this.env, PARLEY_TEST_NAME: options.name, ...options.env };
    return { command, args, cwd: this.dir(options.cwd ?? "work"), env, model };
  }
}
