import { digest } from "../../lib/ids.ts";
import type { Member } from "../core/member.ts";
import type { Scope } from "../core/scope.ts";
import { REMOTE_CONVERSATION } from "../protocol/types.ts";
import type { Agreement } from "./handshake.ts";
import type { Endpoint } from "./identity.ts";
import type { LinkTerms } from "./protocol.ts";

/** A local scope that a link serves, and the public names of its two halves. */
export interface Binding
  extends Pick<
    Scope,
    | "key"
    | "admission"
    | "dispatcher"
    | "journal"
    | "membership"
    | "messages"
    | "questions"
    | "registry"
    | "roster"
    | "waits"
    | "withdrawal"
  > {
  localAlias: string;
  remoteAlias: string;
}

/** The two ends of a link, what they agreed, and how each names this broker's sessions. */
export class Endpoints {
  private readonly epochs = new WeakMap<object, string>();

  constructor(
    /** This broker's instance ID. */
    readonly epoch: string,
    readonly terms: LinkTerms,
    readonly agreement: Agreement,
  ) {}

  /** How the remote broker knows a member of this one. */
  of({ localAlias }: Pick<Binding, "localAlias">, { id, rules, record: { identity } }: Member): Endpoint {
    // A mailbox is one endpoint, however many commands use it.
    const endpointEpoch = this.epochs.get(identity) ?? digest(rules.sharesId ? id : identity.endpointEpoch, 16);
    this.epochs.set(identity, endpointEpoch);
    const origin = this.terms.localOrigin.id;
    return { origin, scopeAlias: localAlias, brokerEpoch: this.epoch, sessionId: id, endpointEpoch };
  }

  canConverse({ connections }: Member): boolean {
    return this.agreement.conversation && (connections[0]?.supports(REMOTE_CONVERSATION) ?? false);
  }

  /** The fields, if the remote broker knows them. One without the teamwork feature ends the link at an unknown field. */
  ifTeamwork<T extends object>(fields: T): T | undefined {
    return this.agreement.teamwork ? fields : undefined;
  }
}
