/** What other Pi extensions use to reach parley, over `pi.events`. It loads nothing else of parley's. */
import type { SessionInfo } from "./types.ts";

/** Emit with a `ParleyExtensionRegistration` to join a channel. */
export const PARLEY_EXTENSION_REGISTER_EVENT = "parley:extension-register";
/** Parley emits `{ version: 1 }` once it listens for registrations. */
export const PARLEY_EXTENSION_REGISTRY_READY_EVENT = "parley:extension-registry-ready";
/** Emit with a `ParleyOutboxRequest` to send a message as this session. */
export const PARLEY_OUTBOX_REQUEST_EVENT = "parley:outbox-request";
/** Parley emits one `ParleyOutboxResult` for each request. */
export const PARLEY_OUTBOX_RESULT_EVENT = "parley:outbox-result";

export interface ParleyExtensionRegistration {
  /** 1 to 64 characters from `a-z0-9._/-`, starting with a letter or a digit. */
  namespace: string;
  ownerEligible: boolean;
  /** Called during the emit, perhaps before the session is connected. */
  onReady(channel: ParleyExtensionChannel): void;
  onEvent(event: ParleyExtensionEvent): void;
}

export interface ParleyExtensionOwner {
  sessionId: string;
  /** New for every election, even when the same session wins again. */
  epoch: string;
}

export interface ParleyExtensionState {
  revision: number;
  payload: unknown;
}

/** All but `snapshot` throw or reject while the session is disconnected. */
export interface ParleyExtensionChannel {
  readonly namespace: string;
  snapshot(): { connected: boolean; supported: boolean; owner?: ParleyExtensionOwner; state?: ParleyExtensionState };
  /**
   * Sends up to 16 KiB of JSON to the owner or, with `capable`, to every member, this one included.
   * With `ownerOnly` it is delivered only if this session is still the owner.
   */
  publish(payload: unknown, options?: { audience?: "owner" | "capable"; ownerOnly?: boolean }): void;
  /** Stores up to 64 KiB of JSON, if this session is the owner and the revision is still the last one that it saw. */
  commitState(payload: unknown, expectedRevision?: number): void;
  listSessions(): Promise<SessionInfo[]>;
}

export type ParleyExtensionEvent =
  | { type: "connection"; connected: boolean; supported: boolean }
  | { type: "owner"; owner?: ParleyExtensionOwner }
  | { type: "message"; fromSessionId: string; owner?: ParleyExtensionOwner; payload: unknown }
  | { type: "state"; state: ParleyExtensionState }
  | { type: "state_result"; committed: boolean; revision: number; reason?: string }
  | { type: "session_joined"; session: SessionInfo }
  | { type: "presence_update"; session: SessionInfo }
  | { type: "session_left"; sessionId: string };

export interface ParleyOutboxRequestV1 {
  version: 1;
  /** Must be new in this session. A repeated ID is rejected and sends nothing. */
  requestId: string;
  extensionId: string;
  extensionName: string;
  /** The ID, name or ID prefix of a connected session. */
  to: string;
  message: string;
}

export type ParleyOutboxRequest = ParleyOutboxRequestV1;

export type ParleyOutboxResultStatus = "sent" | "rejected" | "blocked" | "failed";

export type ParleyOutboxResultCode =
  | "invalid_request"
  | "duplicate_request"
  | "user_cancelled"
  | "confirmation_unavailable"
  | "target_not_found"
  | "target_ambiguous"
  | "self_target"
  | "session_unavailable"
  | "session_ended"
  | "delivery_failed";

export interface ParleyOutboxResultV1 {
  version: 1;
  requestId: string;
  status: ParleyOutboxResultStatus;
  /** Absent when the status is `sent`. */
  code?: ParleyOutboxResultCode;
  extensionId?: string;
  extensionName?: string;
  /** Present when the message was sent, or may have been. */
  messageId?: string;
  detail?: string;
  /** The status is `failed`, but the message may still arrive: sending it again could show it twice. */
  uncertain?: true;
}

export type ParleyOutboxResult = ParleyOutboxResultV1;
