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

interface LongAnswer {
  text?: string;
  calls?: ToolCall[];
  /** The context size to report. */
  tokens?: number;
  /** Fails the request with this message. */
  error?: string;
  /** The HTTP status of an error. Default: 400. */
  status?: number;
  /** The provider's code for an error. */
  code?: string;
}

export type Answer = string | ToolCall | ToolCall[] | LongAnswer;
export type Step = Answer | ((request: ModelRequest) => Step | Promise<Step>);

interface ChatBody {
  messages: {
    role: string;
    content: string | { text?: string }[] | null;
    tool_call_id?: string;
    tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  }[];
  tools?: { function: { name: string; description: string; parameters: object } }[];
}

export interface ModelRequest {
  /** Exactly what Pi sent. */
  body: ChatBody;
  /** The text of every message. */
  text: string;
  /** The text of the messages since the model last spoke. */
  news: string;
  /** Whether Pi asks for a summary, as it does to compact. */
  isSummary: boolean;
  /** The size of the request. Counted only by a model that has a window. */
  tokens?: number;
  /** `overflowed`: refused as too large. `abandoned`: Pi hung up before the answer. */
  outcome: "pending" | "answered" | "failed" | "overflowed" | "abandoned";
  /** A URL that answers once the gate is open. */
  urlOf(gate: Gate): string;
}

export type Tokeniser = (text: string) => number;

export const TOKENISERS = {
  /** English prose, and Pi's own estimate: four characters a token. */
  prose: (text) => Math.ceil(text.length / 4),
  /** Everything at two bytes a token, as logs and hashes come out. */
  dense: (text) => Math.ceil(Buffer.byteLength(text) / 2),
  /** By content: long words with digits in them, and anything outside ASCII, cost two bytes a token. */
  mixed: (text) => {
    const dense = (text.match(/(?=[a-z]*\d)[a-z\d]{8,}|[^\0-\x7f]+/gi) ?? []).join("");
    return Math.ceil((text.length - dense.length) / 4 + Buffer.byteLength(dense) / 2);
  },
} satisfies Record<string, Tokeniser>;

/** What a request pays for: the messages, the arguments of earlier calls, and the tool definitions. */
export function billedText({ body, text }: ModelRequest): string {
  const calls = body.messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function.arguments));
  return [text, ...calls, JSON.stringify(body.tools ?? [])].join("\n");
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
  /** With a window, the model reports each request's tokens as usage, and refuses one that has more. */
  window: number | undefined;
  tokeniser: Tokeniser = TOKENISERS.prose;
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

  /** Waits for the first request with this text that the model answered. A summariser does not count. */
  read(pattern: string | RegExp): Promise<ModelRequest> {
    const holdsIt = ({ text, outcome, isSummary }: ModelRequest): boolean =>
      outcome === "answered" && !isSummary && includes(text, pattern);
    return until(() => this.requests.find(holdsIt), `the model to read ${pattern}`);
  }

  /** The requests that were refused as too large. */
  get overflows(): ModelRequest[] {
    return this.requests.filter(({ outcome }) => outcome === "overflowed");
  }

  async answer(request: ModelRequest): Promise<Answer> {
    this.requests.push(request);
    if (this.window !== undefined) {
      request.tokens = this.tokeniser(billedText(request));
      if (request.tokens > this.window) {
        request.outcome = "overflowed";
        return {
          error: `This model's maximum context length is ${this.window} tokens. The request has ${request.tokens}.`,
          code: "context_length_exceeded",
        };
      }
    }
    let step = this.#stepFor(request);
    while (typeof step === "function") step = await step(request);
    return step;
  }

  #stepFor(request: ModelRequest): Step {
    if (request.isSummary) return this.compaction;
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
    const texts = body.messages.map(({ content }) => textOf(content));
    const asked: ModelRequest = {
      body,
      text: texts.join("\n"),
      news: texts.slice(Math.max(lastSpoke, 0) + 1).join("\n"),
      isSummary: texts[0]?.startsWith("You are a context summarization assistant") ?? false,
      outcome: "pending",
      urlOf: (gate) => `${this.url}/${this.#gates.push(gate) - 1}`,
    };
    const settle = (outcome: ModelRequest["outcome"]): void => {
      if (asked.outcome === "pending") asked.outcome = outcome;
    };
    response.on("close", () => settle("abandoned"));
    const answer = longForm(await model.answer(asked));
    settle(answer.error === undefined ? "answered" : "failed");
    const written =
      model.window && model.tokeniser(JSON.stringify([answer.text, answer.calls?.map(({ args }) => args)]));
    respond(response, { tokens: asked.tokens, ...answer }, written);
  }
}

export function textOf(content: string | { text?: string }[] | null): string {
  return typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("\n");
}

function longForm(answer: Answer): LongAnswer {
  if (typeof answer === "string") return { text: answer };
  return Array.isArray(answer) || "tool" in answer ? { calls: [answer].flat() } : answer;
}

function respond(
  response: ServerResponse,
  { text, calls, tokens = 100, error, status = 400, code }: LongAnswer,
  written = 1,
): void {
  if (error !== undefined) {
    // Providers' SDKs retry a 429 or a 5xx by themselves, unless the server tells them not to.
    response.writeHead(status, { "content-type": "application/json", "x-should-retry": "false" });
    response.end(JSON.stringify({ error: { message: error, code } }));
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
      usage: { prompt_tokens: tokens, completion_tokens: written, total_tokens: tokens + written },
    },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")}data: [DONE]\n\n`);
}
