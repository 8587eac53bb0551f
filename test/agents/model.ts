/** A scripted model that speaks the three APIs of the other agents: Messages, Responses and Chat Completions. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type Answer, type ModelRequest, ScriptedModel, type ToolCall } from "../support/model.ts";
import type { Json } from "../support/session-file.ts";

type Reply = { text: string } | ToolCall;

const API: Record<string, (reply: Reply, id: string, model: string) => Json[]> = {
  "/v1/messages": (reply, id, model) => {
    const isCall = "tool" in reply;
    const name = isCall && reply.tool === "parley" ? "mcp__plugin_parley_parley__parley" : (reply as ToolCall).tool;
    const usage = { input_tokens: 100, output_tokens: 1 };
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model, content: [], usage } },
      {
        type: "content_block_start",
        index: 0,
        content_block: isCall ? { type: "tool_use", id: `toolu_${id}`, name, input: {} } : { type: "text", text: "" },
      },
      {
        type: "content_block_delta",
        index: 0,
        delta: isCall
          ? { type: "input_json_delta", partial_json: JSON.stringify(reply.args) }
          : { type: "text_delta", text: reply.text },
      },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: isCall ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
  "/v1/responses": (reply, id) => [
    { type: "response.created", response: { id } },
    {
      type: "response.output_item.done",
      item:
        "tool" in reply
          ? {
              type: "function_call",
              call_id: id,
              namespace: `mcp__${reply.tool}`,
              name: reply.tool,
              arguments: JSON.stringify(reply.args),
            }
          : { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", ...reply }] },
    },
    { type: "response.completed", response: { id, usage: { input_tokens: 100, output_tokens: 1, total_tokens: 101 } } },
  ],
  "/v1/chat/completions": (reply, id) => {
    const call = "tool" in reply && { name: reply.tool, arguments: JSON.stringify(reply.args) };
    const said = call ? { tool_calls: [{ index: 0, id, type: "function", function: call }] } : { content: reply.text };
    return [
      { id, choices: [{ index: 0, delta: { role: "assistant", ...said } }] },
      {
        id,
        choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }],
        usage: { prompt_tokens: 100, completion_tokens: 1, total_tokens: 101 },
      },
    ];
  },
};

/** One agent's model. Requests for titles and the like get "ok", and use up no script. */
export class AgentModel extends ScriptedModel {
  /** Counts side requests too. */
  served = 0;
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch(() => response.destroy());
  });

  /** Returns the server's URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1").unref(), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const api = API[request.url?.split("?")[0] ?? ""];
    if (!api || request.method !== "POST") return void response.writeHead(404).end("{}");
    const body = (await json(request)) as Json;
    this.served++;
    const asked = modelRequest(body);
    response.on("close", () => {
      if (asked.outcome === "pending") asked.outcome = "abandoned";
    });
    const isMain = body.tools?.length > 0 && !body.text?.format && !/^\[SUGGESTION MODE/m.test(asked.news);
    const answer: Answer = isMain ? await this.answer(asked) : "ok";
    if (asked.outcome !== "pending") return;
    if (typeof answer === "object" && "error" in answer) {
      asked.outcome = "failed";
      const error = { type: "invalid_request_error", message: answer.error };
      return void response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ error }));
    }
    asked.outcome = "answered";
    const reply = typeof answer === "string" ? { text: answer } : (answer as ToolCall);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api(reply, randomUUID().replaceAll("-", ""), body.model))
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    response.end(request.url?.endsWith("/completions") ? "data: [DONE]\n\n" : "");
  }
}

function modelRequest(body: Json): ModelRequest {
  const items: Json[] = body.input ?? body.messages;
  const lastSpoke = items.findLastIndex(({ role, type }) => role === "assistant" || type === "function_call");
  const texts = items.map(textIn);
  const news = texts.slice(lastSpoke + 1).join("\n");
  return { body, text: texts.join("\n"), news, isSummary: false, outcome: "pending" } as ModelRequest;
}

function textIn(value: Json): string {
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.map(textIn).join("\n");
  return value ? textIn(value.text ?? value.content ?? value.output) : "";
}
