/** The public interface of `pi-parley/federation`. The build ships this file as it is. */
import type { Duplex } from "node:stream";

/** Where a broker listens, on its own machine. A `path` is relative to the agent directory; a `port` is on loopback. */
export type BrokerLocalEndpoint =
  { transport: "unix"; path: string[] } | { transport: "pipe"; name: string } | { transport: "tcp"; port: number };

/** The means to reach the broker of one Pi agent directory, on this machine or another. */
export interface BrokerHostAccess {
  readonly platform: "darwin" | "linux" | "win32";
  /** An absolute path on that machine. */
  readonly agentDir: string;
  /** Resolves with undefined when the file is absent. */
  readAgentFile(
    relativePath: string[],
    options: { maxBytes: number; signal: AbortSignal },
  ): Promise<Uint8Array | undefined>;
  /** Resolves with a connected binary stream, which parley then owns. `signal` covers the opening only. */
  openLocal(endpoint: BrokerLocalEndpoint, options: { signal: AbortSignal }): Promise<Duplex>;
}

export interface LocalBrokerAccessOptions {
  /** Default: `PI_CODING_AGENT_DIR` in `env`, else `~/.pi/agent`. */
  agentDir?: string;
  env?: NodeJS.ProcessEnv;
  homeDir?: string;
  cwd?: string;
}

export interface BrokerOrigin {
  readonly id: string;
  readonly label?: string;
}

export interface BrokerInspectionScope {
  /** Null is the scope of sessions that name none. */
  readonly scopeId: string | null;
  readonly liveSessions: number;
}

/** Only the object that `inspectBroker` returned is a handle: a copy is refused. */
export interface BrokerInspection {
  readonly origin: { readonly id: string };
  /** At most 64, the busiest first. */
  readonly scopes: readonly BrokerInspectionScope[];
}

export type BrokerHandle = BrokerInspection;

export interface InspectBrokerOptions {
  signal?: AbortSignal;
  /** Default: 10,000. */
  timeoutMs?: number;
}

/** Joins one private scope to a scope of the other broker. Only the aliases cross the link. */
export interface ScopeBinding {
  localScopeId: string | null;
  localScopeAlias: string;
  remoteScopeAlias: string;
}

export interface AttachBrokerSide {
  broker: BrokerHandle;
  /** What the other side's sessions see this machine called. */
  originLabel?: string;
  /** 1 to 16, mirroring the other side's in the same order. */
  scopeBindings: readonly ScopeBinding[];
}

export interface AttachBrokersOptions {
  initiator: AttachBrokerSide;
  acceptor: AttachBrokerSide;
  /** Also closes the link once it is up. */
  signal?: AbortSignal;
  /** For opening both streams and the handshake together. Default: 10,000. */
  timeoutMs?: number;
}

export type BrokerAttachmentCompletion =
  /** A broker ended the link. */
  | { readonly status: "end" }
  /** `stream` means that a stream was destroyed with no error and no end. */
  | { readonly status: "closed"; readonly reason: "close" | "aborted" | "stream" }
  | { readonly status: "failure"; readonly error: BrokerAttachmentError };

export interface BrokerAttachment {
  readonly linkId: string;
  readonly initiatorOrigin: BrokerOrigin;
  readonly acceptorOrigin: BrokerOrigin;
  /** Resolves once both streams are closed. Never rejects. */
  readonly completion: Promise<BrokerAttachmentCompletion>;
  /** Returns `completion`, however often it is called. */
  close(): Promise<BrokerAttachmentCompletion>;
}

export type BrokerInspectionErrorCode =
  "E_INVALID_OPTIONS" | "E_ABORTED" | "E_TIMEOUT" | "E_DISCOVERY_FAILED" | "E_BROKER_UNAVAILABLE" | "E_BROKER_PROTOCOL";

export type BrokerAttachmentErrorCode =
  | "E_INVALID_OPTIONS"
  | "E_ABORTED"
  | "E_TIMEOUT"
  | "E_STREAM_FAILED"
  | "E_CLOSED"
  | "E_INVALID_REQUEST"
  | "E_DIAL_FAILED"
  | "E_HANDSHAKE_FAILED"
  | "E_VERSION_UNSUPPORTED"
  | "E_FEATURE_UNSUPPORTED"
  | "E_ORIGIN_MISMATCH"
  | "E_SCOPE_MISMATCH"
  | "E_ALREADY_CONNECTED"
  | "E_NOT_PREPARED";

/** Its message is fixed by its code, so it never holds a path, a credential or a provider's words. */
export declare class BrokerInspectionError extends Error {
  constructor(code: BrokerInspectionErrorCode);
  readonly name: "BrokerInspectionError";
  readonly code: BrokerInspectionErrorCode;
}

/** Its message is fixed by its code, so it never holds a path, a credential or a provider's words. */
export declare class BrokerAttachmentError extends Error {
  constructor(code: BrokerAttachmentErrorCode);
  readonly name: "BrokerAttachmentError";
  readonly code: BrokerAttachmentErrorCode;
}

/** Access to an agent directory of this machine. */
export declare function createLocalBrokerAccess(options?: LocalBrokerAccessOptions): BrokerHostAccess;

/** Finds a running broker; it starts none. The first inspection of an installation stores its origin. */
export declare function inspectBroker(host: BrokerHostAccess, options?: InspectBrokerOptions): Promise<BrokerHandle>;

/** Links two brokers, and carries their traffic until the link ends. It never retries or reconnects. */
export declare function attachBrokers(options: AttachBrokersOptions): Promise<BrokerAttachment>;
