import type { Static } from "@sinclair/typebox";
import { oneLine } from "../../lib/text.ts";
import type { Provenance } from "../../types.ts";
import { frameProblem } from "../protocol/frame-check.ts";
import { CHECKS } from "./checks.generated.ts";
import type * as schemas from "./frames.ts";

export const PEER_PROTOCOL_VERSION = 1;
/** The one feature that a link cannot do without. */
export const PEER_IDENTITY = "peer-identity-v1";
export const PEER_ROSTER = "peer-roster-v1";
export const PEER_SEND = "peer-send-v1";
export const PEER_SEND_EXACT = "peer-send-exact-v1";
export const PEER_CONVERSATION = "peer-conversation-text-v1";
/** Causes and `waiting` in a question's state, urgency, hop counts, and more fields in rows and results. */
export const PEER_TEAMWORK = "peer-teamwork-v1";
export const PEER_FEATURES: readonly string[] = [
  PEER_IDENTITY,
  PEER_ROSTER,
  PEER_SEND,
  PEER_SEND_EXACT,
  PEER_CONVERSATION,
  PEER_TEAMWORK,
];

type PeerFrameType = keyof typeof schemas.PEER_FRAMES;
export type PeerFrame<T extends PeerFrameType = PeerFrameType> = {
  [K in T]: { type: K } & Static<(typeof schemas.PEER_FRAMES)[K]>;
}[T];
export type Row = Static<typeof schemas.Row>;
export type Inventory = PeerFrame<"broker_scopes">;
/** What the controller authorises one broker to do. It never crosses the link. */
export type LinkTerms = PeerFrame<"bridge_attach" | "broker_accept_peer">;

/** Why a broker may refuse to make a link. */
export const LINK_REFUSALS = [
  "E_INVALID_REQUEST",
  "E_HANDSHAKE_FAILED",
  "E_VERSION_UNSUPPORTED",
  "E_FEATURE_UNSUPPORTED",
  "E_ORIGIN_MISMATCH",
  "E_SCOPE_MISMATCH",
  "E_ALREADY_CONNECTED",
  "E_NOT_PREPARED",
] as const;

/** Ends a link. The remote broker is told the code; the reason goes only to this broker's log. */
export class LinkError extends Error {
  constructor(
    readonly code: (typeof LINK_REFUSALS)[number] | "E_PROTOCOL" | "E_FORGED" | "E_FLOOD" | "E_SILENT",
    reason: string,
  ) {
    super(reason);
  }
}

/** The part of a provenance that crosses a link, as clean text. Both ends apply it, so `typedIn` never crosses. */
export function crossingProvenance(provenance: Provenance | undefined): Provenance | undefined {
  if (provenance?.type !== "extension_outbox") return provenance && { type: provenance.type };
  const clean = (text: string): string => oneLine(text) || "unknown";
  const { type, extensionId, extensionName, requestId } = provenance;
  return { type, extensionId: clean(extensionId), extensionName: clean(extensionName), requestId: clean(requestId) };
}

/** The facade checks this before it opens anything, and each broker checks again. */
export function termsProblem(terms: LinkTerms): string | undefined {
  const problem = frameProblem(CHECKS, terms);
  if (problem) return problem;
  const { localOrigin, remoteOrigin, scopeBindings } = terms;
  if (localOrigin.id === remoteOrigin.id) return "both origins are the same";
  for (const field of ["localScopeId", "localScopeAlias", "remoteScopeAlias"] as const) {
    const values = scopeBindings.map((binding) => binding[field]);
    if (new Set(values).size < values.length) return `a ${field} is repeated`;
  }
  const texts = [localOrigin.label, remoteOrigin.label, ...scopeBindings.map((binding) => binding.localScopeId)];
  const isUntidy = texts.some((text) => text && (text !== text.trim() || /\p{Cc}/u.test(text)));
  return isUntidy ? "a label or scope ID has control characters, or spaces around it" : undefined;
}
