/** Every frame of federation, stated once. As with the clients' frames, only its types and generated checks are used. */
import { type TSchema, Type } from "@sinclair/typebox";
import { cause, forRecipient, label, Provenance, sessionId, token, waitingFor } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import { count, flag, object, oneOf, optional, text } from "../protocol/schema.ts";
import { LINK_LIMITS } from "./limits.ts";

const alias = Type.String({ pattern: "^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$" });
const originId = Type.String({ pattern: "^(?=.{1,96}$)[a-z0-9._-]+(:[a-z0-9._-]+)+$" });
/** Names one incarnation of a broker, a session's runtime or a link. */
const epoch = Type.String({ pattern: "^[\\w-]{1,64}$" });
const qualifiedId = Type.String({ pattern: "^oqm1\\.[\\w-]{1,8192}$" });
const scopeId = Type.Union([label, Type.Null()]);
const origin = object({ id: originId, label: optional(text(80)) });
const perScope = { minItems: 1, maxItems: LINK_LIMITS.scopeBindings };
const perRoster = { maxItems: LIMITS.sessions };

const terms = object({
  linkId: epoch,
  localOrigin: origin,
  remoteOrigin: origin,
  scopeBindings: Type.Array(
    object({ localScopeId: scopeId, localScopeAlias: alias, remoteScopeAlias: alias }),
    perScope,
  ),
});

const hello = object({
  protocol: count,
  linkId: epoch,
  from: originId,
  to: originId,
  epoch,
  features: Type.Array(label, { maxItems: 64 }),
  scopes: Type.Array(object({ from: alias, to: alias }), perScope),
});

/** A session of the broker that sends the frame, under that broker's alias for its scope. */
const session = { scope: alias, id: sessionId };

export const Row = object({
  ...session,
  endpoint: epoch,
  name: text(LIMITS.nameLength),
  cwd: Type.String({ maxLength: LINK_LIMITS.pathLength }),
  model: label,
  pid: count,
  startedAt: count,
  lastActivity: count,
  runtimeFallbackAlias: flag,
  description: optional(text(LIMITS.descriptionLength)),
  status: optional(label),
  contextPct: optional(Type.Number({ minimum: 0 })),
  contextTokens: optional(count),
  contextWindow: optional(count),
  advertised: flag,
  /** Its client can hold a conversation across a link. */
  conversation: flag,
  /** A one-time command, which can be answered but is never listed. */
  transient: flag,
  // The fields below, and those marked "teamwork" elsewhere, are sent only when both brokers have that feature.
  mailbox: flag,
  agent: optional(label),
  branch: optional(label),
  waitingFor: optional(oneOf("person", "subagent")),
  wakeable: optional(Type.Literal(false)),
});

export const PEER_FRAMES = {
  // Between the controller and one broker.
  broker_list_scopes: object({}),
  broker_scopes: object({
    origin: object({ id: originId }),
    scopes: Type.Array(object({ scopeId, liveSessions: count }), { maxItems: LINK_LIMITS.listedScopes }),
  }),
  bridge_attach: terms,
  broker_accept_peer: terms,
  broker_prepared: object({}),

  // Between the two brokers.
  peer_hello: hello,
  peer_hello_ack: hello,
  peer_ready: object({}),
  peer_ping: object({}),
  peer_pong: object({}),
  /** The last frame of a broker that ends the link for a reason. */
  error: object({ code: Type.String({ pattern: "^E_[A-Z_]{1,40}$" }) }),
  peer_roster_snapshot: object({ epoch, sequence: count, rows: Type.Array(Row, perRoster) }),
  peer_roster_delta: object({
    epoch,
    sequence: count,
    rows: Type.Array(Row, perRoster),
    /** `cause` needs teamwork. */
    left: Type.Array(object({ ...session, cause }), perRoster),
  }),
  peer_roster_resync: object({}),
  peer_send: object({
    attempt: count,
    from: object({ ...session, endpoint: epoch }),
    to: object({ id: sessionId, endpoint: optional(epoch) }),
    /** The author's own ID for the message. The rest of its qualified ID follows from the link and `from`. */
    nonce: token,
    kind: oneOf("note", "ask", "answer"),
    text: Type.String(),
    replyTo: optional(qualifiedId),
    retryOf: optional(qualifiedId),
    /** How long the asker blocks. The two machines' clocks need not agree. */
    waitMs: optional(Type.Integer({ minimum: 0, maximum: 2 ** 31 })),
    provenance: optional(Provenance),
    // Teamwork.
    ...forRecipient,
  }),
  /** An outcome that is an error code says that the message was refused before it was stored. */
  peer_send_result: object({
    attempt: count,
    outcome: oneOf(
      "delivered",
      "queued",
      "unknown",
      "E_MAILBOX_FULL",
      "E_NOT_CONNECTED",
      "E_REPLY_TARGET",
      "E_SEND_UNSUPPORTED",
      "E_STORAGE",
      "E_TARGET_DISCONNECTED",
      "E_TARGET_REBOUND",
    ),
    resting: flag,
    // Teamwork.
    quiet: optional(Type.Literal(true)),
    busy: optional(object({ activity: label, forMs: count })),
  }),
  peer_ask_state: object({
    /** The asked session. */
    by: object(session),
    messageId: qualifiedId,
    /** `waiting`, `away` and the fields below need teamwork. */
    state: oneOf("shown", "reminded", "unanswered", "waiting", "away"),
    cause,
    waitingFor,
    waitingOn: optional(Type.Array(label, { maxItems: LIMITS.waitingOnNames })),
    final: flag,
  }),
  /** A deadlock probe: the asker waits on this question. `token` stands for the question that the search began at. */
  peer_ring_probe: object({
    by: object(session),
    messageId: qualifiedId,
    token: epoch,
    hops: Type.Integer({ minimum: 1, maximum: LINK_LIMITS.deadlockHops }),
  }),
  peer_withdraw: object({ by: object(session), messageId: qualifiedId }),
} satisfies Record<string, TSchema>;
