import { once } from "node:events";
import { chmodSync } from "node:fs";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { removeFile, replaceFile } from "../../lib/replace-file.ts";
import { LIMITS } from "../protocol/limits.ts";
import { frameChannel, proveToClient, randomToken } from "../protocol/proof.ts";
import { fileId } from "./file-id.ts";
import { pipePath, type RuntimePaths } from "./paths.ts";
import { encodePortFile, LOOPBACK, type PublishedEndpoint } from "./port-file.ts";
import { withShortPath } from "./socket-path.ts";

/** Every session redials at once when a broker is replaced. */
const BACKLOG = 2 * LIMITS.sessions;
const PROVE_WITHIN_MS = 10_000;
const UNAUTHORIZED = {
  type: "error",
  code: "E_UNAUTHORIZED",
  reason: "The connection did not prove that it has this broker's secret. After an update of parley, run /reload.",
};

export type TransportName = "unix" | "pipe" | "tcp";

export function transportFor(env: NodeJS.ProcessEnv): TransportName {
  if (env.PI_PARLEY_TRANSPORT?.trim().toLowerCase() === "tcp" || env.PI_PARLEY_TCP?.trim() === "1") return "tcp";
  return process.platform === "win32" ? "pipe" : "unix";
}

export interface ListenerEvents {
  /** Gets only this user's connections. */
  accept(socket: Socket): void;
  error(error: Error): void;
}

/** The broker's listening end, and the file through which clients find it. */
export class Listener {
  private server: Server;
  private readonly secret = randomToken();
  /** A pipe's name is random, so that no other user can take it first. */
  private readonly pipeName = `pi-parley-${randomToken()}`;
  private readonly unproved = new Set<Socket>();
  private publishedId: number | undefined;

  /** Only the holder of the ownership lock may open one, since it replaces the socket or port file. */
  static async open(paths: RuntimePaths, transport: TransportName, events: ListenerEvents): Promise<Listener> {
    const listener = new Listener(paths, transport, events);
    await once(listener.server, "listening");
    listener.publish();
    return listener;
  }

  private constructor(
    private readonly paths: RuntimePaths,
    private readonly transport: TransportName,
    private readonly events: ListenerEvents,
  ) {
    this.server = this.listen();
  }

  /** Makes the socket or port file again if it was deleted. Open connections carry on. */
  restore(): void {
    if (this.publishedId !== undefined && fileId(this.file) === this.publishedId) return;
    if (this.transport === "unix") {
      this.server.close();
      this.server = this.listen();
    }
    this.publish();
  }

  close(): void {
    this.server.close();
    for (const socket of this.unproved) socket.destroy();
    removeFile(this.file);
  }

  private get file(): string {
    return this.transport === "unix" ? this.paths.socket : this.paths.portFile;
  }

  private listen(): Server {
    const accept = this.transport === "unix" ? this.events.accept : (socket: Socket) => void this.admit(socket);
    const server = createServer({ noDelay: true }, accept).on("error", this.events.error);
    if (this.transport === "tcp") return server.listen({ host: LOOPBACK, port: 0, backlog: BACKLOG });
    if (this.transport === "pipe") return server.listen({ path: pipePath(this.pipeName), backlog: BACKLOG });
    removeFile(this.paths.socket);
    return withShortPath(this.paths.socket, (path) => server.listen({ path, backlog: BACKLOG }));
  }

  private publish(): void {
    if (this.transport === "unix") chmodSync(this.file, 0o600);
    else {
      const endpoint: PublishedEndpoint =
        this.transport === "pipe"
          ? { transport: "pipe", name: this.pipeName }
          : { transport: "tcp", port: (this.server.address() as AddressInfo).port };
      replaceFile(this.file, [encodePortFile(endpoint, this.secret)]);
    }
    this.publishedId = fileId(this.file);
  }

  /** Connections that have proved nothing are limited in number and in time, since any user can open them. */
  private async admit(socket: Socket): Promise<void> {
    const timer = setTimeout(() => socket.destroy(), PROVE_WITHIN_MS);
    const forget = (): void => {
      clearTimeout(timer);
      this.unproved.delete(socket);
    };
    socket.on("error", () => {}).on("close", forget);
    this.unproved.add(socket);
    if (this.unproved.size > BACKLOG) this.unproved.values().next().value?.destroy();
    const channel = frameChannel(socket);
    if ((await proveToClient(channel, this.secret)) && !socket.destroyed) {
      forget();
      this.events.accept(socket);
    } else {
      channel.send(UNAUTHORIZED);
      socket.resume().end();
    }
  }
}
