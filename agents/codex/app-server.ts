/** A client of Codex's app server: JSON-RPC, over a WebSocket to its daemon or over the pipes of a private one. */
import { once } from "node:events";
import { connect } from "node:net";
import WebSocket from "ws";
import { within } from "../../lib/async.ts";
import { systemClock } from "../../lib/clock.ts";
import { Emitter } from "../../lib/emitter.ts";
import { type JsonObject, parseObject } from "../../lib/json.ts";
import { stringAt } from "../json-lines.ts";

const ANSWER_WITHIN_MS = 20_000;

/** The setting for how long a thread stays loaded, and can run turns, after its last terminal has left. */
export const UNLOAD_DELAY = "thread_unload_delay_secs";

export class AppServer {
  readonly onNotification = new Emitter<JsonObject>();
  private readonly waiting = new Map<unknown, (response: JsonObject) => void>();
  private lastId = 0;

  constructor(
    private readonly write: (text: string) => void,
    readonly close: () => void,
  ) {}

  static async ofDaemon(socketPath: string): Promise<AppServer> {
    const socket = new WebSocket("ws://localhost/", {
      createConnection: () => connect(socketPath),
      perMessageDeflate: false,
      handshakeTimeout: ANSWER_WITHIN_MS,
    });
    const server = new AppServer(
      (text) => socket.send(text),
      () => socket.terminate(),
    );
    socket.on("message", (data) => server.receive(String(data))).on("error", () => {});
    await once(socket, "open");
    await server.initialize();
    return server;
  }

  async initialize(): Promise<void> {
    await this.request("initialize", { clientInfo: { name: "parley", version: "1" } });
    this.write(JSON.stringify({ method: "initialized" }));
  }

  async request(method: string, params: JsonObject): Promise<unknown> {
    const id = ++this.lastId;
    const answer = new Promise<JsonObject>((resolve) => this.waiting.set(id, resolve));
    this.write(JSON.stringify({ id, method, params }));
    const response = await within(systemClock, ANSWER_WITHIN_MS, answer);
    this.waiting.delete(id);
    if (response && !response.error) return response.result;
    throw new Error(`Codex did not take ${method}: ${stringAt(response, "error", "message") ?? "it gave no answer"}`);
  }

  receive(text: string): void {
    const message = parseObject(text);
    if (message?.method) this.onNotification.emit(message);
    else if (message) this.waiting.get(message.id)?.(message);
  }
}
