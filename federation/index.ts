import type * as api from "./api.d.ts";
import { attachBrokers } from "./attach.ts";
import { BrokerAttachmentError, BrokerInspectionError } from "./errors.ts";
import { inspectBroker } from "./inspect.ts";
import { createLocalBrokerAccess } from "./local-access.ts";

export type * from "./api.d.ts";
export { attachBrokers, BrokerAttachmentError, BrokerInspectionError, createLocalBrokerAccess, inspectBroker };

// Type-checks the implementation against the declarations that are shipped.
({
  attachBrokers,
  BrokerAttachmentError,
  BrokerInspectionError,
  createLocalBrokerAccess,
  inspectBroker,
}) satisfies typeof api;
