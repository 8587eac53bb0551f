import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { type ScriptedModel, type ToolCall, textOf } from "./model.ts";
import type { Launch } from "./sandbox.ts";
import { isMail, type Json, readEntries } from "./session-file.ts";
import { includes, until } from "./wait.ts";

export interface ToolResult {
  text: string;
  details: Json;
  isError: boolean;
}

/** A real Pi process in RPC mode. */
export class Pi extends EventEmitter<{ event: [Json] }> {
  /** Everything that Pi has written to stdout: events, responses and UI requests. */
  events: Json[] = [];
  readonly model: ScriptedModel;
  readonly cwd: string;
  stderr = "";
  sessionId = "";
  sessionFile: string | undefined;
  /** The exit code or signal, once Pi has exited. */
  exit: number | string | undefined;
  readonly #child: ChildProcessWithoutNullStreams;

  constructor({ command, args, cwd, env, model }: Launch) {
    super();
    this.model = model;
    this.cwd = cwd;
    this.#child = spawn(command, [...args, "--mode", "rpc"], { cwd, env });
    this.#child.on("error", (error) => {
      this.stderr += error.message;
    });
    this.#child.on("close", (code, signal) => {
      this.exit = signal ?? code ?? undefined;
    });
    this.#child.stdin.on("error", () => {}); // Whoever waits for the answer reports the exit.
    this.#child.stderr.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    // Not readline, which may also split at the Unicode separators that JSON leaves unescaped.
    let partial = "";
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (partial + text).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) {
        const event = JSON.parse(line);
        this.events.push(event);
        this.emit("event", event);
      }
    });
  }

  get pid(): number {
    return this.#child.pid as number;
  }

  /** Writes one line and expects no response, as for `extension_ui_response`. */
  write(line: Json): void {
    this.#child.stdin.write(`${JSON.stringify(line)}\n`);
  }

  /** Sends any RPC command and returns its data. Rejects if Pi refuses it. */
  async rpc(type: string, fields: Json = {}): Promise<Json> {
    const id = randomUUID();
    const from = this.events.length;
    this.write({ ...fields, type, id });
    const response = await this.event((event) => event.id === id, from, `a response to ${type}`);
    if (!response.success) throw new Error(`Pi refused ${type}: ${response.error}`);
    return response.data;
  }

  /** Waits for the first matching event at or after index `from`. */
  event(matches: (event: Json) => boolean, from = 0, what = String(matches)): Promise<Json> {
    return this.#until(() => this.events.slice(from).find(matches), what);
  }

  async state(): Promise<Json> {
    const state = await this.rpc("get_state");
    this.sessionId = state.sessionId;
    this.sessionFile = state.sessionFile;
    return state;
  }

  async idle(): Promise<void> {
    await this.#until(async () => {
      const { isStreaming, isCompacting } = await this.state();
      return !isStreaming && !isCompacting;
    }, "Pi to be idle");
  }

  /** Submits a prompt or a slash command without waiting for the run. A busy Pi takes it as a follow-up. */
  async begin(message: string): Promise<void> {
    await this.rpc("prompt", { message, streamingBehavior: "followUp" });
  }

  /** Submits a prompt or a slash command and waits until Pi is idle. */
  async prompt(message: string): Promise<void> {
    await this.begin(message);
    await this.idle();
  }

  /** Has the model call `parley`, then waits for the result and the end of the run. Uses up no script. */
  call(args: object, tool = "parley"): Promise<ToolResult> {
    return mayBeAbandoned(
      this.callTools([{ tool, args }]).then(async ([result]) => {
        await this.idle();
        return result as ToolResult;
      }),
    );
  }

  /** Has the model make these calls in one turn. Returns with their results, while the run may go on. */
  callTools(calls: ToolCall[]): Promise<ToolResult[]> {
    const cue = `Step ${randomUUID().slice(0, 6)}.`;
    const named = calls.map((call) => ({ ...call, id: randomUUID() }));
    this.model.when(cue, named);
    this.model.when(({ body }) => named.some(({ id }) => id === body.messages.at(-1)?.tool_call_id), "ok");
    return mayBeAbandoned(this.begin(cue).then(() => Promise.all(named.map(({ id }) => this.#resultOf(id)))));
  }

  /** The results of every call of a tool so far, scripted ones included. */
  results(tool = "parley"): ToolResult[] {
    return this.events.filter((event) => isToolResult(event) && event.message.toolName === tool).map(toToolResult);
  }

  entries(): Json[] {
    return readEntries(this.sessionFile);
  }

  /** The incoming parley messages in the session file. */
  mail(): Json[] {
    return this.entries().filter(isMail);
  }

  /** Waits for incoming mail with this text to be in the session file, and returns its entry. */
  received(pattern: string | RegExp): Promise<Json> {
    return this.#until(() => this.mail().find(({ content }) => includes(textOf(content), pattern)), `mail: ${pattern}`);
  }

  reload(): Promise<void> {
    return this.begin("/test-reload");
  }

  newSession(): Promise<void> {
    return this.#changeSession("new_session");
  }

  resume(sessionPath: string): Promise<void> {
    return this.#changeSession("switch_session", { sessionPath });
  }

  /** Forks from just before a prompt, by default the latest. */
  async fork(entryId?: string): Promise<void> {
    await this.#changeSession("fork", { entryId: entryId ?? (await this.#latestPrompt()) });
  }

  /** Goes to an entry as /tree does: to just before a prompt or mail, or just after anything else. Default: the latest prompt. */
  async tree(entryId?: string, { summarize = false } = {}): Promise<void> {
    const target = entryId ?? (await this.#latestPrompt());
    await this.begin(`/test-tree ${target}${summarize ? " summarize" : ""}`);
  }

  compact(): Promise<Json> {
    return mayBeAbandoned(this.rpc("compact"));
  }

  async abort(): Promise<void> {
    await this.rpc("abort");
  }

  freeze(): void {
    this.#child.kill("SIGSTOP");
  }

  thaw(): void {
    this.#child.kill("SIGCONT");
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number | string | undefined> {
    this.#child.kill(signal);
    return this.#exited();
  }

  /** Shuts Pi down cleanly and returns its exit code. */
  quit(): Promise<number | string | undefined> {
    this.#child.stdin.end();
    return this.#exited();
  }

  async #latestPrompt(): Promise<string> {
    return (await this.rpc("get_fork_messages")).messages.at(-1).entryId;
  }

  async #exited(): Promise<number | string | undefined> {
    await until(() => this.exit !== undefined, "Pi to exit");
    return this.exit;
  }

  async #changeSession(type: string, fields?: Json): Promise<void> {
    await this.rpc(type, fields);
    await this.state();
  }

  async #resultOf(id: string): Promise<ToolResult> {
    const isResult = (event: Json): boolean => isToolResult(event) && event.message.toolCallId === id;
    return toToolResult(await this.event(isResult, 0, "a tool result"));
  }

  /** Like `until`, but fails at once if Pi exits, and says what Pi last did. */
  #until<T>(check: () => T | Promise<T>, what: string): ReturnType<typeof until<T>> {
    const explain = (): string => {
      const latest = this.events.filter(({ type }) => type !== "response").slice(-5);
      return [what, ...latest.map((event) => JSON.stringify(event).slice(0, 400)), this.stderr].join("\n");
    };
    return until<T>(async () => {
      const value = await check();
      if (!value && this.exit !== undefined) throw new Error(`Pi exited (${this.exit}) before ${explain()}`);
      return value;
    }, explain);
  }
}

function isToolResult(event: Json): boolean {
  return event.type === "message_end" && event.message.role === "toolResult";
}

function toToolResult({ message }: Json): ToolResult {
  return { text: textOf(message.content), details: message.details, isError: message.isError };
}

/** A test may start something and then kill Pi on purpose. The rejection matters only if it is awaited. */
function mayBeAbandoned<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
