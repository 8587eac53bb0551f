import { REMOTE_SESSION_PREFIX } from "../protocol/names.ts";

/** One incarnation of one session, as both ends of a link name it. */
export interface Endpoint {
  origin: string;
  scopeAlias: string;
  brokerEpoch: string;
  sessionId: string;
  endpointEpoch: string;
}

export function qualifiedSessionId({ origin, scopeAlias, sessionId }: Endpoint): string {
  return REMOTE_SESSION_PREFIX + encode([origin, scopeAlias, sessionId]);
}

export function qualifiedMessageId(author: Endpoint, nonce: string): string {
  const { origin, scopeAlias, brokerEpoch, sessionId, endpointEpoch } = author;
  return `oqm1.${encode([origin, scopeAlias, brokerEpoch, sessionId, endpointEpoch, nonce])}`;
}

/** Changes when either session is replaced or either broker restarts. */
export function incarnations(local: Endpoint, remote: Endpoint): string {
  return `${local.brokerEpoch} ${local.endpointEpoch} ${remote.brokerEpoch} ${remote.endpointEpoch}`;
}

function encode(parts: string[]): string {
  return Buffer.from(JSON.stringify(parts)).toString("base64url");
}
