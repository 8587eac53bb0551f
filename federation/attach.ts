import { randomUUID } from "node:crypto";
import { LINK_REFUSALS, type LinkTerms, termsProblem } from "../broker/links/protocol.ts";
import { isObject } from "../lib/json.ts";
import type {
  AttachBrokerSide,
  AttachBrokersOptions,
  BrokerAttachment,
  BrokerAttachmentCompletion,
  BrokerOrigin,
} from "./api.d.ts";
import { BrokerStream, type StreamEnding } from "./broker-stream.ts";
import { Deadline, validLimits } from "./deadline.ts";
import { BrokerAttachmentError } from "./errors.ts";
import { type Address, Handle } from "./handle.ts";

interface Side {
  address: Address;
  preface: LinkTerms;
}

export async function attachBrokers(options: AttachBrokersOptions): Promise<BrokerAttachment> {
  const [initiator, acceptor] = checkedSides(options);
  const { signal } = options;
  if (signal?.aborted) throw new BrokerAttachmentError("E_ABORTED");
  const deadline = new Deadline(options);
  const open = ({ address }: Side): BrokerStream => new BrokerStream(address.host, address.endpoint, deadline.signal);
  const [first, second] = [open(initiator), open(acceptor)];
  const closeBoth = (): Promise<unknown> => Promise.all([first.close(), second.close()]);
  try {
    await deadline.race(Promise.all([first.opened, second.opened]));
    const proofs = [first.authenticate(initiator.address.secret), second.authenticate(acceptor.address.secret)];
    if ((await deadline.race(Promise.all(proofs))).includes(false)) throw new BrokerAttachmentError("E_DIAL_FAILED");
    first.send(initiator.preface);
    second.send(acceptor.preface);
    await deadline.race(handshake(first, second));
    deadline.signal.throwIfAborted();
    deadline.release();
  } catch (error) {
    deadline.abort();
    await closeBoth();
    const code = error instanceof BrokerAttachmentError ? error.code : "E_DIAL_FAILED";
    throw new BrokerAttachmentError(deadline.cause ?? code);
  }

  const { promise: ended, resolve: end } = Promise.withResolvers<BrokerAttachmentCompletion>();
  const onAbort = (): void => end({ status: "closed", reason: "aborted" });
  const completion = ended.then(async (result) => {
    signal?.removeEventListener("abort", onAbort);
    await closeBoth();
    return Object.freeze(result);
  });
  signal?.addEventListener("abort", onAbort);
  Promise.race([first.ended, second.ended]).then((ending) => end(completionFor(ending)));
  first.pipeTo(second);
  second.pipeTo(first);
  return Object.freeze({
    linkId: initiator.preface.linkId,
    initiatorOrigin: initiator.preface.localOrigin,
    acceptorOrigin: acceptor.preface.localOrigin,
    completion,
    close() {
      end({ status: "closed", reason: "close" });
      return completion;
    },
  });
}

/** Copies what it checks, so that the caller's later changes to `options` have no effect. */
function checkedSides(options: AttachBrokersOptions): [Side, Side] {
  const invalid = new BrokerAttachmentError("E_INVALID_OPTIONS");
  if (!isObject(options) || !validLimits(options)) throw invalid;
  const linkId = randomUUID();

  function side(type: LinkTerms["type"], own: AttachBrokerSide, other: AttachBrokerSide): Side {
    const address = Handle.addressOf(own?.broker);
    if (!address || !Handle.addressOf(other?.broker) || !Array.isArray(own.scopeBindings)) throw invalid;
    const preface: LinkTerms = {
      type,
      linkId,
      localOrigin: originOf(own),
      remoteOrigin: originOf(other),
      scopeBindings: Array.from(own.scopeBindings, (binding) => ({ ...binding })),
    };
    if (termsProblem(preface)) throw invalid;
    return { address, preface };
  }

  const initiator = side("bridge_attach", options.initiator, options.acceptor);
  const acceptor = side("broker_accept_peer", options.acceptor, options.initiator);
  const offered = initiator.preface.scopeBindings.map((binding) => [binding.localScopeAlias, binding.remoteScopeAlias]);
  const wanted = acceptor.preface.scopeBindings.map((binding) => [binding.remoteScopeAlias, binding.localScopeAlias]);
  if (offered.join() !== wanted.join()) throw invalid;
  return [initiator, acceptor];
}

function originOf({ broker, originLabel }: AttachBrokerSide): BrokerOrigin {
  return Object.freeze({ id: broker.origin.id, ...(originLabel === undefined ? {} : { label: originLabel }) });
}

/**
 * Relays nothing until both brokers have accepted their link terms. Before that, a frame from one broker
 * could register with the other as a local client.
 */
async function handshake(initiator: BrokerStream, acceptor: BrokerStream): Promise<void> {
  await Promise.all([expectFrame(initiator, "broker_prepared"), expectFrame(acceptor, "broker_prepared")]);
  acceptor.send(await expectFrame(initiator, "peer_hello"));
  initiator.send(await expectFrame(acceptor, "peer_hello_ack"));
  acceptor.send(await expectFrame(initiator, "peer_ready"));
}

async function expectFrame(stream: BrokerStream, type: string): Promise<object> {
  const frame = await stream.read();
  if (frame.type === type) return frame;
  throw new BrokerAttachmentError(LINK_REFUSALS.find((code) => code === frame.code) ?? "E_HANDSHAKE_FAILED");
}

function completionFor(ending: StreamEnding): BrokerAttachmentCompletion {
  if (ending === "error") return { status: "failure", error: new BrokerAttachmentError("E_STREAM_FAILED") };
  return ending === "end" ? { status: "end" } : { status: "closed", reason: "stream" };
}
