import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type Gate, includes, until } from "./wait.ts";

export interface ToolCall {
  tool: string;
  args: object;
  id?: string;
}

/** Text, tool calls, or the long form: `error` is an HTTP 400, and `tokens` is the context size to report. */
export type Answer =
  string | ToolCall | ToolCall[] | { text?: string; calls?: ToolCall[]; tokens?: number; error?: string };
export type Step = Answer | ((request: ModelRequest) => Step | Promise<Step>);

interface ChatBody {
  messages: { role: string; content: string | { text?: string }[] | null; tool_call_id?: string }[];
  tools?: { function: { name: string; description: string; parameters: object } }[];
}

export interface ModelRequest {
  /** Exactly what Pi sent. */
  body: ChatBody;
  /** The text of every message. */
  text: string;
  /** The text of the messages since the model last spoke. */
  news: string;
  /** A URL that answers once the gate is open. */
  urlOf(gate: Gate): string;
}

export function parley(args: object): ToolCall {
  return { tool: "parley", args };
}

/** The model stops at the gate, then takes the step. */
export function after(gate: Gate, step: Step = "ok"): Step {
  return () => gate.pass().then(() => step);
}

/** The model calls the companion's `hold` tool, which runs until the gate opens. */
export function hold(gate: Gate): (request: ModelRequest) => ToolCall {
  return (request) => ({ tool: "hold", args: { url: request.urlOf(gate) } });
}

/** What one session's model says, and a record of what it was asked. */
export class ScriptedModel {
  readonly requests: ModelRequest[] = [];
  /** Taken when the script has run out. */
  otherwise: Step = "ok";
  /** Taken for every request to summarise. These use up no script, as one compaction can make two. */
  compaction: Step = "A summary.";
  readonly #steps: Step[] = [];
  readonly #cues: { applies: (request: ModelRequest) => boolean; step: Step }[] = [];

  /** Adds steps, each of which answers one request. */
  script(...steps: Step[]): void {
    this.#steps.push(...steps);
  }

  /** Takes this step once, ahead of the script, for the first request whose news matches. */
  when(cue: string | RegExp | ((request: ModelRequest) => boolean), step: Step): void {
    this.#cues.push({ applies: typeof cue === "function" ? cue : ({ news }) => includes(news, cue), step });
  }

  /** Waits for the first request that shows the model this text. */
  saw(pattern: string | RegExp): Promise<ModelRequest> {
    return until(() => this.requests.find(({ text }) => includes(text, pattern)), `the model to see ${pattern}`);
  }

  async answer(request: ModelRequest): Promise<Answer> {
    this.requests.push(request);
    let step = this.#stepFor(request);
    while (typeof step === "function") step = await step(request);
    return step;
  }

  #stepFor(request: ModelRequest): Step {
    if (request.text.startsWith("You are a context summarization assistant")) return this.compaction;
    const index = this.#cues.findIndex(({ applies }) => applies(request));
    const cue = index < 0 ? undefined : this.#cues.splice(index, 1)[0];
    return cue?.step ?? this.#steps.shift() ?? this.otherwise;
  }
}

/** Serves chat completions on loopback. The API key that a session presents selects its model. */
export class ModelServer {
  /** What scripts threw, such as a failed expectation inside a step. */
  readonly errors: unknown[] = [];
  readonly #models = new Map<string, ScriptedModel>();
  readonly #gates: Gate[] = [];
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => {
      if (request.complete) this.errors.push(error);
      respond(response, { error: String(error) });
    });
  });

  async listen(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Returns the API key that selects this model. */
  add(model: ScriptedModel): string {
    const key = `key-${this.#models.size}`;
    this.#models.set(key, model);
    return key;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.method === "GET") {
      await this.#gates[Number(request.url?.slice(1))]?.pass();
      response.end();
      return;
    }
    const model = this.#models.get(request.headers.authorization?.replace("Bearer ", "") ?? "");
    const body = (await json(request)) as ChatBody;
    if (!model) throw new Error("A request came with an API key that selects no model");
    const lastSpoke = body.messages.findLastIndex(({ role }) => role === "assistant");
    const answer = await model.answer({
      body,
      text: body.messages.map(({ content }) => textOf(content)).join("\n"),
      news: body.messages
        .slice(Math.max(lastSpoke, 0) + 1)
        .map(({ content }) => textOf(content))
        .join("\n"),
      urlOf: (gate) => `${this.url}/${this.#gates.push(gate) - 1}`,
    });
    respond(response, answer);
  }
}

export function textOf(content: string | { text?: string }[] | null): string {
  return typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("\n");
}

function longForm(answer: Answer): Exclude<Answer, string | ToolCall | ToolCall[]> {
  if (typeof answer === "string") return { text: answer };
  return Array.isArray(answer) || "tool" in answer ? { calls: [answer].flat() } : answer;
}

function respond(response: ServerResponse, answer: Answer): void {
  const { text, calls, tokens = 100, error } = longForm(answer);
  if (error !== undefined) {
    response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ error: { message: error } }));
    return;
  }
  const toolCalls = calls?.map(({ tool, args, id = randomUUID() }, index) => ({
    index,
    id,
    type: "function",
    function: { name: tool, arguments: JSON.stringify(args) },
  }));
  const chunks = [
    { choices: [{ index: 0, delta: { role: "assistant", content: text, tool_calls: toolCalls } }] },
    {
      choices: [{ index: 0, delta: {}, finish_reason: calls ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: tokens, completion_tokens: 1, total_tokens: tokens + 1 },
    },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")}data: [DONE]\n\n`);
}
