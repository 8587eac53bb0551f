import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type ServerHttp2Stream } from "node:http2";
import { pipeline } from "node:stream";
import { findOrStartBroker } from "../../broker/client/dial.ts";
import { connectTo } from "../../broker/client/discovery.ts";
import { readBuild } from "../../broker/process/source-snapshot.ts";
import type { Config } from "../../config.ts";
import { createLocalBrokerAccess } from "../../federation/index.ts";
import { duplexOf } from "../../lib/streams.ts";
import { type Call, write } from "../call.ts";
import { BRIDGE_PROTOCOL, GREETING_MARK, type Greeting, ROUTES } from "./bridge-protocol.ts";

/** The far end of `link`: serves this machine's broker on standard input and output, until they close. */
export async function bridge(call: Call): Promise<void> {
  const { config } = call;
  const { signal } = new AbortController();
  call.checkEnabled();
  // Start the broker before greeting, so that a failure reaches the person on standard error.
  (await findOrStartBroker(config.paths, config, signal)).socket.destroy();
  const { platform, agentDir } = createLocalBrokerAccess({ agentDir: config.paths.agentDir });
  const greeting: Greeting = { protocol: BRIDGE_PROTOCOL, version: readBuild().version, platform, agentDir };
  await write(`${GREETING_MARK}${JSON.stringify(greeting)}\n`);

  const server = createServer().on("stream", (stream: ServerHttp2Stream, headers) => {
    stream.on("error", () => {});
    serve(config, stream, headers[":path"], signal).catch(() => {
      if (!stream.destroyed) stream.respond({ ":status": 404 }, { endStream: true });
    });
  });
  const connection = duplexOf({ readable: process.stdin, writable: process.stdout });
  server.emit("connection", connection);
  await Promise.race([once(process.stdin, "end"), once(connection, "close")]).catch(() => {});
}

async function serve(config: Config, stream: ServerHttp2Stream, route: unknown, signal: AbortSignal): Promise<void> {
  const { socket: proved, endpoint } = await findOrStartBroker(config.paths, config, signal);
  proved.destroy();
  if (route === ROUTES.portFile) {
    const portFile = await readFile(config.paths.portFile);
    stream.respond();
    stream.end(portFile);
    return;
  }
  if (route !== (endpoint.transport === "tcp" ? ROUTES.tcp : ROUTES.socket))
    throw new Error("The broker is not on that transport.");
  // A fresh connection, because the facade and the broker prove themselves to each other through it.
  const socket = await connectTo(config.paths.agentDir, endpoint, signal);
  if (stream.destroyed) return void socket.destroy();
  stream.respond();
  pipeline(stream, socket, stream, () => socket.destroy());
}
