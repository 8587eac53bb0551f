/**
 * Every frame that a client may send, stated once. Nothing imports this file at run time: the types
 * come from it, and `npm run generate` turns it into the broker's checks.
 */
import { type TSchema, Type } from "@sinclair/typebox";
import type { StopCause } from "../../types.ts";
import { LIMITS, NAMESPACE } from "./limits.ts";
import { count, flag, object, oneOf, optional, text, word } from "./schema.ts";

export const label = text(LIMITS.labelLength);
const address = text(LIMITS.addressLength);
const path = text(LIMITS.pathLength);
export const token = Type.String({ pattern: `^[\\w.:-]{1,${LIMITS.addressLength}}$` });
const tokens = Type.Array(token, { maxItems: 4096 });
export const sessionId = Type.String({ pattern: `^(?!oqs1\\.)[^\\x00-\\x1f\\x7f-\\x9f]{1,${LIMITS.idLength}}$` });
const namespace = Type.String({ pattern: NAMESPACE.source });
export const cause = optional(word<StopCause>());
export const waitingFor = optional(oneOf("colleague", "subagent", "person"));
/** The fields of a message that only its recipient acts on. */
export const forRecipient = {
  urgency: optional(oneOf("quiet", "interrupt")),
  hops: optional(count),
  askHops: optional(count),
};

export const Presence = object({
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
    Type.Array(object({ namespace, ownerEligible: Type.Boolean() }), { maxItems: LIMITS.namespacesPerSession }),
  ),
  agent: optional(label),
  repo: optional(path),
  branch: optional(label),
  waitingFor: optional(oneOf("person", "subagent")),
  wakeable: optional(Type.Literal(false)),
  pausedFor: optional(Type.Array(label, { maxItems: 64 })),
});

export const Identity = object({
  id: sessionId,
  endpointEpoch: label,
  pid: count,
  startedAt: count,
  /** `broker/core/roles.ts` says what each may do. */
  role: oneOf("session", "mailbox", "transient"),
  /** What this connection is offered: all mail (the default), only the answers to its own questions, or nothing. */
  consumes: optional(oneOf("mail", "answers", "nothing")),
  /** A one-shot run. If another process holds the ID, this one joins beside it and takes only its own answers. */
  guest: optional(Type.Literal(true)),
  /** The ID that this terminal has just left. Its unread mail and the questions that it owes move here, once. */
  succeeds: optional(sessionId),
  /** The session has no file, so it cannot be resumed. The questions that it has read close when it ends. */
  ephemeral: flag,
  piSessionId: optional(label),
  /** The IDs whose history this session carries on, after a fork: it may use their threads. */
  ancestors: optional(Type.Array(sessionId, { maxItems: 16 })),
  tmuxPane: optional(label),
  isSubagent: flag,
  supervisorSessionId: optional(label),
  supervisorName: optional(label),
});

/** With no field set, the message goes to the other end of its thread. */
export const Target = object({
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
  object({ type: oneOf("script", "relay") }),
  object({ type: Type.Literal("person"), typedIn: optional(oneOf("composer", "answer")) }),
  object({ type: Type.Literal("extension_outbox"), extensionId: label, extensionName: label, requestId: label }),
]);

const Message = object({
  id: token,
  timestamp: count,
  kind: oneOf("note", "ask", "answer"),
  content: object({
    text: Type.String(),
    attachments: optional(
      Type.Array(
        object({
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
  ...forRecipient,
});

/** A frame with a `requestId` gets one `response` that carries it back. */
const requestId = count;

export const FRAMES = {
  health: object({ requestId }),
  stop: object({ requestId }),
  register: object({
    protocol: count,
    features: Type.Array(label, { maxItems: 64 }),
    /** The features that the client cannot do without. A broker that lacks one refuses it. */
    requires: optional(Type.Array(label, { maxItems: 64 })),
    scope: optional(label),
    identity: Identity,
    presence: Presence,
    /** This runtime has been registered before. */
    rejoining: flag,
    /** Sends that still lack a receipt, oldest first. */
    unsettled: optional(tokens),
  }),
  leave: object({ returning: Type.Boolean() }),
  ping: object({ requestId }),
  presence: object({ requestId: optional(requestId), presence: Presence }),
  advertise: object({ requestId, name: label }),
  list: object({ requestId }),
  /** With `settled` it waits, as a list does, for sessions that are reconnecting. */
  overview: object({ requestId, settled: flag }),
  subscribe: object({ on: Type.Boolean() }),
  resolve: object({ requestId, targets: Type.Array(Target, { maxItems: LIMITS.targets }) }),
  send: object({ target: Target, message: Message }),
  ack: object({
    resting: optional(tokens),
    quiet: optional(tokens),
    interrupted: optional(tokens),
    received: optional(tokens),
    shown: optional(tokens),
    reminded: optional(tokens),
    unanswered: optional(tokens),
    released: optional(tokens),
    /** Sent messages whose receipts carried a compaction notice that has now been shown. */
    noticed: optional(tokens),
  }),
  lookup: object({ requestId, messageId: token, sentAt: count }),
  cancel: object({ requestId, messageId: token, sentAt: count }),
  wait: object({ messageId: token, blocking: Type.Boolean() }),
  /** How far a question that this member owes has come. */
  progress: object({
    messageId: token,
    state: oneOf("shown", "reminded", "unanswered", "waiting"),
    cause,
    waitingFor,
    /** This member will never answer. The broker closes the question, and tells its asker. */
    final: flag,
  }),
  owed: object({ requestId }),
  questions: object({ requestId }),
  forget: object({ requestId }),
  /** Answered once, by a `watch_update`. A watch ends with its connection. */
  watch: object({ watchId: token, id: address, blocking: Type.Boolean() }),
  unwatch: object({ watchId: token }),
  touched: object({ requestId, repo: path, path }),
  attention: object({ requestId, subscribe: flag }),
  person_read: object({ requestId, messageId: token }),
  person_dismiss: object({ requestId, messageId: token }),
  compacted: object({ requestId, eventId: label }),
  publish: object({
    namespace,
    audience: oneOf("owner", "capable"),
    ownerEpoch: optional(label),
    payload: Type.String(),
  }),
  commit: object({ namespace, ownerEpoch: optional(label), expectedRevision: count, payload: Type.String() }),
} satisfies Record<string, TSchema>;
