import type { Inventory } from "../broker/links/protocol.ts";
import type { BrokerHostAccess, BrokerInspection, BrokerLocalEndpoint } from "./api.d.ts";

/** Where a broker is, and on a pipe or TCP the secret that both ends prove. */
export interface Address {
  host: BrokerHostAccess;
  endpoint: BrokerLocalEndpoint;
  secret?: string;
}

/** Keeps the address in a private field, so that no copy, JSON or inspection shows it and nobody can forge a handle. */
export class Handle implements BrokerInspection {
  readonly origin: BrokerInspection["origin"];
  readonly scopes: BrokerInspection["scopes"];
  readonly #address: Address;

  constructor({ origin, scopes }: Inventory, address: Address) {
    this.origin = Object.freeze({ id: origin.id });
    this.scopes = Object.freeze(scopes.map(({ scopeId, liveSessions }) => Object.freeze({ scopeId, liveSessions })));
    this.#address = address;
    Object.freeze(this);
  }

  static addressOf(handle: unknown): Address | undefined {
    return typeof handle === "object" && handle !== null && #address in handle ? handle.#address : undefined;
  }
}

// `handle.constructor.addressOf` would otherwise give the secret to anyone who has a handle.
Reflect.deleteProperty(Handle.prototype, "constructor");
