const MIB = 1024 * 1024;

export const LINK_LIMITS = {
  /** UTF-8 bytes. */
  textBytes: 32 * 1024,
  pathLength: 512,
  scopeBindings: 16,
  listedScopes: 64,
  links: 64,
  /** The most links that a deadlock can cross and still be found. */
  deadlockHops: 16,
  /** Sends on one link that have no result yet. */
  sendsInFlight: 256,
  /** Sends, over all links, whose outcome is not known. */
  uncertainSends: 4096,
} as const;

export const LINK_TIMES = {
  handshakeMs: 10_000,
  /** Less than a client waits for its receipt. */
  resultMs: 8000,
  /** Roster changes within this time share one delta. */
  rosterMs: 50,
  deadlockProbeMs: 1000,
  liveness: { intervalMs: 10_000, timeoutMs: 8000 },
} as const;

/** In bytes. The incoming rate is higher, because a stalled stream releases its whole backlog at once. */
export const OUTGOING_RATE = { burst: 16 * MIB, perSecond: 4 * MIB };
export const INCOMING_RATE = { burst: 64 * MIB, perSecond: 8 * MIB };
/** For probes that one link makes this broker pass on to others. */
export const PROBE_RATE = { burst: MIB, perSecond: MIB / 4 };
/** What a frame costs besides its length. */
export const FRAME_COST = 512;
