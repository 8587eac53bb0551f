/** Where a broker may be listening, and how to connect there. Sessions and the federation facade both use this. */
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { pipePath, RUNTIME_DIR_NAME, SOCKET_NAME } from "../process/paths.ts";
import { LOOPBACK, type PortFile, type PublishedEndpoint } from "../process/port-file.ts";
import { withShortPath } from "../process/socket-path.ts";

/** A Unix socket's `path` is relative to the agent directory. */
export type Endpoint = { transport: "unix"; path: string[] } | PublishedEndpoint;

/** A Unix socket has no secret, because its directory already keeps other users out. */
export type Address = { endpoint: Endpoint } & Partial<Omit<PortFile, "endpoint">>;

/** The places to try, in order. The port file is read only if the socket leads nowhere. */
export async function* addresses(
  platform: string,
  readPortFile: () => Promise<Address | undefined>,
): AsyncGenerator<Address> {
  if (platform !== "win32") yield { endpoint: { transport: "unix", path: [RUNTIME_DIR_NAME, SOCKET_NAME] } };
  const published = await readPortFile();
  if (published) yield published;
}

/** Connects on this machine. Nothing is sent, and the other end has proved nothing yet. */
export async function connectTo(agentDir: string, endpoint: Endpoint, signal?: AbortSignal): Promise<Socket> {
  signal?.throwIfAborted();
  const socket = open(agentDir, endpoint);
  try {
    await once(socket, "connect", { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function open(agentDir: string, endpoint: Endpoint): Socket {
  if (endpoint.transport === "unix") return withShortPath(join(agentDir, ...endpoint.path), (path) => connect(path));
  if (endpoint.transport === "pipe") return connect(pipePath(endpoint.name));
  return connect({ host: LOOPBACK, port: endpoint.port, noDelay: true });
}
