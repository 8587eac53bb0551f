/**
 * The first frames on a pipe or a TCP port, which other users of the machine can reach or pose as. Each end proves that
 * it knows the secret in the broker's port file, and neither sends it. The broker goes first.
 */
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { Duplex } from "node:stream";
import { type JsonObject, parseObject } from "../../lib/json.ts";
import { encodeFrames, HEADER_BYTES } from "./framing.ts";

const MAX_FRAME_BYTES = 128 * 1024;
const TOKEN = /^[0-9a-f]{64}$/;

/** A connection that is read one frame at a time. */
export interface FrameChannel {
  send(frame: object): void;
  /** Undefined, or a rejection, when the connection gives no frame. */
  read(): Promise<JsonObject | undefined>;
}

/** 256 random bits, for a secret, a nonce or a name that nobody can guess. */
export function randomToken(): string {
  return randomBytes(32).toString("hex");
}

/** Resolves with whether the other end is the broker that has this secret. If not, it has been sent only a nonce. */
export async function proveToBroker(channel: FrameChannel, secret: string): Promise<boolean> {
  const nonce = randomToken();
  channel.send({ type: "challenge", nonce });
  const reply = await channel.read();
  if (!isToken(reply?.nonce) || !matches(reply.proof, proof(secret, "broker", nonce, reply.nonce))) return false;
  channel.send({ type: "proof", proof: proof(secret, "client", nonce, reply.nonce) });
  return true;
}

/** Resolves with whether the other end is a client that has this secret. */
export async function proveToClient(channel: FrameChannel, secret: string): Promise<boolean> {
  const challenge = await channel.read();
  if (challenge?.type !== "challenge" || !isToken(challenge.nonce)) return false;
  const nonce = randomToken();
  channel.send({ type: "proof", nonce, proof: proof(secret, "broker", challenge.nonce, nonce) });
  return matches((await channel.read())?.proof, proof(secret, "client", challenge.nonce, nonce));
}

/** Reads no further than the frame that is asked for, so that a `Wire` can take the stream over afterwards. */
export function frameChannel(stream: Duplex): FrameChannel {
  return {
    send: (frame) => void stream.write(encodeFrames([JSON.stringify(frame)])),
    read: () => readFrame(stream).catch(() => undefined),
  };
}

async function readFrame(stream: Duplex): Promise<JsonObject | undefined> {
  let data = Buffer.alloc(0);
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    data = Buffer.concat([data, chunk]);
    if (data.length < HEADER_BYTES) continue;
    const end = HEADER_BYTES + data.readUInt32BE();
    if (end > MAX_FRAME_BYTES) return undefined;
    if (data.length < end) continue;
    if (data.length > end) stream.unshift(data.subarray(end));
    return parseObject(data.toString("utf8", HEADER_BYTES, end));
  }
  return undefined;
}

/** The role keeps one end's proof from serving as the other's, and the nonces keep it from serving twice. */
function proof(secret: string, role: "broker" | "client", clientNonce: string, brokerNonce: string): string {
  return createHmac("sha256", secret).update(`pi-parley ${role} ${clientNonce} ${brokerNonce}`).digest("hex");
}

function isToken(value: unknown): value is string {
  return typeof value === "string" && TOKEN.test(value);
}

function matches(given: unknown, expected: string): boolean {
  return isToken(given) && timingSafeEqual(Buffer.from(given), Buffer.from(expected));
}
