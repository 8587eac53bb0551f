/** A real coding agent in a terminal, offline, with a scripted model. */
import { randomUUID } from "node:crypto";
import { chmodSync, cpSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../support/cache.ts";
import { parley } from "../support/model.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { Terminal } from "../support/terminal.ts";
import { until } from "../support/wait.ts";
import { assertIsolated, modulesOf } from "./isolation.ts";
import { AgentModel } from "./model.ts";
import { type AgentName, PACKAGES } from "./packages.ts";

interface Recipe {
  /** Writes a configuration that skips onboarding, and returns the environment. */
  configure(sandbox: Sandbox, url: string, cwd: string): NodeJS.ProcessEnv;
  /** On the screen once it takes input. */
  ready: string | RegExp;
  resume(id: string): string[];
  /** Matches the command line of each of its processes. */
  processes: RegExp;
}

const RECIPES: Record<AgentName, Recipe> = {
  claude: {
    configure(sandbox, url, cwd) {
      sandbox.write("home/.claude/.claude.json", {
        hasCompletedOnboarding: true,
        hasSeenAutoDefaultNudge: true,
        theme: "dark",
        customApiKeyResponses: { approved: ["dummy"], rejected: [] },
        projects: { [cwd]: { hasTrustDialogAccepted: true } },
      });
      const permissions = { defaultMode: "default", allow: ["mcp__plugin_parley_parley__parley"] };
      sandbox.write("home/.claude/settings.json", { permissions });
      return {
        CLAUDE_CONFIG_DIR: sandbox.dir("home/.claude"),
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: "dummy",
        DISABLE_AUTOUPDATER: "1",
      };
    },
    ready: "for shortcuts",
    resume: (id) => ["--resume", id],
    processes: /claude/,
  },
  codex: {
    configure(sandbox, url, cwd) {
      const lines = [
        'model = "scripted"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false',
        `[model_providers.mock]\nname = "mock"\nbase_url = "${url}/v1"\nwire_api = "responses"\nenv_key = "MOCK_KEY"`,
        "[analytics]\nenabled = false",
        `[projects."${cwd}"]\ntrust_level = "trusted"`,
      ];
      sandbox.write("home/.codex/config.toml", `${lines.join("\n")}\n`);
      return { MOCK_KEY: "dummy" };
    },
    ready: "scripted default",
    resume: (id) => ["resume", id],
    processes: /codex/,
  },
  opencode: {
    configure(sandbox, url) {
      const models = { scripted: { limit: { context: 200_000, output: 8000 } } };
      const mock = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1`, apiKey: "dummy" }, models };
      const dir = sandbox.dir("home/.config/opencode");
      sandbox.write(`${dir}/opencode.json`, {
        model: "mock/scripted",
        enabled_providers: ["mock"],
        provider: { mock },
      });
      // With any plugin, OpenCode waits to install this package unless it finds a finished install.
      const dependencies = { "@opencode-ai/plugin": PACKAGES.opencode.dependencies["@opencode-ai/plugin"] };
      sandbox.write(`${dir}/package.json`, { dependencies });
      sandbox.write(`${dir}/package-lock.json`, { lockfileVersion: 3, packages: { "": { dependencies } } });
      cpSync(`${modulesOf("opencode")}/@opencode-ai`, `${dir}/node_modules/@opencode-ai`, { recursive: true });
      return {
        OPENCODE_DISABLE_AUTOUPDATE: "1",
        OPENCODE_DISABLE_MODELS_FETCH: "1",
        OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      };
    },
    ready: "ctrl+p",
    resume: (id) => ["--session", id],
    processes: /opencode/,
  },
  omp: {
    configure(sandbox, url) {
      const models = [{ id: "scripted", name: "scripted", contextWindow: 200_000, maxTokens: 8000 }];
      const mock = { baseUrl: `${url}/v1`, apiKey: "dummy", api: "openai-completions", models };
      // It takes PI_CODING_AGENT_DIR for its own directory too. JSON is YAML.
      sandbox.write("agent/models.yml", { providers: { mock } });
      const startup = { setupWizard: false, checkUpdate: false };
      sandbox.write("agent/config.yml", { modelRoles: { default: "mock/scripted" }, startup });
      return {};
    },
    ready: "scripted",
    resume: (id) => ["--resume", id],
    processes: /oh-my-pi/,
  },
};

export class Agent {
  readonly model = new AgentModel();
  readonly cwd: string;
  env: NodeJS.ProcessEnv = {};
  terminal!: Terminal;

  /** Configures the agent in the sandbox's home and puts it on the PATH. Parley is not yet set up in it. */
  static async install(sandbox: Sandbox, name: AgentName): Promise<Agent> {
    assertIsolated();
    const agent = new Agent(sandbox, name);
    const command = PACKAGES[name].command(modulesOf(name)).join(" ");
    chmodSync(sandbox.write(`bin/${name}`, `#!/bin/sh\nexec ${command} "$@"\n`), 0o755);
    agent.env = {
      ...sandbox.env,
      ...RECIPES[name].configure(sandbox, await agent.model.listen(), agent.cwd),
      PATH: `${sandbox.dir("bin")}:${sandbox.env.PATH}`,
      SHELL: "/bin/sh",
    };
    return agent;
  }

  /** Installs it, sets parley up, and starts a session that has had one prompt. */
  static async start(sandbox: Sandbox, name: AgentName): Promise<Agent> {
    const agent = await Agent.install(sandbox, name);
    await agent.command("setup", name);
    await agent.open();
    await agent.prompt();
    return agent;
  }

  private constructor(
    private readonly sandbox: Sandbox,
    readonly name: AgentName,
  ) {
    this.cwd = sandbox.dir("work");
  }

  /** Runs `pi-parley` where this agent is installed. */
  command(...args: string[]): Promise<string> {
    return run(process.execPath, [join(CHECKOUT, "dist/cli.js"), ...args], { env: this.env, cwd: this.cwd });
  }

  async open(...args: string[]): Promise<void> {
    // The shell drops the arguments that Terminal adds for Pi.
    const launch = { command: "sh", args: ["-c", `exec ${this.name} ${args.join(" ")}`], cwd: this.cwd, env: this.env };
    const dir = mkdtempSync(join(this.sandbox.root, "tty-"));
    this.terminal = new Terminal({ ...launch, model: this.model }, dir, { columns: 150, rows: 45 });
    await this.terminal.shows(RECIPES[this.name].ready);
  }

  resume(id: string): Promise<void> {
    return this.open(...RECIPES[this.name].resume(id));
  }

  /** Types a line, and presses Enter until it has had its effect. An Enter that comes too soon is taken as pasted. */
  async submit(text: string, hasWorked: () => unknown): Promise<void> {
    const { terminal } = this;
    const explain = (): string => `${this.name} to take "${text}":\n${terminal.screen()}`;
    const repeat = async (act: () => void, isDone: () => unknown, everyMs: number): Promise<void> => {
      await until(() => {
        act();
        return until(isDone, "", everyMs).catch(() => false);
      }, explain);
    };
    const type = (): void => {
      terminal.press("C-u");
      terminal.type(text);
    };
    await repeat(type, () => terminal.screen().includes(text), 3000);
    await repeat(() => terminal.press("Enter"), hasWorked, 700);
  }

  /** Sends a prompt, whose request gets this step. Returns when the model has the request. */
  async prompt(step: Parameters<AgentModel["when"]>[1] = "ok"): Promise<void> {
    const cue = `Step ${randomUUID().slice(0, 6)}.`;
    this.model.when(cue, step);
    await this.submit(cue, () => this.model.requests.some(({ text }) => text.includes(cue)));
  }

  /** Has the model call parley, and waits for the request that shows it this in the result. */
  async call(args: object, expected: string | RegExp): Promise<string> {
    await this.prompt(parley(args));
    return (await this.model.read(expected)).news;
  }

  /** Kills every process of this agent that the sandbox started, with parley's own among them. */
  kill(...others: number[]): void {
    const own = this.sandbox.processes().filter(({ command }) => /^(?!tmux|.*broker)/.test(command));
    const pids = own.filter(({ command }) => RECIPES[this.name].processes.test(command)).map(({ pid }) => pid);
    for (const pid of new Set([...others, ...pids])) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It went with its parent.
      }
    }
  }
}
