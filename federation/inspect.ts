import { posix, win32 } from "node:path";
import { addresses } from "../broker/client/discovery.ts";
import { CHECKS } from "../broker/links/checks.generated.ts";
import type { Inventory } from "../broker/links/protocol.ts";
import { PORT_FILE_NAME, RUNTIME_DIR_NAME } from "../broker/process/paths.ts";
import { type PortFile, parsePortFile } from "../broker/process/port-file.ts";
import { frameProblem } from "../broker/protocol/frame-check.ts";
import { isObject } from "../lib/json.ts";
import type { BrokerHandle, BrokerHostAccess, InspectBrokerOptions } from "./api.d.ts";
import { BrokerStream } from "./broker-stream.ts";
import { Deadline, validLimits } from "./deadline.ts";
import { BrokerAttachmentError, BrokerInspectionError } from "./errors.ts";
import { type Address, Handle } from "./handle.ts";

const MAX_PORT_FILE_BYTES = 4096;

export async function inspectBroker(host: BrokerHostAccess, options: InspectBrokerOptions = {}): Promise<BrokerHandle> {
  if (!isHostAccess(host) || !isObject(options) || !validLimits(options)) {
    throw new BrokerInspectionError("E_INVALID_OPTIONS");
  }
  const deadline = new Deadline(options);
  try {
    deadline.signal.throwIfAborted();
    for await (const { endpoint, secret } of addresses(host.platform, () => readPortFile(host, deadline))) {
      const address: Address = { host, endpoint, secret };
      const inventory = await askForInventory(address, deadline);
      deadline.signal.throwIfAborted();
      if (inventory) return new Handle(inventory, address);
    }
    throw new BrokerInspectionError("E_BROKER_UNAVAILABLE");
  } catch (error) {
    const code = error instanceof BrokerInspectionError ? error.code : "E_BROKER_UNAVAILABLE";
    throw new BrokerInspectionError(deadline.cause ?? code);
  } finally {
    deadline.release();
  }
}

function isHostAccess(host: BrokerHostAccess): boolean {
  return (
    ["darwin", "linux", "win32"].includes(host?.platform) &&
    typeof host.agentDir === "string" &&
    (host.platform === "win32" ? win32 : posix).isAbsolute(host.agentDir) &&
    typeof host.readAgentFile === "function" &&
    typeof host.openLocal === "function"
  );
}

/** A read that the provider rejects counts as an absent file. */
async function readPortFile(host: BrokerHostAccess, deadline: Deadline): Promise<PortFile | undefined> {
  const read = async (): Promise<unknown> =>
    host.readAgentFile([RUNTIME_DIR_NAME, PORT_FILE_NAME], { maxBytes: MAX_PORT_FILE_BYTES, signal: deadline.signal });
  const bytes = await deadline.race(read().catch(() => undefined));
  if (bytes === undefined) return undefined;
  if (!(bytes instanceof Uint8Array) || bytes.length > MAX_PORT_FILE_BYTES) {
    throw new BrokerInspectionError("E_DISCOVERY_FAILED");
  }
  const portFile = parsePortFile(bytes);
  if (!portFile && bytes.length > 0) throw new BrokerInspectionError("E_BROKER_PROTOCOL");
  return portFile;
}

/** Undefined when no broker is there. A tunnel reports that by opening a stream and then closing it. */
async function askForInventory(
  { host, endpoint, secret }: Address,
  deadline: Deadline,
): Promise<Inventory | undefined> {
  const stream = new BrokerStream(host, endpoint, deadline.signal);
  try {
    await deadline.race(stream.opened);
    if (await deadline.race(stream.authenticate(secret))) {
      stream.send({ type: "broker_list_scopes" });
      const reply = await deadline.race(stream.read());
      if (reply.type === "broker_scopes" && !frameProblem(CHECKS, reply)) return reply as Inventory;
    }
  } catch (error) {
    if (!(error instanceof BrokerAttachmentError && error.code === "E_HANDSHAKE_FAILED")) return undefined;
  } finally {
    await stream.close();
  }
  throw new BrokerInspectionError("E_BROKER_PROTOCOL");
}
