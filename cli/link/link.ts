import { setTimeout as sleep } from "node:timers/promises";
import { findOrStartBroker } from "../../broker/client/dial.ts";
import type { Config } from "../../config.ts";
import {
  attachBrokers,
  type BrokerAttachment,
  BrokerAttachmentError,
  type BrokerHostAccess,
  BrokerInspectionError,
  createLocalBrokerAccess,
  inspectBroker,
  type ScopeBinding,
} from "../../federation/index.ts";
import { unlessAborted } from "../../lib/async.ts";
import { duration, errorText, oneLine } from "../../lib/text.ts";
import { type Call, remark } from "../call.ts";
import { Failure } from "../exit.ts";
import { LinkFailure, lastWords, versionMismatch } from "./failures.ts";
import { type LinkPlan, MAX_LABEL, planLink } from "./plan.ts";
import { startBridge } from "./ssh.ts";

const RETRY_MS = [1000, 2000, 4000, 8000, 15_000, 30_000];
/** A link that lasts this long resets the back-off. */
const STEADY_MS = 10_000;

/** Keeps a link up until it is interrupted, or fails in a way that only a person can fix. */
export async function link(call: Call): Promise<void> {
  const plan = planLink(call.operands[0] as string, call.options);
  const { host, scopes } = plan;
  call.checkEnabled();
  const { signal } = call;
  const report = (state: string, text: string, details = {}): Promise<void> => {
    const at = new Date();
    return call.print({ state, host, at: at.getTime(), ...details }, `${at.toTimeString().slice(0, 8)} ${text}`);
  };

  await report("connecting", `Connecting to ${host}.`);
  let hasLinked = false;
  let lastOutput = "";
  // A banner may ask the person to approve the login, so it is shown at once. Retries do not repeat it.
  const show = (text: string): void => {
    if (text.trim() && !lastOutput.includes(text)) remark(`${host}: ${text.trimEnd()}`);
  };
  for (let failures = 0; !signal.aborted; failures++) {
    const bridge = await startBridge(plan, show, signal);
    let reason: string;
    try {
      const attachment = await attach(call.config, plan, await bridge.open(signal), signal);
      const since = performance.now();
      hasLinked = true;
      await report("linked", `Linked to ${host} (${scopesText(plan)}). Ctrl+C ends the link.`, { scopes });
      await attachment.completion;
      if (performance.now() - since >= STEADY_MS) failures = 0;
      lastOutput = await bridge.close();
      reason = `The link to ${host} was lost. ${lastWords(lastOutput)}`;
    } catch (error) {
      lastOutput = await bridge.close();
      if (signal.aborted) break;
      if (isMismatch(error)) throw versionMismatch(host, bridge.version);
      // An SSH failure before the first link is more likely a typo than an outage, so it is not retried.
      const isBrokerError = error instanceof BrokerAttachmentError || error instanceof BrokerInspectionError;
      const isTransient = error instanceof LinkFailure ? error.isTransient : !(error instanceof Failure);
      if (!isBrokerError && !(hasLinked && isTransient)) throw error;
      reason = errorText(error);
    }
    if (signal.aborted) break;
    const retryInMs = RETRY_MS[Math.min(failures, RETRY_MS.length - 1)] as number;
    await report("retrying", `${reason.trim()} Trying again in ${duration(retryInMs)}.`, { reason, retryInMs });
    await unlessAborted(signal, sleep(retryInMs));
  }
  await report("closed", `The link to ${host} is closed.`);
}

async function attach(
  config: Config,
  plan: LinkPlan,
  far: BrokerHostAccess,
  signal: AbortSignal,
): Promise<BrokerAttachment> {
  // Started after the login, because an idle broker would exit during a slow one.
  (await findOrStartBroker(config.paths, config, signal)).socket.destroy();
  const near = createLocalBrokerAccess({ agentDir: config.paths.agentDir });
  const [here, there] = await Promise.all([inspectBroker(near, { signal }), inspectBroker(far, { signal })]);
  if (here.origin.id === there.origin.id) {
    const reason = `${plan.host} leads to this same installation, or to a copy of ${config.paths.state}.`;
    throw new LinkFailure("E_SAME_BROKER", reason);
  }
  // Only these aliases cross the link, so neither machine learns the other's scope from its broker.
  const bindings = (side: "here" | "there"): ScopeBinding[] =>
    plan.scopes.map((pair, index) => {
      const alias = `scope-${index + 1}`;
      return { localScopeId: pair[side], localScopeAlias: alias, remoteScopeAlias: alias };
    });
  return attachBrokers({
    initiator: { broker: here, originLabel: plan.label, scopeBindings: bindings("here") },
    acceptor: { broker: there, originLabel: oneLine(plan.host, MAX_LABEL), scopeBindings: bindings("there") },
    signal,
  });
}

function isMismatch(error: unknown): boolean {
  const code = error instanceof BrokerAttachmentError && error.code;
  return code === "E_VERSION_UNSUPPORTED" || code === "E_FEATURE_UNSUPPORTED";
}

function scopesText({ scopes }: LinkPlan): string {
  const name = (scope: string | null): string => (scope === null ? "unscoped" : `scope ${JSON.stringify(scope)}`);
  return scopes.map(({ here, there }) => (here === there ? name(here) : `${name(here)} to ${name(there)}`)).join(", ");
}
