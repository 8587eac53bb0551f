/** `broker.port.json`: where a broker on TCP or a named pipe listens, and the secret that both ends prove. */
import { parseObject } from "../../lib/json.ts";

/** A file with no version is from a broker that takes the secret in its first frame, and proves nothing. */
export const PORT_FILE_VERSION = 2;
export const LOOPBACK = "127.0.0.1";

export type PublishedEndpoint = { transport: "pipe"; name: string } | { transport: "tcp"; port: number };

export interface PortFile {
  version: number;
  endpoint: PublishedEndpoint;
  secret: string;
}

export function encodePortFile(endpoint: PublishedEndpoint, secret: string): Buffer {
  const host = endpoint.transport === "tcp" ? LOOPBACK : undefined;
  return Buffer.from(JSON.stringify({ version: PORT_FILE_VERSION, ...endpoint, host, stateId: secret }));
}

/** Undefined for anything but a loopback port or one of parley's pipes. */
export function parsePortFile(bytes: Uint8Array): PortFile | undefined {
  const { version = 1, transport, host, port, name, stateId } = parseObject(new TextDecoder().decode(bytes)) ?? {};
  if (typeof version !== "number" || typeof stateId !== "string" || stateId === "") return undefined;
  const isPort = typeof port === "number" && Number.isInteger(port) && port >= 1 && port <= 65_535;
  if (transport === "tcp" && host === LOOPBACK && isPort)
    return { version, endpoint: { transport, port }, secret: stateId };
  if (transport === "pipe" && typeof name === "string" && /^pi-parley-[0-9a-f]{64}$/.test(name))
    return { version, endpoint: { transport, name }, secret: stateId };
  return undefined;
}
