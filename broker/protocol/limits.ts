const MIB = 1024 * 1024;
const HOUR_MS = 3_600_000;

export const LIMITS = {
  /** UTF-8 bytes of a message's text and attachments together. */
  messageBytes: MIB,
  /** Room for the largest message even when JSON escapes every byte of it. */
  frameBytes: 8 * MIB,
  attachments: 64,
  targets: 32,
  sessions: 1024,
  /** Departed sessions that a scope remembers, not counting those with mail. */
  departed: 4096,
  mailboxMessages: 1000,
  mailboxBytes: 32 * MIB,
  allMailBytes: 256 * MIB,
  /** Finished messages remembered for each sender: their threads, and the check for repeats. */
  routesPerSender: 1024,
  openAsksPerSender: 1024,
  watchesPerConnection: 1024,
  /** The names that a question's status gives of those whom the asked party waits on. */
  waitingOnNames: 8,
  requestBurst: 2000,
  requestsPerSecond: 1000,
  idLength: 128,
  /** Long enough for the qualified IDs of remote sessions and messages. */
  addressLength: 2048,
  nameLength: 128,
  labelLength: 256,
  descriptionLength: 96,
  pathLength: 4096,
  namespacesPerSession: 32,
  namespacesPerScope: 1024,
  channelPayloadBytes: 16 * 1024,
  channelStateBytes: 64 * 1024,
} as const;

export const NAMESPACE = /^[a-z0-9][a-z0-9._/-]{0,63}$/;

export const LIFETIMES = {
  mailMs: 24 * HOUR_MS,
  routeMs: HOUR_MS,
} as const;
