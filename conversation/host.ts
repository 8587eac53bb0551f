/** The port between the participant engine and whatever runs the model: Pi, another coding agent, or a script. */
import type { HistoryStore } from "../conversation-history.ts";
import type { ExtensionCapability, Incoming, Party, StopCause } from "../types.ts";

/** Mail that goes before the model together. */
export interface Batch {
  mail: Incoming[];
  /** What the model reads: framed, and cut to fit its context. It holds the ID of each message. */
  text: string;
}

/** `wake` starts a run, `steer` joins the present one, and `quiet` adds to the context without a run. */
export type Presentation = "wake" | "steer" | "quiet";

export interface HostState {
  /**
   * - `idle`: no run is under way, and `inContext` and `hasRead` are up to date.
   * - `running`: a run is under way, and cannot take mail just now.
   * - `steerable`: a run is under way, and mail can join it.
   * - `busy`: there is no run, but mail has to wait, as during a compaction.
   */
  phase: "idle" | "running" | "steerable" | "busy";
  /** What to publish in place of "thinking" or "idle", such as "tool:bash" or "compacting". */
  activity?: string;
  /** The model's latest response. `unfinished` means that the run had more to do after it. */
  lastResponse?: { id: string; end: "finished" | "unfinished" | "failed" | "aborted" };
  /** Why the host cannot start a run. Mail is then presented quietly. */
  cannotWake?: StopCause;
  /** Mail cannot be added without starting a run, so quiet mail waits for the next one. */
  cannotStore?: boolean;
  /** The model has no parley tool. */
  cannotReply?: boolean;
  /** A dialog is open, or a subagent will start the session again. */
  waitingFor?: "person" | "subagent";
  /** The person has typed something that the run has not yet taken. */
  hasQueuedInput?: boolean;
}

export interface HostDetails {
  /** The session's own name, if it has one. */
  name?: string;
  /** The host's own ID for the session, where that differs from its parley ID. */
  sessionId?: string;
  model?: string;
  /** Which coding agent this is, when it is not Pi. */
  agent?: string;
  /** `tokens` is absent while it is unknown. */
  context?: { window: number; tokens?: number };
  extensions?: ExtensionCapability[];
}

/**
 * The engine calls these whenever it needs to, so each reports the present and none may rely on an earlier call.
 * In return a host calls `Conversation.hostChanged` when an answer may have changed. That is only a hint: while
 * anything waits, the engine asks again by itself.
 */
export interface Host {
  readonly cwd: string;
  readonly store: HistoryStore;
  /** Must be cheap, and must not throw. */
  state(): HostState;
  /** Must be cheap, and must not throw. */
  details(): HostDetails;
  /** Whether the model's next request would hold this message. */
  inContext(messageId: string): boolean;
  /** Whether this message was ever part of a request that the model answered. For a script: whether it was printed. */
  hasRead(messageId: string): boolean;
  /**
   * Puts a batch before the model. It may throw, reject or lose the batch: only `inContext` and `hasRead` count.
   * Without it, mail waits until the host calls `Conversation.takeMail`.
   */
  present?(batch: Batch, how: Presentation): void | Promise<void>;
  /** The tokens that the context has left, with unread mail counted. Without it, `details().context` decides. */
  freeContext?(): number | undefined;
  /** Whether the running tool cannot return until this party acts, as between a parent and a subagent. */
  isBlockedBy?(party: Party): boolean;
  /** Stops the running tool or response. Without it, an interrupt is normal mail. */
  interrupt?(): void;
  /** Asks the person. Without it, there is nobody to ask. */
  confirm?(title: string, text: string, signal: AbortSignal): Promise<boolean>;
  /** Tells the person one line. Must not throw. */
  notify?(text: string, level: "info" | "warning"): void;
  /** Stores a new name for the session. Without it, the name is kept in the history. */
  setName?(name: string): void;
  /** The name that others see for a session's own. Throws to keep the session from publishing any. */
  publicName?(name: string | undefined, kind: "session" | "advertised"): string | undefined;
  /** Whether the model may read files, and so attach them by path. */
  canReadFiles?(): boolean;
  /** Whether a tool result can end the model's turn. */
  readonly canEndTurn?: boolean;
  /** The longest that a tool call may wait, for a host that limits it. */
  readonly maxWaitMs?: number;
  /** The most bytes of one batch or result that reach the model whole. */
  readonly maxTextBytes?: number;
}
