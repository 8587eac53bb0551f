import type { JsonObject } from "../../lib/json.ts";
import { frameProblem } from "../protocol/frame-check.ts";
import { CHECKS } from "./checks.generated.ts";
import {
  LinkError,
  type LinkTerms,
  PEER_CONVERSATION,
  PEER_FEATURES,
  PEER_IDENTITY,
  PEER_PROTOCOL_VERSION,
  PEER_ROSTER,
  PEER_SEND,
  PEER_SEND_EXACT,
  PEER_TEAMWORK,
  type PeerFrame,
} from "./protocol.ts";

type Hello = PeerFrame<"peer_hello" | "peer_hello_ack">;

/** What the handshake settled. Each of `send`, `exactSend` and `conversation` needs the one above it. */
export interface Agreement {
  remoteEpoch: string;
  roster: boolean;
  send: boolean;
  exactSend: boolean;
  conversation: boolean;
  teamwork: boolean;
}

export function hello(type: Hello["type"], terms: LinkTerms, epoch: string): Hello {
  return {
    type,
    protocol: PEER_PROTOCOL_VERSION,
    linkId: terms.linkId,
    from: terms.localOrigin.id,
    to: terms.remoteOrigin.id,
    epoch,
    features: [...PEER_FEATURES],
    scopes: terms.scopeBindings.map((binding) => ({ from: binding.localScopeAlias, to: binding.remoteScopeAlias })),
  };
}

/** Checks the remote broker's hello against the terms that this broker's own controller gave. */
export function agree(expected: Hello["type"], frame: JsonObject, terms: LinkTerms): Agreement {
  if (frame.type !== expected) throw new LinkError("E_HANDSHAKE_FAILED", `Expected ${expected}.`);
  // Another version may have other fields, so this comes before the check of them.
  if (typeof frame.protocol === "number" && frame.protocol !== PEER_PROTOCOL_VERSION) {
    throw new LinkError("E_VERSION_UNSUPPORTED", `The remote broker speaks link protocol ${frame.protocol}.`);
  }
  const problem = frameProblem(CHECKS, frame);
  if (problem) throw new LinkError("E_HANDSHAKE_FAILED", `In ${expected}, ${problem}.`);
  const { linkId, from, to, epoch, features, scopes } = frame as Hello;
  if (linkId !== terms.linkId) throw new LinkError("E_NOT_PREPARED", "The hello is for another link.");
  if (from !== terms.remoteOrigin.id || to !== terms.localOrigin.id) {
    throw new LinkError("E_ORIGIN_MISMATCH", "The hello names other origins.");
  }
  const offered = scopes.map((scope) => [scope.from, scope.to]);
  const authorised = terms.scopeBindings.map((binding) => [binding.remoteScopeAlias, binding.localScopeAlias]);
  if (offered.join() !== authorised.join()) throw new LinkError("E_SCOPE_MISMATCH", "The hello names other scopes.");
  if (!features.includes(PEER_IDENTITY)) throw new LinkError("E_FEATURE_UNSUPPORTED", `No ${PEER_IDENTITY}.`);

  const roster = features.includes(PEER_ROSTER);
  const send = roster && features.includes(PEER_SEND);
  const exactSend = send && features.includes(PEER_SEND_EXACT);
  const conversation = exactSend && features.includes(PEER_CONVERSATION);
  return { remoteEpoch: epoch, roster, send, exactSend, conversation, teamwork: features.includes(PEER_TEAMWORK) };
}
