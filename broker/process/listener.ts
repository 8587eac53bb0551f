import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { replaceFile } from "../../lib/replace-file.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { PortFile } from "../protocol/types.ts";
import type { RuntimePaths } from "./paths.ts";
import { withShortPath } from "./socket-path.ts";

/** Every session redials at once when a broker is replaced. */
const BACKLOG = 2 * LIMITS.sessions;

/** A secret when the environment asks for TCP, which every user of the machine can reach. */
export function transportSecret(env: NodeJS.ProcessEnv): string | undefined {
  const wantsTcp = env.PI_PARLEY_TRANSPORT?.trim().toLowerCase() === "tcp" || env.PI_PARLEY_TCP?.trim() === "1";
  return wantsTcp ? randomBytes(32).toString("hex") : undefined;
}

/** Listens on loopback TCP when there is a secret, and otherwise on the socket or pipe. */
export async function listen(
  paths: RuntimePaths,
  secret: string | undefined,
  accept: (socket: Socket) => void,
): Promise<Server> {
  const server = createServer({ noDelay: true }, accept);
  if (secret === undefined) withShortPath(paths.socket, (path) => server.listen({ path, backlog: BACKLOG }));
  else server.listen({ host: "127.0.0.1", port: 0, backlog: BACKLOG });
  await once(server, "listening");
  if (secret !== undefined) {
    const { port } = server.address() as AddressInfo;
    const endpoint: PortFile = { transport: "tcp", host: "127.0.0.1", port, stateId: secret };
    replaceFile(paths.portFile, [Buffer.from(JSON.stringify(endpoint))]);
  } else if (process.platform !== "win32") chmodSync(paths.socket, 0o600);
  return server;
}
