import { once } from "node:events";
import { createReadStream } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { agentDirFor, pipeName, pipePath } from "../broker/process/paths.ts";
import { withShortPath } from "../broker/process/socket-path.ts";
import type { BrokerHostAccess, BrokerLocalEndpoint, LocalBrokerAccessOptions } from "./api.d.ts";

export function createLocalBrokerAccess(options: LocalBrokerAccessOptions = {}): BrokerHostAccess {
  const { env = process.env, cwd, homeDir } = options;
  const agentDir = agentDirFor({ PI_CODING_AGENT_DIR: options.agentDir ?? env.PI_CODING_AGENT_DIR }, cwd, homeDir);

  function inside(segments: string[]): string {
    if (segments.length === 0 || segments.some((segment) => /^\.{0,2}$|[/\\\0]/.test(segment))) {
      throw new TypeError("A path must be a list of plain names inside the agent directory.");
    }
    return join(agentDir, ...segments);
  }

  function dial(endpoint: BrokerLocalEndpoint): Socket {
    if (endpoint.transport === "unix") return withShortPath(inside(endpoint.path), (path) => connect(path));
    if (endpoint.transport === "tcp") return connect({ host: "127.0.0.1", port: endpoint.port, noDelay: true });
    if (endpoint.name !== pipeName(agentDir)) throw new TypeError("That is not the pipe of this agent directory.");
    return connect(pipePath(endpoint.name));
  }

  return Object.freeze<BrokerHostAccess>({
    platform: process.platform === "win32" || process.platform === "darwin" ? process.platform : "linux",
    agentDir,
    async readAgentFile(relativePath, { maxBytes, signal }) {
      try {
        // `end` is inclusive, so a file that is too long shows by one byte.
        const data = await buffer(createReadStream(inside(relativePath), { end: maxBytes, signal }));
        if (data.length > maxBytes) throw new RangeError(`The file is longer than ${maxBytes} bytes.`);
        return data;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
        throw error;
      }
    },
    async openLocal(endpoint, { signal }) {
      signal.throwIfAborted();
      const socket = dial(endpoint);
      try {
        await once(socket, "connect", { signal });
        return socket;
      } catch (error) {
        socket.destroy();
        throw error;
      }
    },
  });
}
