/** Real Pi sessions inside the test's own process, as an application embeds them, with a real broker. */
import { randomUUID } from "node:crypto";
import {
  type AgentSession,
  AuthStorage,
  createAgentSession,
  createEventBus,
  DefaultResourceLoader,
  type ExtensionFactory,
  SessionManager,
  SettingsManager,
} from "@mariozechner/pi-coding-agent";
import { onTestFinished, vi } from "vitest";
import { registerParleyExtension } from "../../extension.ts";
import { PARLEY_EXTENSION_REGISTER_EVENT, type ParleyExtensionChannel } from "../../extension-api.ts";
import { until, useSandbox } from "../support/index.ts";
import { ModelServer, ScriptedModel, textOf } from "../support/model.ts";
import type { ToolResult } from "../support/rpc.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { isMail, type Json } from "../support/session-file.ts";

export interface ActorOptions {
  name?: string;
  /** Default: parley alone. */
  extensions?: ExtensionFactory[];
  /** Set while the session starts. Without `keepEnv`, what parley exports is then undone, as if in another process. */
  env?: NodeJS.ProcessEnv;
  keepEnv?: boolean;
  config?: object;
  /** Gives the session a UI, whose confirmation dialogs this answers. */
  confirm?: (title: string, text: string) => boolean | Promise<boolean>;
  sessionManager?: SessionManager;
}

export class Actor {
  readonly bus = createEventBus();
  readonly model = new ScriptedModel();
  readonly notices: string[] = [];
  /** What extensions threw, from their factories and their handlers. */
  readonly errors: string[] = [];
  session!: AgentSession;

  get piId(): string {
    return this.session.sessionId;
  }

  get entries(): Json[] {
    return this.session.sessionManager.getEntries();
  }

  /** Every parley message in the history, with batches taken apart. */
  get mail(): Json[] {
    return this.entries.filter(isMail).flatMap(({ details }) => [details, ...(details.more ?? [])]);
  }

  get texts(): string[] {
    return this.mail.map(({ message }) => message.content.text);
  }

  received(text: string): Promise<Json> {
    return until(() => this.mail.find(({ message }) => message.content.text.includes(text)), `mail: ${text}`);
  }

  /** The list grows as the event is emitted. */
  record(event: string): Json[] {
    const seen: Json[] = [];
    this.bus.on(event, (data) => seen.push(data as Json));
    return seen;
  }

  join(namespace: string, onEvent = (_event: unknown) => {}): { channel: ParleyExtensionChannel; events: Json[] } {
    const joined = { events: [] } as unknown as ReturnType<Actor["join"]>;
    this.bus.emit(PARLEY_EXTENSION_REGISTER_EVENT, {
      namespace,
      ownerEligible: true,
      onReady: (channel: ParleyExtensionChannel) => Object.assign(joined, { channel }),
      onEvent: (event: Json) => joined.events.push(event) && onEvent(event),
    });
    return joined;
  }

  /** Has the model call a tool, and waits for the end of the run. */
  async call(args: object, tool = "parley"): Promise<ToolResult> {
    const id = randomUUID();
    await this.idle();
    this.model.when(id, { tool, args, id });
    this.model.when(({ body }) => body.messages.at(-1)?.tool_call_id === id, "ok");
    await this.session.prompt(id, { streamingBehavior: "followUp" });
    const { message } = await until(() => this.entries.find((entry) => entry.message?.toolCallId === id), "a result");
    return { text: textOf(message.content), details: message.details, isError: message.isError };
  }

  async idle(): Promise<void> {
    await until(() => !this.session.isStreaming, "the run to end");
  }

  /** Shuts the extensions down. */
  async quit(): Promise<void> {
    await this.session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
  }
}

export class Stage {
  readonly #server = new ModelServer();
  readonly #actors: Actor[] = [];

  private constructor(readonly sandbox: Sandbox) {}

