import { errorText } from "./lib/text.ts";

/** A session as the roster shows it. Everything but `id` and `trustedLocal` is the session's own word. */
export interface SessionInfo {
  id: string;
  cwd: string;
  model: string;
  pid: number;
  startedAt: number;
  lastActivity: number;
  name?: string;
  /** The shortest printed form of `id` that reaches this session alone. */
  shortId?: string;
  description?: string;
  status?: string;
  /** Made by the session's runtime: it outlives a reconnect, but not a reload. */
  endpointEpoch?: string;
  /** `name` is a generated alias, which never inherits mail. */
  runtimeFallbackAlias?: boolean;
  trustedLocal?: boolean;
  /** Reserved for runtimes that expose the credentials of a socket's peer. */
  peerUid?: number;
  contextPct?: number;
  contextTokens?: number;
  contextWindow?: number;
  tmuxPane?: string;
  isSubagent?: boolean;
  supervisorSessionId?: string;
  supervisorName?: string;
  advertised?: boolean;
  extensions?: ExtensionCapability[];
  federation?: RemoteOrigin;
  /** The members that this one is blocked on, in an ask or a watch. */
  waitingOn?: { id: string; name?: string; since: number }[];
  /** Absent for a session, except in an overview. */
  role?: Role;
  /** The coding agent that hosts the session. */
  agent?: string;
  /** The repository's common git directory, which all its worktrees share. */
  repo?: string;
  branch?: string;
  waitingFor?: "person" | "subagent";
  /** Mail cannot start a turn here. */
  wakeable?: false;
  /** The names of the peers whose mail the loop guard has stopped from waking this session. */
  pausedFor?: string[];
}

export type Role = "session" | "mailbox" | "transient" | "person";

export interface ExtensionCapability {
  namespace: string;
  ownerEligible: boolean;
}

export interface RemoteOrigin {
  originId: string;
  remoteScopeAlias: string;
  remoteStableSessionId: string;
  originLabel?: string;
  originEpoch?: string;
  /** The link carries text sends. */
  send?: boolean;
  /** The link and the session carry asks and replies. */
  conversation?: boolean;
}

/** The other end of a message. */
export interface Party {
  id: string;
  cwd: string;
  name?: string;
  runtimeFallbackAlias?: boolean;
  federation?: RemoteOrigin;
  /** Absent for a session. A `transient` is a one-time command, which takes only the answer that it waits for. */
  role?: Role;
  supervisorSessionId?: string;
}

export interface Attachment {
  type: "file" | "snippet" | "context";
  name: string;
  content: string;
  language?: string;
}

/** Who wrote a message, when it was not the session's model. */
export type Provenance =
  | { type: "script" | "relay" }
  /** `typedIn` marks text typed into parley's own prompt on this machine. It never crosses a link. */
  | { type: "person"; typedIn?: "composer" | "answer" }
  | { type: "extension_outbox"; extensionId: string; extensionName: string; requestId: string };

/**
 * Sessions write notes, asks and answers. The rest are about the message in `replyTo`: the broker writes
 * withdrawals and expiries, and a session's own parley writes its notices.
 */
export type MessageKind = "note" | "ask" | "answer" | "withdrawal" | "expiry" | "notice";

export interface Message {
  id: string;
  timestamp: number;
  kind: MessageKind;
  content: { text: string; attachments?: Attachment[] };
  replyTo?: string;
  supersedes?: string;
  retryOf?: string;
  /** Set on a blocking ask: when its sender stops waiting. */
  replyDeadline?: number;
  broadcast?: boolean;
  provenance?: Provenance;
  /** Absent for normal mail. The recipient decides whether an interrupt is allowed. */
  urgency?: Urgency;
  /** How many messages in a row led to this one with no work between them. For the loop guard. */
  hops?: number;
  /** The same count, for a chain of questions and answers. */
  askHops?: number;
}

export type Urgency = "quiet" | "interrupt";

/** A message as its recipient gets it. */
export interface Incoming {
  from: Party;
  message: Message;
  /** Another session was offered this mail before this one inherited it. */
  possibleRepeat?: boolean;
  /** It was made in this process, and the broker knows nothing of it. */
  local?: boolean;
  peerCompaction?: PeerCompaction;
}

