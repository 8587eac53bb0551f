import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { connectTo } from "../broker/client/discovery.ts";
import { agentDirFor, runtimePaths } from "../broker/process/paths.ts";
import { parsePortFile } from "../broker/process/port-file.ts";
import type { BrokerHostAccess, LocalBrokerAccessOptions } from "./api.d.ts";

export function createLocalBrokerAccess(options: LocalBrokerAccessOptions = {}): BrokerHostAccess {
  const { env = process.env, cwd, homeDir } = options;
  const agentDir = agentDirFor({ PI_CODING_AGENT_DIR: options.agentDir ?? env.PI_CODING_AGENT_DIR }, cwd, homeDir);

  function inside(segments: string[]): string {
    if (segments.length === 0 || segments.some((segment) => /^\.{0,2}$|[/\\\0]/.test(segment))) {
      throw new TypeError("A path must be a list of plain names inside the agent directory.");
    }
    return join(agentDir, ...segments);
  }

  async function isOwnPipe(name: string): Promise<boolean> {
    const published = (await readFile(runtimePaths(agentDir).portFile).then(parsePortFile, () => undefined))?.endpoint;
    return published?.transport === "pipe" && published.name === name;
  }

  return Object.freeze<BrokerHostAccess>({
    platform: process.platform === "win32" || process.platform === "darwin" ? process.platform : "linux",
    agentDir,
    async readAgentFile(relativePath, { maxBytes, signal }) {
      try {
        // `end` is inclusive, so one extra byte is read if the file is too long.
        const data = await buffer(createReadStream(inside(relativePath), { end: maxBytes, signal }));
        if (data.length > maxBytes) throw new RangeError(`The file is longer than ${maxBytes} bytes.`);
        return data;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
        throw error;
      }
    },
    async openLocal(endpoint, { signal }) {
      if (endpoint.transport === "unix") inside(endpoint.path);
      if (endpoint.transport === "pipe" && !(await isOwnPipe(endpoint.name))) {
        throw new TypeError("That is not the pipe of this agent directory.");
      }
      return connectTo(agentDir, endpoint, signal);
    },
  });
}
