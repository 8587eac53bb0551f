// Written by `npm run generate`. Edit the schemas, not this file.
// @ts-nocheck
const leaf0 = (() => {
return function check(value) {
  return (
    Number.isInteger(value) &&
    value <= 9007199254740991 &&
    value >= 0
  )
}
})();
const leaf1 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 256 &&
    value.length >= 1
  )
}
})();
const leaf2 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && value.length <= 256 && value.length >= 1))) { return false }; return true; })(value)
  )
}
})();
const leaf3 = (() => {
const local_0 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf4 = (() => {
return function check(value) {
  return (
    (((value === 'session')) || ((value === 'mailbox')) || ((value === 'transient')))
  )
}
})();
const leaf5 = (() => {
const local_0 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 16 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && local_0.test(value)))) { return false }; return true; })(value)
  )
}
})();
const leaf6 = (() => {
return function check(value) {
  return (
    (typeof value === 'boolean')
  )
}
})();
const leaf7 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 4096 &&
    value.length >= 1
  )
}
})();
const leaf8 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 96 &&
    value.length >= 1
  )
}
})();
const leaf9 = (() => {
return function check(value) {
  return (
    Number.isFinite(value) &&
    value >= 0
  )
}
})();
const leaf10 = (() => {
const local_0 = /^[a-z0-9][a-z0-9._/-]{0,63}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 32 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (typeof value['namespace'] === 'string') && local_0.test(value['namespace']) && (typeof value['ownerEligible'] === 'boolean') && Object.getOwnPropertyNames(value).length === 2))) { return false }; return true; })(value)
  )
}
})();
const leaf11 = (() => {
const local_0 = /^[\w.:-]{1,2048}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 4096 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && local_0.test(value)))) { return false }; return true; })(value)
  )
}
})();
const leaf12 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 32 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['to'] !== undefined ? ((typeof value['to'] === 'string') && value['to'].length <= 2048 && value['to'].length >= 1) : true) && (value['cwd'] !== undefined ? ((typeof value['cwd'] === 'string') && value['cwd'].length <= 4096 && value['cwd'].length >= 1) : true) && (value['id'] !== undefined ? ((typeof value['id'] === 'string') && value['id'].length <= 2048 && value['id'].length >= 1) : true) && (value['endpoint'] !== undefined ? ((typeof value['endpoint'] === 'string') && value['endpoint'].length <= 256 && value['endpoint'].length >= 1) : true) && (value['supervisor'] !== undefined ? ((typeof value['supervisor'] === 'boolean')) : true) && (value['liveOnly'] !== undefined ? ((typeof value['liveOnly'] === 'boolean')) : true) && Object.getOwnPropertyNames(value).every(key => ['to', 'cwd', 'id', 'endpoint', 'supervisor', 'liveOnly'].includes(key))))) { return false }; return true; })(value)
  )
}
})();
const leaf13 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 2048 &&
    value.length >= 1
  )
}
})();
const leaf14 = (() => {
const local_0 = /^[\w.:-]{1,2048}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf15 = (() => {
return function check(value) {
  return (
    (((value === 'note')) || ((value === 'ask')) || ((value === 'answer')))
  )
}
})();
const leaf16 = (() => {
return function check(value) {
  return (
    (typeof value === 'string')
  )
}
})();
const leaf17 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((value['type'] === 'file')) || ((value['type'] === 'snippet')) || ((value['type'] === 'context'))) && (typeof value['name'] === 'string') && value['name'].length <= 4096 && value['name'].length >= 1 && (typeof value['content'] === 'string') && (value['language'] !== undefined ? ((typeof value['language'] === 'string') && value['language'].length <= 256 && value['language'].length >= 1) : true) && Object.getOwnPropertyNames(value).every(key => ['type', 'name', 'content', 'language'].includes(key))))) { return false }; return true; })(value)
  )
}
})();
const leaf18 = (() => {
return function check(value) {
  return (
    (((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((value['type'] === 'person')) || ((value['type'] === 'script')) || ((value['type'] === 'relay'))) && Object.getOwnPropertyNames(value).length === 1) || ((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['type'] === 'extension_outbox') && (typeof value['extensionId'] === 'string') && value['extensionId'].length <= 256 && value['extensionId'].length >= 1 && (typeof value['extensionName'] === 'string') && value['extensionName'].length <= 256 && value['extensionName'].length >= 1 && (typeof value['requestId'] === 'string') && value['requestId'].length <= 256 && value['requestId'].length >= 1 && Object.getOwnPropertyNames(value).length === 4))
  )
}
})();
const leaf19 = (() => {
const local_0 = /^[a-z0-9][a-z0-9._/-]{0,63}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf20 = (() => {
return function check(value) {
  return (
    (((value === 'owner')) || ((value === 'capable')))
  )
}
})();
export const CHECKS: unknown = new Map([
  ["health", { required: ["requestId"], fields: new Map([["requestId", leaf0], ["secret", leaf1]]) }],
  ["stop", { required: ["requestId"], fields: new Map([["requestId", leaf0], ["secret", leaf1]]) }],
  ["register", { required: ["protocol","features","identity","presence"], fields: new Map([["secret", leaf1], ["protocol", leaf0], ["features", leaf2], ["scope", leaf1], ["identity", { required: ["id","endpointEpoch","pid","startedAt","role"], fields: new Map([["id", leaf3], ["endpointEpoch", leaf1], ["pid", leaf0], ["startedAt", leaf0], ["role", leaf4], ["piSessionId", leaf1], ["ancestors", leaf5], ["tmuxPane", leaf1], ["isSubagent", leaf6], ["supervisorSessionId", leaf1], ["supervisorName", leaf1]]) }], ["presence", { required: ["name","cwd","model"], fields: new Map([["name", leaf1], ["cwd", leaf7], ["model", leaf1], ["runtimeFallbackAlias", leaf6], ["description", leaf8], ["status", leaf1], ["contextPct", leaf9], ["contextTokens", leaf0], ["contextWindow", leaf0], ["extensions", leaf10]]) }], ["rejoining", leaf6], ["unsettled", leaf11]]) }],
  ["leave", { required: ["returning"], fields: new Map([["returning", leaf6]]) }],
  ["ping", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["presence", { required: ["presence"], fields: new Map([["requestId", leaf0], ["presence", { required: ["name","cwd","model"], fields: new Map([["name", leaf1], ["cwd", leaf7], ["model", leaf1], ["runtimeFallbackAlias", leaf6], ["description", leaf8], ["status", leaf1], ["contextPct", leaf9], ["contextTokens", leaf0], ["contextWindow", leaf0], ["extensions", leaf10]]) }]]) }],
  ["advertise", { required: ["requestId","name"], fields: new Map([["requestId", leaf0], ["name", leaf1]]) }],
  ["list", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["overview", { required: ["requestId"], fields: new Map([["requestId", leaf0], ["settled", leaf6]]) }],
  ["subscribe", { required: ["on"], fields: new Map([["on", leaf6]]) }],
  ["resolve", { required: ["requestId","targets"], fields: new Map([["requestId", leaf0], ["targets", leaf12]]) }],
  ["send", { required: ["target","message"], fields: new Map([["target", { required: [], fields: new Map([["to", leaf13], ["cwd", leaf7], ["id", leaf13], ["endpoint", leaf1], ["supervisor", leaf6], ["liveOnly", leaf6]]) }], ["message", { required: ["id","timestamp","kind","content"], fields: new Map([["id", leaf14], ["timestamp", leaf0], ["kind", leaf15], ["content", { required: ["text"], fields: new Map([["text", leaf16], ["attachments", leaf17]]) }], ["replyTo", leaf14], ["supersedes", leaf14], ["retryOf", leaf14], ["replyDeadline", leaf0], ["broadcast", leaf6], ["provenance", leaf18]]) }]]) }],
  ["ack", { required: [], fields: new Map([["resting", leaf11], ["received", leaf11], ["shown", leaf11], ["reminded", leaf11], ["unanswered", leaf11], ["released", leaf11], ["noticed", leaf11]]) }],
  ["lookup", { required: ["requestId","messageId","sentAt"], fields: new Map([["requestId", leaf0], ["messageId", leaf14], ["sentAt", leaf0]]) }],
  ["cancel", { required: ["requestId","messageId","sentAt"], fields: new Map([["requestId", leaf0], ["messageId", leaf14], ["sentAt", leaf0]]) }],
  ["wait", { required: ["messageId","blocking"], fields: new Map([["messageId", leaf14], ["blocking", leaf6]]) }],
  ["compacted", { required: ["requestId","eventId"], fields: new Map([["requestId", leaf0], ["eventId", leaf1]]) }],
  ["publish", { required: ["namespace","audience","payload"], fields: new Map([["namespace", leaf19], ["audience", leaf20], ["ownerEpoch", leaf1], ["payload", leaf16]]) }],
  ["commit", { required: ["namespace","expectedRevision","payload"], fields: new Map([["namespace", leaf19], ["ownerEpoch", leaf1], ["expectedRevision", leaf0], ["payload", leaf16]]) }],
]);