export interface PeerCompaction {
  peerSessionId: string;
  generation: number;
  previousGeneration: number;
  compactedAt: number;
  peerName?: string;
  /** Present only while the peer is connected. */
  contextPct?: number;
}

export type Delivery = "delivered" | "queued" | "failed" | "unknown";

/** What is known about one message. */
export interface Receipt {
  messageId: string;
  delivery: Delivery;
  recipient?: Party;
  queuedBecause?: "offline" | "silent";
  /** The recipient has the message, but no longer wakes for this sender's notes. */
  resting?: boolean;
  /** The message interrupted its reader. */
  interrupted?: true;
  /** The recipient has the message, and will start no turn for it. */
  quiet?: true;
  /** What a working recipient is doing, and for how long. */
  busy?: { activity: string; forMs: number };
  /** Whether the message is only in the recipient's history, or its model has read it. Set by a lookup. */
  progress?: "stored" | "read";
  code?: ErrorCode;
  reason?: string;
  peerCompaction?: PeerCompaction;
}

export type Cancellation = "removed_from_mailbox" | "not_delivered" | "withdrawal_requested" | "unknown";

/** How far an open question has come. */
export type AskState =
  | "queued"
  | "received"
  | "shown"
  | "reminded"
  /** The asked party has stopped, and nothing will start it. */
  | "unanswered"
  /** The asked party is itself waiting for somebody. */
  | "waiting"
  /** The asked party has gone. */
  | "away"
  /** The wait was part of a deadlock, and the broker ended it. */
  | "ring"
  /** The answer goes elsewhere: to the session that this one was forked from, or to another command of its mailbox. */
  | "foreign"
  | "closed";

/** Why a question is not moving. A newer session may report a cause that is not listed here. */
export type StopCause =
  // Reported by the asked session, with the state "unanswered".
  | "ignored"
  | "sent_note"
  | "provider_error"
  | "aborted"
  | "no_wake"
  | "no_tool"
  | "no_model"
  | "loop_paused"
  | "context_full"
  | "new_session"
  | "blocked_on_asker"
  // Found by the broker, with the state "unanswered": the process is suspended or has hung.
  | "unresponsive"
  // Found by the broker, with the state "away".
  | "quit"
  | "killed"
  | "replaced"
  | "link_down";

export type WaitingFor = "colleague" | "subagent" | "person";

export type ErrorCode =
  | "E_AMBIGUOUS_TARGET"
  | "E_CANCELLED"
  | "E_CONFIRMATION_UNAVAILABLE"
  | "E_DELIVERY_CANCELLED"
  | "E_DELIVERY_EXPIRED"
  | "E_DELIVERY_FAILED"
  | "E_DELIVERY_SUPERSEDED"
  | "E_DELIVERY_UNKNOWN"
  | "E_INTERNAL"
  | "E_INVALID_MESSAGE"
  | "E_INVALID_NAME"
  | "E_INVALID_REQUEST"
  | "E_INVALID_TARGET"
  | "E_LAUNCH_FAILED"
  | "E_MAILBOX_FULL"
  | "E_MESSAGE_ID_REUSE"
  | "E_MESSAGE_NOT_FOUND"
  | "E_MESSAGE_TOO_LARGE"
  | "E_NAME_TAKEN"
  | "E_NOT_CONNECTED"
  | "E_NOT_ELIGIBLE"
  | "E_PROTOCOL"
  | "E_REPLACED"
  | "E_REPLY_TARGET"
  | "E_SELF_TARGET"
  | "E_SEND_UNSUPPORTED"
  | "E_STORAGE"
  | "E_SUPERSEDE_TARGET"
  | "E_TARGET_DISCONNECTED"
  | "E_TARGET_NOT_FOUND"
  | "E_TARGET_REBOUND"
  | "E_TOO_MANY_SESSIONS"
  | "E_UNAUTHORIZED"
  | "E_VERSION_UNSUPPORTED";

export interface Refusal {
  code: ErrorCode;
  /** The cause and the next step, in words for a model or a person. */
  reason: string;
}

/** An expected failure, as opposed to a bug. */
export class ParleyError extends Error {
  override readonly name = "ParleyError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, reason: string, options?: ErrorOptions) {
    super(reason, options);
    this.code = code;
  }
}

export function refusalOf(error: unknown, fallback: ErrorCode): Refusal {
  return { code: error instanceof ParleyError ? error.code : fallback, reason: errorText(error) };
}
