import type { Static } from "@sinclair/typebox";
import type {
  AskState,
  Cancellation,
  Incoming,
  Message,
  MessageKind,
  Party,
  Receipt,
  Refusal,
  Role,
  SessionInfo,
  StopCause,
  WaitingFor,
} from "../../types.ts";
import type * as schemas from "./frames.ts";

export const PROTOCOL_VERSION = 1;
export const EXTENSION_BUS = "extension-bus-v1";
export const COMPACTION_AWARENESS = "compaction-awareness-v1";
/** The client can ask and reply across a link. */
export const REMOTE_CONVERSATION = "conversation-text-v1";
/** Progress reports with causes, probes, watches, the person's mail, and connections that consume only part of the mail. */
export const TEAMWORK = "teamwork-v1";
export const FEATURES: readonly string[] = [EXTENSION_BUS, COMPACTION_AWARENESS, REMOTE_CONVERSATION, TEAMWORK];

export type Presence = Static<typeof schemas.Presence>;
export type Identity = Static<typeof schemas.Identity>;
export type Target = Static<typeof schemas.Target>;

export type FrameType = keyof typeof schemas.FRAMES;
export type FrameFields<T extends FrameType> = Static<(typeof schemas.FRAMES)[T]>;
export type Frame<T extends FrameType = FrameType> = { [K in T]: { type: K } & FrameFields<K> }[T];
export type OutgoingMessage = Frame<"send">["message"];
export type AckStage = keyof FrameFields<"ack">;

export interface Health {
  protocol: number;
  features: readonly string[];
  pid: number;
  instanceId: string;
  startedAt: number;
  version: string;
  sourceSnapshot: string;
  sessions: number;
  /** Storage faults that need a person. */
  problems: string[];
}

export interface OverviewRow extends SessionInfo {
  online: boolean;
  role: Role;
  /** Mail that the member has not read. */
  mail?: { count: number; oldestAt: number };
}

export type Resolution = { session: SessionInfo; online: boolean } | Refusal;

/** The result of each request. */
export interface Results {
  health: Health;
  stop: { pid: number };
  ping: null;
  presence: SessionInfo;
  advertise: SessionInfo;
  list: SessionInfo[];
  overview: OverviewRow[];
  resolve: Resolution[];
  lookup: Receipt;
  cancel: { cancellation: Cancellation; verdict: Receipt };
  compacted: { generation: number };
  /** The IDs of the open questions that the caller may answer. */
  owed: string[];
  questions: OpenQuestion[];
  /** `returned` counts the messages and questions whose senders were told. */
  forget: { removed: boolean; returned: number };
  touched: { by: Party; at: number }[];
  attention: Attention;
  person_read: Incoming;
  person_dismiss: null;
}

export type RosterEvent =
  { type: "session_joined" | "presence_update"; session: SessionInfo } | { type: "session_left"; sessionId: string };

export interface ChannelOwner {
  sessionId: string;
  epoch: string;
}

/** Payloads travel as JSON text, so that the broker never walks them. */
export type ChannelFrame = { namespace: string } & (
  | { type: "channel_owner"; owner?: ChannelOwner }
  | { type: "channel_message"; fromSessionId: string; owner?: ChannelOwner; payload: string }
  | { type: "channel_state"; revision: number; payload: string }
  | { type: "channel_result"; committed: boolean; revision: number; reason?: string }
);

/** Where an open question stands. */
export interface QuestionStatus {
  state: AskState;
  /** With `unanswered` and `away`. */
  cause?: StopCause;
  /** With `waiting`. */
  waitingFor?: WaitingFor;
  /** With `waiting`: the names of those whom the asked party has asked, as far as the reader may see them. */
  waitingOn?: string[];
}

export interface AskUpdate extends QuestionStatus {
  type: "ask_update";
  messageId: string;
  /** With `ring`: the question that this session must answer to free the others. Absent if they only watch it. */
  owed?: { messageId: string; from: Party };
  /** Nobody can answer any more, so the broker has closed the question. */
  final?: true;
}

export interface OpenQuestion extends QuestionStatus {
  messageId: string;
  from: Party;
  to: Party;
  askedAt: number;
  /** The asker is blocked on it. */
  blocking: boolean;
  /** The first line, cut to 80 characters. */
  preview?: string;
}

export interface WatchUpdate {
  type: "watch_update";
  watchId: string;
  state: "idle" | "gone" | "deadlock";
  /** With `deadlock`: as in an `AskUpdate`. */
  owed?: AskUpdate["owed"];
}

/** What needs the person. */
export interface Attention {
  /** Notes and questions to "user", oldest first. */
  mail: { messageId: string; kind: MessageKind; from: Party; at: number; preview: string }[];
  stalled: OpenQuestion[];
  paused: { session: Party; peers: string[] }[];
  dialogs: { session: Party; since: number }[];
}

export type BrokerFrame =
  | { type: "registered"; features: string[]; problems: string[]; refused: string[]; guest?: true }
  | ({ type: "response"; requestId: number } & ({ result: unknown } | { refusal: Refusal }))
  | ({ type: "verdict" } & Receipt)
  /** `sent` is the sender's own frame, passed on without being encoded again. */
  | ({ type: "mail"; mail: { from: Party; sent: { message: Message } } } & Omit<Incoming, "from" | "message">)
  /** The last frame on a connection that the broker closes. */
  | ({ type: "error" } & Refusal)
  /** Any frame in return shows that the client is running. */
  | { type: "probe" }
  | { type: "attention"; attention: Attention }
  | AskUpdate
  | WatchUpdate
  | RosterEvent
  | ChannelFrame;

/** One end of a connection that carries whole frames as JSON text. */
export interface Transport {
  send(frame: string): void;
  pause(): void;
  resume(): void;
  /** Sends what is waiting, then closes. */
  close(): void;
}

/** What the owner of a transport hears from it. */
export interface Receiver {
  receive(frame: string): void;
  /** The bytes were not frames; `closed` follows. */
  malformed(reason: string): void;
  closed(): void;
}

/** Opens a connection whose frames go to `receiver`. */
export type Dial = (receiver: Receiver, signal: AbortSignal) => Promise<{ transport: Transport }>;

/** What a broker prints once it listens. */
export const READY_LINE = "pi-parley broker ready";
