/** Finds the running broker of an agent directory on this machine. */
import { existsSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { poll } from "../../lib/async.ts";
import { ParleyError } from "../../types.ts";
import { pipeName, type RuntimePaths } from "../process/paths.ts";
import { loadLocks } from "../process/platform.ts";
import { PORT_FILE_VERSION, parsePortFile } from "../process/port-file.ts";
import { frameChannel, proveToBroker } from "../protocol/proof.ts";
import { type Address, addresses, connectTo } from "./discovery.ts";

const NOBODY_THERE = new Set(["ENOENT", "ECONNREFUSED", "ECONNRESET", "EAGAIN"]);

/** An open connection. On a pipe or TCP both ends have proved themselves, unless the broker `predatesProofs`. */
export interface FoundBroker extends Address {
  socket: Socket;
}

export interface FindOptions {
  /** How long a broker that is starting, stopping or frozen is waited for. */
  withinMs: number;
  signal?: AbortSignal;
}

/** Such a broker can only be asked for its health, and to stop. */
export function predatesProofs({ version = PORT_FILE_VERSION }: Address): boolean {
  return version < PORT_FILE_VERSION;
}

/** Undefined when there is none. Rejects when there is one that cannot be reached. */
export async function locateBroker(paths: RuntimePaths, options: FindOptions): Promise<FoundBroker | undefined> {
  // A broker that is starting, stopping or mending its directory holds the lock for a moment without listening.
  const found = await poll(
    async () => (await tryAddresses(paths, options)) ?? ((await isOwned(paths)) ? undefined : "none"),
    options,
  );
  if (found) return found === "none" ? undefined : found;
  throw new ParleyError("E_NOT_CONNECTED", `A broker${pidNote(paths)} holds the lock, and is not listening.`);
}

export function noAnswer(paths: RuntimePaths): ParleyError {
  return new ParleyError("E_NOT_CONNECTED", `The broker${pidNote(paths)} does not answer.`);
}

/** Names the broker's process for a person. The file may be stale, so no signal is ever sent to that process. */
export function pidNote({ pidFile }: RuntimePaths): string {
  try {
    return ` (process ${Number.parseInt(readFileSync(pidFile, "utf8"), 10) || "unknown"})`;
  } catch {
    return "";
  }
}

async function tryAddresses(paths: RuntimePaths, options: FindOptions): Promise<FoundBroker | undefined> {
  for await (const address of addresses(process.platform, () => publishedAddress(paths))) {
    const socket = await open(paths, address, options);
    if (socket) return { ...address, socket };
  }
  return undefined;
}

async function publishedAddress(paths: RuntimePaths): Promise<Address | undefined> {
  const hasFile = existsSync(paths.portFile);
  // The port or pipe of a broker that was killed may be another program's by now.
  if (!(hasFile || process.platform === "win32") || !(await isOwned(paths))) return undefined;
  if (!hasFile) return { version: 1, endpoint: { transport: "pipe", name: pipeName(paths.agentDir) } };
  try {
    return parsePortFile(readFileSync(paths.portFile));
  } catch {
    return undefined; // A broker that is starting or stopping has just removed it.
  }
}

async function open(
  paths: RuntimePaths,
  address: Address,
  { withinMs, signal }: FindOptions,
): Promise<Socket | undefined> {
  const giveUp = new AbortController();
  const abort = (): void => giveUp.abort();
  const timer = setTimeout(abort, withinMs);
  signal?.addEventListener("abort", abort);
  try {
    signal?.throwIfAborted();
    const socket = (await connectTo(paths.agentDir, address.endpoint, giveUp.signal)).on("error", () => {});
    if (address.secret === undefined || predatesProofs(address)) return socket;
    giveUp.signal.addEventListener("abort", () => socket.destroy());
    if (await proveToBroker(frameChannel(socket), address.secret)) return socket;
    socket.destroy();
    giveUp.signal.throwIfAborted();
    return undefined;
  } catch (error) {
    if (NOBODY_THERE.has((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw giveUp.signal.aborted ? noAnswer(paths) : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

async function isOwned({ ownershipLock }: RuntimePaths): Promise<boolean> {
  return existsSync(ownershipLock) && (await loadLocks()).isLocked(ownershipLock);
}
