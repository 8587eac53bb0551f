/**
 * What passes over SSH between `link` and `bridge`: one line of greeting, then HTTP/2. HTTP/2 carries
 * every stream that the facade opens, so a link needs only one login.
 */
import type { BrokerHostAccess } from "../../federation/api.d.ts";

export const BRIDGE_PROTOCOL = 1;
/** Starts the greeting. A login script may print anything before it. */
export const GREETING_MARK = "pi-parley-bridge ";

export interface Greeting extends Pick<BrokerHostAccess, "platform" | "agentDir"> {
  protocol: number;
  version: string;
}

/** Each answers 404 when it does not apply. The bridge reaches nothing but its own broker. */
export const ROUTES = { socket: "/socket", tcp: "/tcp", portFile: "/port-file" } as const;
