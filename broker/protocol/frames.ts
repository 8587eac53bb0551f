/**
 * Every frame that a client may send, stated once. Nothing imports this file at run time: the types
 * come from it, and `npm run generate` turns it into the broker's checks.
 */
import { type TSchema, Type } from "@sinclair/typebox";
import { LIMITS, NAMESPACE } from "./limits.ts";
import { count, flag, oneOf, optional, strict, text } from "./schema.ts";

export const label = text(LIMITS.labelLength);
const address = text(LIMITS.addressLength);
const path = text(LIMITS.pathLength);
export const token = Type.String({ pattern: `^[\\w.:-]{1,${LIMITS.addressLength}}$` });
const tokens = Type.Array(token, { maxItems: 4096 });
export const sessionId = Type.String({ pattern: `^(?!oqs1\\.)[^\\x00-\\x1f\\x7f-\\x9f]{1,${LIMITS.idLength}}$` });
const namespace = Type.String({ pattern: NAMESPACE.source });
/** Opens a TCP connection. */
export const secret = optional(label);

export const Presence = strict({
  name: label,
  cwd: path,
  model: label,
  runtimeFallbackAlias: flag,
  description: optional(text(LIMITS.descriptionLength)),
  status: optional(label),
  contextPct: optional(Type.Number({ minimum: 0 })),
  contextTokens: optional(count),
  contextWindow: optional(count),
  extensions: optional(
    Type.Array(strict({ namespace, ownerEligible: Type.Boolean() }), { maxItems: LIMITS.namespacesPerSession }),
  ),
});

export const Identity = strict({
  id: sessionId,
  endpointEpoch: label,
  pid: count,
  startedAt: count,
  /** A `mailbox` has any number of connections, and can be asked with none. A `transient` is unlisted and keeps no mail. */
  role: oneOf("session", "mailbox", "transient"),
  piSessionId: optional(label),
  /** The IDs whose history this session carries on, after a fork: it may use their threads. */
  ancestors: optional(Type.Array(sessionId, { maxItems: 16 })),
  tmuxPane: optional(label),
  isSubagent: flag,
  supervisorSessionId: optional(label),
  supervisorName: optional(label),
});

/** With no field set, the message goes to the other end of its thread. */
export const Target = strict({
  /** An ID, a name or a unique ID prefix. */
  to: optional(address),
  cwd: optional(path),
  /** This exact ID, and with `endpoint` this exact runtime. */
  id: optional(address),
  endpoint: optional(label),
  supervisor: flag,
  /** Refuse, rather than queue, when the recipient is offline. */
  liveOnly: flag,
});

export const Provenance = Type.Union([
  strict({ type: oneOf("person", "script", "relay") }),
  strict({ type: Type.Literal("extension_outbox"), extensionId: label, extensionName: label, requestId: label }),
]);

const Message = strict({
  id: token,
  timestamp: count,
  kind: oneOf("note", "ask", "answer"),
  content: strict({
    text: Type.String(),
    attachments: optional(
      Type.Array(
        strict({
          type: oneOf("file", "snippet", "context"),
          name: path,
          content: Type.String(),
          language: optional(label),
        }),
        { maxItems: LIMITS.attachments },
      ),
    ),
  }),
  replyTo: optional(token),
  supersedes: optional(token),
  retryOf: optional(token),
  replyDeadline: optional(count),
  broadcast: flag,
  provenance: optional(Provenance),
});

/** A frame with a `requestId` gets one `response` that carries it back. */
const requestId = count;

export const FRAMES = {
  health: strict({ requestId, secret }),
  stop: strict({ requestId, secret }),
  register: strict({
    secret,
    protocol: count,
    features: Type.Array(label, { maxItems: 64 }),
    scope: optional(label),
    identity: Identity,
    presence: Presence,
    /** This runtime has been registered before. */
    rejoining: flag,
    /** Sends that still lack a verdict, oldest first. */
    unsettled: optional(tokens),
  }),
  leave: strict({ returning: Type.Boolean() }),
  ping: strict({ requestId }),
  presence: strict({ requestId: optional(requestId), presence: Presence }),
  advertise: strict({ requestId, name: label }),
  list: strict({ requestId }),
  /** With `settled` it waits, as a list does, for sessions that are reconnecting. */
  overview: strict({ requestId, settled: flag }),
  subscribe: strict({ on: Type.Boolean() }),
  resolve: strict({ requestId, targets: Type.Array(Target, { maxItems: LIMITS.targets }) }),
  send: strict({ target: Target, message: Message }),
  ack: strict({
    resting: optional(tokens),
    received: optional(tokens),
    shown: optional(tokens),
    reminded: optional(tokens),
    unanswered: optional(tokens),
    released: optional(tokens),
    /** Messages of ours whose verdict's compaction notice has been surfaced. */
    noticed: optional(tokens),
  }),
  lookup: strict({ requestId, messageId: token, sentAt: count }),
  cancel: strict({ requestId, messageId: token, sentAt: count }),
  wait: strict({ messageId: token, blocking: Type.Boolean() }),
  compacted: strict({ requestId, eventId: label }),
  publish: strict({
    namespace,
    audience: oneOf("owner", "capable"),
    ownerEpoch: optional(label),
    payload: Type.String(),
  }),
  commit: strict({ namespace, ownerEpoch: optional(label), expectedRevision: count, payload: Type.String() }),
} satisfies Record<string, TSchema>;