  /** It is taken down when the current test ends. */
  static async create(): Promise<Stage> {
    const stage = new Stage(await useSandbox());
    for (const [name, value] of Object.entries(stage.sandbox.env)) vi.stubEnv(name, value);
    vi.stubEnv("PI_PARLEY_SESSION_ID", undefined);
    await stage.#server.listen();
    onTestFinished(async () => {
      await Promise.all(stage.#actors.map((actor) => actor.quit().then(() => actor.session.abort())));
      stage.#server.close();
      vi.unstubAllEnvs();
      if (stage.#server.errors.length > 0) throw stage.#server.errors[0];
    });
    return stage;
  }

  /** Runs the extensions' factories. The session starts when `begin` is called. */
  async load(options: ActorOptions): Promise<{ actor: Actor; begin(): Promise<void> }> {
    const { sandbox } = this;
    const { confirm, extensions = [registerParleyExtension] } = options;
    const actor = new Actor();
    const places = { cwd: sandbox.dir("work"), agentDir: sandbox.agentDir };
    const settingsManager = SettingsManager.inMemory({ retry: { enabled: false } });
    const authStorage = AuthStorage.inMemory();
    authStorage.setRuntimeApiKey("local", this.#server.add(actor.model));
    sandbox.config(options.config ?? {});
    const resourceLoader = new DefaultResourceLoader({
      ...places,
      settingsManager,
      eventBus: actor.bus,
      extensionFactories: extensions,
    });
    await resourceLoader.reload();
    actor.errors.push(...resourceLoader.getExtensions().errors.map(({ error }) => error));
    ({ session: actor.session } = await createAgentSession({
      ...places,
      settingsManager,
      authStorage,
      resourceLoader,
      sessionManager: options.sessionManager ?? SessionManager.create(places.cwd, sandbox.dir("sessions")),
      model: {
        id: "scripted",
        name: "scripted",
        provider: "local",
        api: "openai-completions",
        baseUrl: `${this.#server.url}/v1`,
        reasoning: false,
        input: ["text"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow: 100_000,
        maxTokens: 1000,
      },
    }));
    this.#actors.push(actor);
    if (options.name) actor.session.setSessionName(options.name);
    const plain = actor.session.extensionRunner.getUIContext();
    const uiContext = confirm && {
      ...plain,
      confirm: async (title: string, text: string) => confirm(title, text),
      notify: (text: string) => actor.notices.push(text),
    };
    const begin = () => actor.session.bindExtensions({ uiContext, onError: ({ error }) => actor.errors.push(error) });
    return { actor, begin };
  }

  async start(options: ActorOptions): Promise<Actor> {
    const before = { PI_PARLEY_SESSION_ID: process.env.PI_PARLEY_SESSION_ID };
    for (const [name, value] of Object.entries(options.env ?? {})) {
      Object.assign(before, { [name]: process.env[name] });
      vi.stubEnv(name, value);
    }
    const { actor, begin } = await this.load(options);
    await begin();
    if (!options.keepEnv) for (const [name, value] of Object.entries(before)) vi.stubEnv(name, value);
    return actor;
  }

  /** Starts each in turn, and waits until it has joined the broker. That takes it one run. */
  async online<T extends (string | ActorOptions)[]>(...all: T): Promise<{ [K in keyof T]: Actor }> {
    const actors: Actor[] = [];
    for (const options of all) {
      const actor = await this.start(typeof options === "string" ? { name: options } : options);
      const { isError, text } = await actor.call({ action: "list" });
      if (isError) throw new Error(text);
      actor.model.requests.length = 0;
      actors.push(actor);
    }
    return actors as { [K in keyof T]: Actor };
  }
}

/** The environment that an older pi-subagents gives a child. */
export function childEnv(supervisor: string, supervisorId?: string): NodeJS.ProcessEnv {
  return {
    PI_SUBAGENT_ORCHESTRATOR_TARGET: supervisor,
    PI_SUBAGENT_ORCHESTRATOR_SESSION_ID: supervisorId,
    PI_SUBAGENT_RUN_ID: "run-7",
    PI_SUBAGENT_CHILD_AGENT: "worker",
    PI_SUBAGENT_CHILD_INDEX: "0",
    PI_SUBAGENT_INTERCOM_SESSION_NAME: "subagent-worker-run-7-1",
  };
}
