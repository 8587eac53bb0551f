import type { BrokerAttachmentErrorCode, BrokerInspectionErrorCode } from "./api.d.ts";

const INSPECTION: Record<BrokerInspectionErrorCode, string> = {
  E_INVALID_OPTIONS: "Inspection needs a host access with an absolute agentDir, and a positive whole timeoutMs.",
  E_ABORTED: "The inspection was aborted.",
  E_TIMEOUT: "The broker did not answer in time.",
  E_DISCOVERY_FAILED: "The host access returned something other than the bytes that were asked for.",
  E_BROKER_UNAVAILABLE: "No parley broker is running there.",
  E_BROKER_PROTOCOL:
    "The broker refused or did not prove itself, or its answer or port file is not valid. After an update, restart it.",
};

const ATTACHMENT: Record<BrokerAttachmentErrorCode, string> = {
  E_INVALID_OPTIONS:
    "A link needs handles to two different installations, and 1 to 16 valid scope bindings a side that mirror each other in order.",
  E_ABORTED: "The attachment was aborted.",
  E_TIMEOUT: "The link was not ready in time.",
  E_STREAM_FAILED: "A stream to one of the brokers failed.",
  E_CLOSED: "A broker closed its stream before the link was ready.",
  E_INVALID_REQUEST: "A broker refused the request to link. Its log says why.",
  E_DIAL_FAILED: "A broker could not be reached. If it has restarted, inspect it again.",
  E_HANDSHAKE_FAILED: "The brokers did not complete their handshake.",
  E_VERSION_UNSUPPORTED: "The brokers speak different versions of the link protocol. Update parley on both.",
  E_FEATURE_UNSUPPORTED: "One broker lacks a feature that every link needs. Update parley on both.",
  E_ORIGIN_MISMATCH: "A broker is not the installation that was inspected. Inspect it again.",
  E_SCOPE_MISMATCH: "The brokers disagree about the scope aliases.",
  E_ALREADY_CONNECTED: "These two brokers are already linked.",
  E_NOT_PREPARED: "A broker was not prepared for this link.",
};

export class BrokerInspectionError extends Error {
  override readonly name = "BrokerInspectionError";

  constructor(readonly code: BrokerInspectionErrorCode) {
    super(INSPECTION[code]);
  }
}

export class BrokerAttachmentError extends Error {
  override readonly name = "BrokerAttachmentError";

  constructor(readonly code: BrokerAttachmentErrorCode) {
    super(ATTACHMENT[code]);
  }
}
